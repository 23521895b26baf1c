"""The graph under construction, for recorders that see one op at a time."""

from collections.abc import Sequence
from typing import Any

from graphwidget.capture.budget import Budget
from graphwidget.capture.call import Call
from graphwidget.capture.failures import mark_failure
from graphwidget.capture.scopes import Scope, ScopeClusters
from graphwidget.capture.sources import SourceFinder
from graphwidget.model import Graph, Kind, Node, Source, Value
from graphwidget.tensors import ArrayLibrary, Tensor

# Arguments with these names hold weights, in libraries that pass weights as arguments.
WEIGHT_ARGUMENTS = ("params", "parameters", "weights", "variables")


class Recording:
    def __init__(self, call: Call, library: ArrayLibrary, *packages: str) -> None:
        """`packages` are those whose lines never count as the user's."""
        self.graph = Graph(call.name)
        self.sources = SourceFinder(*packages)
        self.clusters = ScopeClusters(self.graph)
        self._library = library
        self._budget = Budget(call.max_bytes)

    def hold(self, array: Any) -> Tensor:
        if not self._library.has_numbers(array):
            return Tensor(self._library.describe(array))
        return self._budget.hold(array, getattr(array, "nbytes", 8), self._library)

    def add_leaf(self, kind: Kind, name: str, array: Any) -> Value:
        return self.graph._add_node(kind, kind, (), [self.hold(array)], name=name).output

    def add_op(
        self,
        op: str,
        inputs: Sequence[Value],
        tensors: Sequence[Tensor],
        attrs: dict[str, Any],
        scopes: Sequence[Scope],
        source: Source | None,
    ) -> Node:
        cluster = self.clusters.cluster_for(scopes)
        node = self.graph._add_node("op", op, inputs, tensors, cluster=cluster, attrs=attrs)
        node.source = source
        return node

    def note(self, text: str) -> None:
        if text not in self.graph.notes:
            self.graph.notes.append(text)

    def note_return(self, scope: Scope, values: Sequence[Value]) -> None:
        if scope.cluster is not None:
            scope.cluster._returned = list(values)

    def fail(self, node: Node, error: BaseException) -> None:
        """End the graph at `node`. If it reads nothing, what ran before stays in view."""
        if node.op == "raise":
            node.kind = "statement"
        if not node.inputs:
            for other in self.graph.nodes:
                is_sink = not any(value._consumers for value in other.outputs)
                in_body = other.cluster and any(c._is_body for c in other.cluster._lineage())
                if is_sink and other.kind == "op" and other is not node and not in_body:
                    self.graph._add_output(other.output)
        mark_failure(self.graph, node, error)

    def fail_outside_ops(self, error: BaseException, scopes: Sequence[Scope]) -> None:
        """End the graph at a line that raised by itself."""
        source = self.sources.of_error(error)
        self.fail(self.add_op("raise", (), (), {}, scopes, source), error)

    def finish(self) -> Graph:
        """Put each weight and constant beside the first op that reads it."""
        for node in self.graph.nodes:
            if node.kind in ("parameter", "constant") and node.output._consumers:
                cluster = next(iter(node.output._consumers)).cluster
                # An op reads what its bodies read, so that belongs outside them.
                for around in cluster._lineage() if cluster else ():
                    cluster = around.parent if around._is_body else cluster
                self.graph._move(node, cluster)
        self.clusters.finish()
        return self.graph
