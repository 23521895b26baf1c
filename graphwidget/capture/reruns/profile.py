"""Times each op of a call, in runs that keep no value."""

import statistics

from graphwidget.capture.core.budget import Offer
from graphwidget.capture.core.keep.ledger import Place
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_keys import Key, OpKeys
from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.capture.core.session import Session
from graphwidget.capture.core.stopwatch import Stopwatch
from graphwidget.capture.reruns.differences import changed_code
from graphwidget.capture.reruns.runs import Run
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node, Value
from graphwidget.model.facts.costs import TIMES, Times
from graphwidget.progress import Progress
from graphwidget.tensors import Tensor

_NOTE_START = "Times are medians of "


def profile(run: Run, repeats: int) -> None:
    graph, meaning = run.graph, run.recorder.timing
    if meaning is None:
        raise GraphWidgetError(
            f"The ops of {graph.name!r} cannot be timed one by one: their framework runs them "
            "fused or behind the caller's back. Use its own profiler."
        )
    samples = []
    with Progress("Profiling", "runs", repeats + 1) as progress:
        for _ in range(repeats + 1):  # The first warms up.
            samples.append(_timed_run(run))
            progress.advance()
    with graph.editor.batch():
        for node, key in run.keys.items():
            if node in graph and key in samples[0]:
                columns = zip(*(sample.get(key, Times()) for sample in samples[1:]), strict=True)
                TIMES.set(node, Times(*map(_median, columns)))
        note = f"{_NOTE_START}{repeats} run{'s' * (repeats != 1)}. {meaning}"
        graph.notes[:] = [old for old in graph.notes if not old.startswith(_NOTE_START)] + [note]


def _timed_run(run: Run) -> dict[Key, Times]:
    stopwatch = Stopwatch()

    def set_up(session: Session, _: OpKeys) -> None:
        session.budget.makes_offers, session.stopwatch = True, stopwatch
        session.observers.append(_KeepNothing())

    later = run.again(set_up, max_bytes=0)
    if cause := changed_code(run, later):
        raise GraphWidgetError(f"Cannot profile {run.graph.name!r}: {cause}. Trace it again.")
    forward, backward = stopwatch.forward, stopwatch.backward
    return {
        key: Times(stopwatch.total(forward.get(node)), stopwatch.total(backward.get(node)))
        for node, key in later.keys.items()
        if node in forward or node in backward
    }


def _median(column: tuple[float | None, ...]) -> float | None:
    known = [seconds for seconds in column if seconds is not None]
    return statistics.median(known) if known else None


class _KeepNothing(Observer):
    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        for value in node.outputs:
            _leave(Place(value, "tensor"))

    def on_gradient(self, value: Value) -> None:
        _leave(Place(value, "grad_tensor"))


def _leave(place: Place) -> None:
    if isinstance(offer := place.get(), Offer):
        place.set(Tensor(offer.description))
