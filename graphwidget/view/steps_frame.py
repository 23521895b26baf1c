"""`GraphView.to_pandas`: the statistics of the kept steps."""

from collections.abc import Iterator
from typing import Any

from graphwidget.analysis.tables.frames import VALUE_COLUMNS, VALUE_NUMBERS, data_frame, value_row
from graphwidget.model import Graph, facts
from graphwidget.view.history import History, KeptStep
from graphwidget.view.past_steps import statistics_in
from graphwidget.view.wire.structure import values_in_row_order


def steps_frame(history: History, graph: Graph) -> Any:
    """Without a history, the rows of `graph`, with no step."""
    steps = list(history.steps)
    rows = (row for kept in steps for row in _rows(kept)) if steps else _rows_without_step(graph)
    columns = ("step", *VALUE_COLUMNS, "update_ratio")
    return data_frame(rows, columns, ("step", *VALUE_NUMBERS, "update_ratio"))


def _rows(kept: KeptStep) -> Iterator[list[Any]]:
    stats, ratios = statistics_in(kept.numbers)
    for row, value in enumerate(values_in_row_order(kept.bare_graph)):
        numbers = value_row(value, stats.get(2 * row), stats.get(2 * row + 1))
        yield [kept.step, *numbers, ratios.get(row)]


def _rows_without_step(graph: Graph) -> Iterator[list[Any]]:
    for value in values_in_row_order(graph):
        yield [None, *value_row(value, value.stats, value.grad_stats), facts.UPDATE_RATIO.of(value)]
