"""Writes in an fx graph, whose later nodes go on naming the value from before the write."""

from collections.abc import Sequence

from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.capture.core.write_log import WriteLog
from graphwidget.model import Graph, Value, facts
from graphwidget.tensors import Tensor


class Memories:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # The writes to a value's memory, in a log that its views share, and how many it includes.
        self._writes: dict[Value, tuple[WriteLog, int]] = {}
        self._newer: dict[Value, Value] = {}

    def share(self, base: Value, views: Sequence[Value]) -> None:
        views = [view for view in views if view.dtype == base.dtype]  # A cast copies.
        self._writes.update(dict.fromkeys(views, self._writes.setdefault(base, (WriteLog(), 0))))

    def write(self, old: Value, new: Value) -> None:
        writes, _ = self._writes.get(old, (WriteLog(), 0))
        writes.add(new)
        self._replace(old, new, writes)

    def current(self, value: Value, scope: ScopeCall) -> Value:
        """What stands for `value` after the writes so far."""
        while value in self._newer:
            value = self._newer[value]
        writes, included = self._writes.get(value, (WriteLog(), 0))
        if included == writes.count:
            return value
        inputs, tensor = [value, *writes.since(included)], Tensor(value.tensor.description)
        node = self._graph.editor.add_node("op", "view_update", inputs, [tensor])
        scope.members.append(node)
        node.overwrites = 0
        facts.INFERRED.set(node.output, value.shape is not None)
        self._replace(value, node.output, writes)
        return node.output

    def _replace(self, old: Value, new: Value, writes: WriteLog) -> None:
        self._newer[old] = new
        self._writes[new] = writes, writes.count
