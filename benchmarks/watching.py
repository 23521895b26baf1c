"""What `watch` adds to a training loop."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import psutil
import torch
from torch import nn

import graphwidget as gw
from benchmarks import models
from benchmarks.timing import MB, Row, alone, medians

Trainer = tuple[Any, Callable[[int], None]]


def _trainer(model: Any, loss: Callable[[], Any]) -> Trainer:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()

    return model, train


def _mlp(width: int, batch: int) -> Trainer:
    model = nn.Sequential(
        nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)
    )
    x, y = torch.randn(batch, width), torch.randint(10, (batch,))
    return _trainer(model, lambda: nn.functional.cross_entropy(model(x), y))


def _transformer() -> Trainer:
    model, ids = models.small_gpt2()
    return _trainer(model, lambda: model(ids, labels=ids).loss)


def _watched(model: Any, train: Callable[[int], None], steps: int) -> None:
    with gw.watch(model, every=50) as view:
        train(steps)
    view.close()


def _growth() -> float:
    model, train = _mlp(64, 32)
    with gw.watch(model, every=1):
        train(2_000)
        early = psutil.Process().memory_info().rss
        train(8_000)
        return (psutil.Process().memory_info().rss - early) / MB


def watch() -> Iterator[Row]:
    for name, (model, train), steps in (
        ("GPT-2 of 4 layers", _transformer(), 50),
        ("MLP of width 512", _mlp(512, 128), 300),
        ("MLP of width 64", _mlp(64, 32), 1000),
    ):
        loops = {"plain": partial(train, steps), "watch": partial(_watched, model, train, steps)}
        times = medians(loops, rounds=15)
        work = f"watch(every=50) ÷ unwatched: {name}, {times['plain'] / steps * 1e3:.2g} ms a step"
        yield Row(work, f"{times['watch'] / times['plain']:.3f}", "≤ 1.05")
    yield Row(
        "watch(every=1): growth from step 2,000 to 10,000", f"{alone(_growth):.1f} MiB", "flat"
    )
