"""A graph as the page saw it at one moment."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphwidget.analysis.attention import attention_maps
from graphwidget.analysis.fills import reaches_fills
from graphwidget.analysis.masks import Mask
from graphwidget.collector import paused_collector
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value, analyses
from graphwidget.tensors import Tensor, read_together
from graphwidget.view.difference import DifferenceTensor
from graphwidget.view.exclusions import Exclusions
from graphwidget.view.what_if import WhatIf
from graphwidget.view.wire.backlog import Backlog
from graphwidget.view.wire.numbers import encode_numbers
from graphwidget.view.wire.structure import encode_structure, values_in_row_order

if TYPE_CHECKING:
    from graphwidget.analysis.blame import Finding
    from graphwidget.analysis.compare import Comparison
    from graphwidget.analysis.diagnoses import Findings

# Weights on an accelerator cost one wait for this many.
READ_TOGETHER = 32
# The findings of a graph with more nodes follow its first picture.
DIAGNOSED_AT_ONCE = 200
# With more values, so do the statistics and the search for a NaN.
SUMMARIZED_AT_ONCE = 20_000
MOST_ENDS = 100


class Frame:
    """Rows keep their meaning while the graph is edited, so a request never gets another value."""

    @paused_collector()
    def __init__(
        self,
        graph: Graph,
        comparison: Comparison | None = None,
        step: int | None = None,
        edition: int = 0,
        what_if: WhatIf | None = None,
    ) -> None:
        self.graph = graph
        self.comparison = comparison
        self.what_if = what_if
        self.step = step
        # Counts edits, so that the page asks again after one that changes only labels.
        self.edition = edition
        self.values = values_in_row_order(graph)
        self.structure = encode_structure(graph)
        self._exclusions: dict[Graph, Exclusions] = {}
        row_of = {row.b: row for row in comparison.rows} if comparison else {}
        self.compared_rows = [row_of.get(value) for value in self.values] if comparison else []
        # A step of a history is sent once, so nothing in it can follow later.
        is_large = len(self.values) > SUMMARIZED_AT_ONCE and step is None and comparison is None
        is_quick = step is not None or (len(graph) <= DIAGNOSED_AT_ONCE and not is_large)
        self.findings: Findings | None = analyses(graph).diagnose() if is_quick else None
        self._pending: list[Tensor] = []
        self._backlog = Backlog(self) if is_large else None
        if self._backlog is None:
            self.numbers, self._pending = encode_numbers(self, read_deferred=step is not None)
        else:
            self.numbers = self._backlog.packet(_ends(graph))

    @property
    def is_checked(self) -> bool:
        """Whether `finding` is at hand. For a large graph, asking earlier reads every tensor."""
        return self._backlog is None

    @cached_property
    def excluded(self) -> dict[int, dict[str, Any]]:
        return self._exclusions_of(self.graph).by_row(self.values)

    @cached_property
    def finding(self) -> Finding | None:
        """First asked for by the encoder, whose statistics it can then use."""
        finding: Finding | None = analyses(self.graph).find_nonfinite()
        return finding

    @property
    def complete(self) -> bool:
        return self.is_checked and not self._pending and self.findings is not None

    @paused_collector()
    def summarize(self, seconds: float, on_show: Iterable[Value] = ()) -> None:
        """Encode the numbers anew, with the findings, after reading tensors for about this long."""
        if self._backlog is not None:
            return self._work_off(self._backlog, seconds, on_show)
        if self.findings is None:
            self.findings = analyses(self.graph).diagnose()
        deadline = time.monotonic() + seconds
        while self._pending and time.monotonic() < deadline:
            group = self._pending[-READ_TOGETHER:]
            with read_together(group, summarize=True):
                while group and time.monotonic() < deadline:
                    self._pending.pop()
                    # The encoder reports an unreadable tensor in that tensor's own summary.
                    with suppress(GraphWidgetError):
                        _ = group.pop().stats
        self.numbers, self._pending = encode_numbers(self, read_deferred=self.complete)

    def _work_off(self, backlog: Backlog, seconds: float, on_show: Iterable[Value]) -> None:
        if (summaries := backlog.advance(time.monotonic() + seconds)) is None:
            self.numbers = backlog.packet([*on_show, *_ends(self.graph)])
            return
        self.findings = analyses(self.graph).diagnose()
        self.numbers, _ = encode_numbers(self, read_deferred=True, own=summaries)
        self._backlog = None

    def tensor(self, row: int, part: str, side: str = "b") -> Tensor:
        """A row's value, gradient or attention maps: in this graph, the compared one, or B − A."""
        if side == "diff":
            return DifferenceTensor(self.tensor(row, part, "a"), self.tensor(row, part))
        value = self.value(row, side)
        if part == "attention":
            maps = attention_maps(value.producer)
            if maps is None:
                raise GraphWidgetError(f"{value.producer.name!r} is no fused attention op.")
            return maps
        tensor = value.tensor if part == "value" else value.grad_tensor
        if tensor is None:
            raise GraphWidgetError("This value has no gradient.")
        return tensor

    def mask(self, row: int, part: str, side: str = "b") -> Mask | None:
        if part != "value" or side == "diff":
            return None
        value = self.value(row, side)
        # Finding masks reads the statistics of the whole graph, which most values can do without.
        if not value.tensor.deferred and (stats := value.stats) and not reaches_fills(stats):
            return None
        graph = self.comparison.a if self.comparison and side == "a" else self.graph
        return self._exclusions_of(graph).masks.get(value)

    def _exclusions_of(self, graph: Graph) -> Exclusions:
        if graph not in self._exclusions:
            self._exclusions[graph] = Exclusions(graph)
        return self._exclusions[graph]

    def value(self, row: int, side: str) -> Value:
        if side != "a":
            return self.values[row]
        compared = self.compared_rows[row] if self.comparison else None
        if compared is None or compared.a is None:
            raise GraphWidgetError("The other run has no such value.")
        return compared.a


def _ends(graph: Graph) -> list[Value]:
    """What the user's code still holds and may write to, and the operands of an op that raised."""
    failed = graph.error.node.inputs if graph.error else ()
    return [value for part in (graph.outputs, graph.inputs, failed) for value in part[:MOST_ENDS]]
