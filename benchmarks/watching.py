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
    # A model that learns its one batch gets denormal gradients, and its steps get ever slower.
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-9)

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


def _mlp_of_40_ms() -> Trainer:
    """With the batch that gives such a step on this machine."""
    batch = 256
    for _ in range(4):
        _, train = _mlp(1024, batch)
        batch = max(
            1, round(batch * 0.040 / medians({"step": partial(train, 1)}, rounds=5)["step"])
        )
    return _mlp(1024, batch)


def _watched(model: Any, train: Callable[[int], None], steps: int, stop: bool) -> None:
    with gw.watch(model, every=50, stop_on_nonfinite=stop) as view:
        train(steps)
    view.close()


def _growth() -> float:
    model, train = _mlp(64, 32)
    with gw.watch(model, every=1):
        train(2_000)
        early = psutil.Process().memory_info().rss
        train(8_000)
        return (psutil.Process().memory_info().rss - early) / MB


def overhead(name: str, trainer: Trainer, steps: int, target: str = "", rounds: int = 15) -> Row:
    model, train = trainer
    loops = {"plain": partial(train, steps)}
    for label, stop in (("watch", False), ("stop", True)):
        loops[label] = partial(_watched, model, train, steps, stop)
    times = medians(loops, rounds)
    plain = times["plain"]
    return Row(
        f"watch(every=50) ÷ unwatched: {name}, {plain / steps * 1e3:.2g} ms a step",
        f"{times['watch'] / plain:.3f}; with stop_on_nonfinite {times['stop'] / plain:.3f}",
        target,
    )


def watch() -> Iterator[Row]:
    yield overhead("GPT-2 of 4 layers", _transformer(), 50, "≤ 1.1")
    yield overhead("MLP of width 1,024", _mlp_of_40_ms(), 50, "≤ 1.1")
    yield overhead("MLP of width 512", _mlp(512, 128), 300)
    yield overhead("MLP of width 64", _mlp(64, 32), 1000)
    yield Row(
        "watch(every=1): growth from step 2,000 to 10,000", f"{alone(_growth):.1f} MiB", "flat"
    )
