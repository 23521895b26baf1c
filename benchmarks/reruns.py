"""What it costs to run a traced call again, and how well the times of its ops add up."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

import graphwidget as gw
from benchmarks import models
from benchmarks.capture import forward_and_backward, loss_of, peak_bytes
from benchmarks.timing import MB, Row, Seconds, alone, both_clocks_row, ratio_row, timings
from graphwidget.capture.core.budget import DEFAULT_MAX_BYTES

EDITED = "transformer.h.3.mlp"
LATE_BLOCKS = ("transformer.h.4.attn", "transformer.h.5.attn")


def _recompute_anew(graph: gw.Graph) -> None:
    """A value that is already there would cost nothing."""
    values = [graph.clusters[path].output for path in LATE_BLOCKS]
    value = next(value for value in values if value.data is None)
    summaries = value.tensor, value.grad_tensor
    graph.recompute(value)
    value.tensor, value.grad_tensor = summaries


def _times(backward: bool) -> dict[str, Seconds]:
    model, x = models.batch_of_text()
    trace = partial(gw.trace, model, x, backward=backward and loss_of)
    graph = trace()
    contenders = {
        "plain": partial(forward_and_backward, model, x) if backward else partial(model, x),
        "recompute": partial(_recompute_anew, graph),
        "trace": trace,
        "rerun": partial(graph.rerun, {EDITED: 0}),
    }
    return timings(contenders, rounds=3)


def _intervention() -> dict[str, Seconds]:
    import torchlens

    model, x = models.batch_of_text()
    times = timings({"plain": partial(model, x)}, rounds=1)
    ablation = torchlens.when(torchlens.module(EDITED), torchlens.zero_ablate())
    return times | timings({"torchlens": partial(torchlens.trace, model, x, intervene=ablation)}, 1)


def _peak_of(recomputes: bool) -> int:
    model, x = models.batch_of_text()
    if recomputes:
        gw.trace(model, x, backward=loss_of).recompute("logits")
    else:
        forward_and_backward(model, x)
    return peak_bytes()


def reruns() -> Iterator[Row]:
    for backward, title in ((False, "forward"), (True, "with gradients")):
        times = alone(_times, backward)
        yield both_clocks_row(
            f"recompute ÷ plain, {title}", times["recompute"], times["plain"], "≤ 1.3"
        )
        yield both_clocks_row(f"rerun ÷ trace, {title}", times["rerun"], times["trace"], "≤ 1.1")
        yield both_clocks_row(f"rerun ÷ plain, {title}", times["rerun"], times["plain"])
    times = alone(_intervention)
    yield both_clocks_row(
        "torchlens's intervention ÷ plain, forward", times["torchlens"], times["plain"]
    )
    peak, bound = alone(_peak_of, True), alone(_peak_of, False) + DEFAULT_MAX_BYTES
    work = "Peak memory of a recompute of the logits ÷ (plain + max_bytes)"
    yield ratio_row(work, peak / MB / 1024, bound / MB / 1024, "GiB", "≤ 1.1")


def _backward_seconds(model: Any, x: Any) -> float:
    losses = [loss_of(model(x)) for _ in range(2)]
    differentiate = partial(torch.autograd.grad, inputs=list(model.parameters()))
    return timings({"": lambda: differentiate(losses.pop())}, rounds=1)[""].wall


def profile() -> Iterator[Row]:
    for name, load in models.PRETRAINED.items():
        model, x = load()
        graph = gw.trace(model, x, backward=loss_of)
        forward, backward = [], []
        for _ in range(5):
            graph.profile(3)
            plain = timings({"": partial(model, x)}, rounds=3)[""].wall
            forward.append((graph.cost.seconds or 0) / plain)
            backward.append((graph.cost.backward_seconds or 0) / _backward_seconds(model, x))
        for title, ratios in (("forward", forward), ("backward", backward)):
            work = f"{name}: sum of the ops' times ÷ a plain pass, {title}"
            yield Row(work, f"{statistics.median(ratios):.2f}", "0.85 to 1.15")
