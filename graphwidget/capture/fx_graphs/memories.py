"""Writes in an fx graph, whose later nodes go on naming the value from before the write."""

from collections.abc import Sequence

from graphwidget.model import Cluster, Graph, Value
from graphwidget.tensors import Tensor


class Memories:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # The writes to a value's memory, in a list that its views share, and how many it includes.
        self._writes: dict[Value, tuple[list[Value], int]] = {}
        self._newer: dict[Value, Value] = {}

    def share(self, base: Value, views: Sequence[Value]) -> None:
        views = [view for view in views if view.dtype == base.dtype]  # A cast copies.
        self._writes.update(dict.fromkeys(views, self._writes.setdefault(base, ([], 0))))

    def write(self, old: Value, new: Value) -> None:
        writes, _ = self._writes.get(old, ([], 0))
        writes.append(new)
        self._replace(old, new, writes)

    def current(self, value: Value, cluster: Cluster | None) -> Value:
        """What stands for `value` after the writes so far."""
        while value in self._newer:
            value = self._newer[value]
        writes, included = self._writes.get(value, ([], 0))
        if included == len(writes):
            return value
        inputs, tensor = [value, *writes[included:]], Tensor(value._tensor.description)
        node = self._graph._add_node("op", "view_update", inputs, [tensor], cluster=cluster)
        node.overwrites, node.output._inferred = 0, value.shape is not None
        self._replace(value, node.output, writes)
        return node.output

    def _replace(self, old: Value, new: Value, writes: list[Value]) -> None:
        self._newer[old] = new
        self._writes[new] = writes, len(writes)
