"""`Graph.to_pandas`."""

from typing import Any

from graphwidget.analysis.costs.totals import costs_of_graph
from graphwidget.analysis.tables.frames import VALUE_COLUMNS, VALUE_NUMBERS, data_frame, value_row
from graphwidget.model import Value
from graphwidget.model.store import GraphStore

_COSTS = ("flops", "saved_bytes", "seconds", "backward_seconds")


def graph_frame(graph: GraphStore) -> Any:
    """An op's cost stands with its first result alone, so that it is summed once."""
    costs = costs_of_graph(graph)

    def row(value: Value) -> list[Any]:
        cost = None if value.index else costs.of(value.producer)
        spent = (getattr(cost, name, None) for name in _COSTS)
        return [*value_row(value, value.stats, value.grad_stats), *spent]

    rows = (row(value) for node in graph.nodes for value in node.outputs)
    return data_frame(rows, (*VALUE_COLUMNS, *_COSTS), (*VALUE_NUMBERS, *_COSTS))
