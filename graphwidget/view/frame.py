"""A graph as the page saw it at one moment."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from graphwidget.analysis.attention import attention_maps
from graphwidget.analysis.masks import Mask
from graphwidget.collector import paused_collector
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value, analyses
from graphwidget.tensors import Tensor, read_together
from graphwidget.view.difference import DifferenceTensor
from graphwidget.view.exclusions import Exclusions
from graphwidget.view.what_if import WhatIf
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
        self._exclusions = {graph: Exclusions(graph)}
        self.excluded = self._exclusions[graph].by_row(self.values)
        row_of = {row.b: row for row in comparison.rows} if comparison else {}
        self.compared_rows = [row_of.get(value) for value in self.values] if comparison else []
        # A step of a history is sent once, so nothing in it can follow later.
        is_quick = step is not None or len(graph) <= DIAGNOSED_AT_ONCE
        self.findings: Findings | None = analyses(graph).diagnose() if is_quick else None
        self.numbers, self._pending = encode_numbers(self, read_deferred=step is not None)

    @cached_property
    def finding(self) -> Finding | None:
        """First asked for by the encoder, whose statistics it can then use."""
        finding: Finding | None = analyses(self.graph).find_nonfinite()
        return finding

    @property
    def complete(self) -> bool:
        return not self._pending and self.findings is not None

    def summarize(self, seconds: float) -> None:
        """Encode the numbers anew, with the findings, after reading weights for about this long."""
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
        graph = self.comparison.a if self.comparison and side == "a" else self.graph
        if graph not in self._exclusions:
            self._exclusions[graph] = Exclusions(graph)
        return self._exclusions[graph].masks.get(value)

    def value(self, row: int, side: str) -> Value:
        if side != "a":
            return self.values[row]
        compared = self.compared_rows[row] if self.comparison else None
        if compared is None or compared.a is None:
            raise GraphWidgetError("The other run has no such value.")
        return compared.a
