"""The elements that are no results: a mask's fill, and memory that was never written."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.masks import Mask, find_masks
from graphwidget.analysis.unwritten import find_unwritten
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value
from graphwidget.tensors.stats import CHUNK_ELEMENTS


class Exclusions:
    def __init__(self, graph: Graph) -> None:
        try:
            self.masks, self.unwritten = find_masks(graph), find_unwritten(graph)
        except GraphWidgetError:  # A tensor that cannot be read says so in its own summary.
            self.masks, self.unwritten = {}, {}

    def by_row(self, values: Sequence[Value]) -> dict[int, dict[str, Any]]:
        special = {*self.masks, *self.unwritten}
        found = ((row, self._of(value)) for row, value in enumerate(values) if value in special)
        return {row: exclusion for row, exclusion in found if exclusion}

    def _of(self, value: Value) -> dict[str, Any] | None:
        """The `Exclusion` of js/src/protocol/numbers.ts."""
        mask, stats = self.masks.get(value), value.stats
        if stats is None:
            return None
        flags = self.unwritten.get(value, False)
        rest: dict[str, Any] = {
            "largest": None,
            "nan": 0 if value in self.unwritten else stats.nan,
            "inf": 0,
        }
        if flags is not None and not np.all(flags) and (data := value.data) is not None:
            rest = _rest(data, np.broadcast_to(flags, data.shape), mask)
        elif mask is not None and math.isinf(mask.bound) and stats.min is not None:
            rest["largest"] = max(abs(stats.min), abs(stats.max or 0))
        return {"kind": "unwritten" if value in self.unwritten else "mask", **rest}


def _rest(data: NDArray[Any], unwritten: NDArray[np.bool_], mask: Mask | None) -> dict[str, Any]:
    largest, nan, inf = -1.0, 0, 0
    flat, flags = data.reshape(-1), unwritten.reshape(-1) if unwritten.any() else None
    for start in range(0, flat.size, CHUNK_ELEMENTS):
        chunk = flat[start : start + CHUNK_ELEMENTS]
        if flags is not None:
            chunk = chunk[~flags[start : start + CHUNK_ELEMENTS]]
        if mask is not None:
            chunk = chunk[~mask.covers(chunk)]
        finite = np.isfinite(chunk)
        if not finite.all():
            nan += int(np.isnan(chunk).sum())
            inf += int((~finite & ~np.isnan(chunk)).sum())
            chunk = chunk[finite]
        if chunk.size:
            largest = max(largest, float(np.abs(chunk).max()))
    return {"largest": largest if 0 <= largest < math.inf else None, "nan": nan, "inf": inf}
