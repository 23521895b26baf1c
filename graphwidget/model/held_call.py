"""The call that made a graph, which can be run again. Files, copies and pickles lack it."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from graphwidget.errors import GraphWidgetError
from graphwidget.model.builder import Graph
from graphwidget.model.edits import Request
from graphwidget.model.facts.axes import AXES, CLASSES, INPUT_TOKENS, VOCABULARY
from graphwidget.model.parts import Value


class HeldCall(Protocol):
    @property
    def seconds(self) -> float:
        """How long it took to record."""

    def recompute(self, graph: Graph, values: Sequence[Value]) -> None: ...
    def rerun(self, graph: Graph, requests: Sequence[Request]) -> Graph: ...
    def profile(self, graph: Graph, repeats: int) -> None: ...


def call_of(graph: Graph) -> HeldCall:
    call: HeldCall | None = graph.editor.held_call
    if call is None:
        raise GraphWidgetError(
            f"Graph {graph.name!r} has no call to run again. Only what trace returns for a "
            "framework's code has one, and an ONNX model loaded with inputs=; a graph from record, "
            "watch, an adapter, a file or a copy has none. To choose which values are kept, pass "
            "keep= to trace, record or watch."
        )
    return call


def carry_labels(first: Graph, later: Graph, twins: Iterable[tuple[Value, Value]]) -> None:
    """A rerun has the words, the classes and the names of axes that the first run was given."""
    VOCABULARY.set(later, VOCABULARY.of(first))
    INPUT_TOKENS.set(later, INPUT_TOKENS.of(first))
    CLASSES.set(later, CLASSES.of(first))
    for value, twin in twins:
        if (axes := AXES.of(value)) is not None and value.shape == twin.shape:
            AXES.set(twin, axes)
