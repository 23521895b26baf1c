"""What `summary` takes, beside the trace that it reads and beside other tools' tables."""

from collections.abc import Callable, Iterator
from functools import partial

import graphwidget as gw
from benchmarks import models
from benchmarks.timing import Row, alone, medians, ratio_row

LARGE = {
    "Llama of 40 layers": partial(models.llama, 40),
    "1,000 small modules": partial(models.nested, 2000),
}


def _fresh_summary(graph: gw.Graph) -> str:
    graph.editor.changed()  # Forgets the costs of the last round.
    return str(graph.summary())


def _beside_peers(load: Callable[[], models.Case]) -> dict[str, float]:
    import torchinfo
    import torchlens

    model, x = load()
    times = medians(
        {
            "plain": partial(model, x),
            "graphwidget": lambda: str(gw.trace(model, x).summary()),
            "torchinfo": lambda: str(torchinfo.summary(model, input_data=x, verbose=0)),
        },
        rounds=5,
    )
    # torchlens leaves torch's functions wrapped, which would slow the others.
    return times | medians({"torchlens": lambda: str(torchlens.trace(model, x).summary())}, 3)


def summary() -> Iterator[Row]:
    for name, load in LARGE.items():
        model, x = load()
        graph = gw.trace(model, x)
        work = {"trace": partial(gw.trace, model, x), "summary": partial(_fresh_summary, graph)}
        times, ops = medians(work, rounds=7), sum(node.kind == "op" for node in graph)
        title = f"{name}, {ops:,} ops: summary ÷ trace"
        yield ratio_row(title, times["summary"], times["trace"], "s", "≤ 0.1")
    for name, load in models.PRETRAINED.items():
        times = alone(_beside_peers, load)
        plain = times.pop("plain")
        for tool, seconds in times.items():
            yield ratio_row(f"{name}, from model to table ÷ forward: {tool}", seconds, plain, "s")
