"""What `diagnose` costs beside the trace, on a graph that nothing has read yet."""

import statistics
import time
from collections.abc import Iterator
from typing import Any

import graphwidget as gw
from benchmarks import models
from benchmarks.timing import Row, ratio_row

ROUNDS = 5


def _loss_of(result: Any) -> Any:
    return getattr(result, "logits", result).square().mean()


def _seconds(model: Any, x: Any) -> tuple[float, float]:
    start = time.process_time()
    graph = gw.trace(model, x, backward=_loss_of)
    traced = time.process_time()
    graph.diagnose()
    return time.process_time() - traced, traced - start


def diagnose() -> Iterator[Row]:
    cases = {**models.PRETRAINED, "A small GPT-2": models.small_gpt2}
    cases["500 tiny experts"] = lambda: models.experts(500)
    for name, load in cases.items():
        model, x = load()
        rounds = [_seconds(model, x) for _ in range(ROUNDS + 1)][1:]
        finding, tracing = map(statistics.median, zip(*rounds, strict=True))
        yield ratio_row(f"{name}: diagnose ÷ trace with gradients", finding, tracing, "s", "≤ 0.25")
