"""Where a recording ends: its results, the roots of its backward passes, or the op that raised."""

from typing import Any, NamedTuple

from graphwidget.capture.failures import mark_failure
from graphwidget.capture.pytorch.modules import ModuleCall
from graphwidget.capture.sources import SourceFinder
from graphwidget.model import Graph, Value
from graphwidget.model.store import _unique

META_NOTE = (
    "Tensors on the meta device have shapes but no values, and {op} needs values. "
    "The graph up to here is complete; for the rest, run the model on a real device."
)


class Suspect(NamedTuple):
    """A call that raised. It becomes a node only if nothing catches the exception."""

    error: BaseException
    op: str
    inputs: list[Value]
    attrs: dict[str, Any]
    call: ModuleCall


class Endings:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._suspects: list[Suspect] = []
        self._outputs: set[Value] = set()
        self._names: dict[str, Value] = {}
        self._repeats: dict[str, int] = {}

    def add_result(self, value: Value, name: str) -> None:
        """A model that is called twice, or a loss that is scaled, would repeat a name."""
        self._graph._add_output(value, _unique(name, "_", 1, self._names, self._repeats))
        self._names[self._graph._outputs[-1][0]] = value
        self._outputs.add(value)

    def add_root(self, value: Value) -> None:
        if value not in self._outputs:
            self.add_result(value, "loss")

    def suspect(self, suspect: Suspect) -> None:
        """The first report of an exception is the innermost."""
        causes = _chain(suspect.error)
        self._suspects = [s for s in self._suspects if any(s.error is cause for cause in causes)]
        if not self._suspects or self._suspects[-1].error is not suspect.error:
            self._suspects.append(suspect)

    def finish(self, error: BaseException | None, outside: ModuleCall) -> None:
        if isinstance(error, Exception):
            self.suspect(Suspect(error, "raise", [], {}, outside))
            self._fail(self._suspects[0], error)
        self._suspects.clear()
        if not self._graph._outputs:
            for node in self._graph.nodes:
                if node.kind == "op" and not any(value._consumers for value in node.outputs):
                    for value in node.outputs:
                        self._graph._add_output(value)

    def _fail(self, suspect: Suspect, error: Exception) -> None:
        graph, raised = self._graph, suspect.op == "raise"
        node = graph._add_node(
            "statement" if raised else "op", suspect.op, suspect.inputs, attrs=suspect.attrs
        )
        sources = SourceFinder("torch")
        node.source = sources.of_error(suspect.error) or sources.here()
        suspect.call.members.append(node)
        mark_failure(graph, node, error)
        on_meta = not raised and any(value.device == "meta" for value in suspect.inputs)
        needs_values = isinstance(error, NotImplementedError) or "meta tensor" in str(error).lower()
        if on_meta and needs_values and graph.error is not None:
            note = META_NOTE.format(op=suspect.op)
            graph.error = graph.error._replace(message=f"{graph.error.message}\n{note}")
            error.__dict__["__notes__"] = [*getattr(error, "__notes__", ()), note]


def _chain(error: BaseException) -> list[BaseException]:
    """An exception, and those that it was explicitly raised from."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and not any(cause is e for e in chain):
        chain.append(cause)
    return chain
