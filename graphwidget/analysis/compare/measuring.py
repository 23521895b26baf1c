"""The distance between two values, over the elements that mean something."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.compare.distance import (
    Distance,
    Skip,
    distance,
    least_distance,
    unrelated,
)
from graphwidget.analysis.masks import find_masks
from graphwidget.analysis.unwritten import find_unwritten
from graphwidget.model import Graph, Value
from graphwidget.model.shapes import shapes_agree
from graphwidget.tensors import Tensor


class Meter:
    """Leaves out the elements that both values mask, and those that neither has written."""

    def __init__(self, a: Graph, b: Graph) -> None:
        self.masks = find_masks(a) | find_masks(b)
        self.unwritten = find_unwritten(a) | find_unwritten(b)
        self._known: dict[tuple[Value, Value], Distance | None] = {}

    def values(self, a: Value, b: Value) -> Distance | None:
        """None if there is nothing to go by."""
        if (a, b) not in self._known:
            self._known[a, b] = self._measure(a, b)
        return self._known[a, b]

    def is_blank(self, a: Value, b: Value) -> bool:
        """Whether no element is known to have been written."""
        if a not in self.unwritten or b not in self.unwritten:
            return False
        flags = self.unwritten[a], self.unwritten[b]
        return flags[0] is None or flags[1] is None or bool(flags[0].all() and flags[1].all())

    def skip(self, a: Value, b: Value) -> Skip | None:
        masks = [self.masks[value] for value in (a, b) if value in self.masks]
        flags = [flags for value in (a, b) if (flags := self.unwritten.get(value)) is not None]
        if len(masks) < 2 and len(flags) < 2:
            return None
        blank = (flags[0] & flags[1]).reshape(-1) if len(flags) == 2 else None

        def skip(x: NDArray[Any], y: NDArray[Any], place: slice) -> NDArray[np.bool_]:
            skipped = np.zeros(x.shape, bool) if blank is None else blank[place]
            return skipped | (masks[0].covers(x) & masks[1].covers(y) if len(masks) == 2 else False)

        return skip

    def _measure(self, a: Value, b: Value) -> Distance | None:
        if not shapes_agree(a.shape, b.shape):
            return unrelated()
        if self.is_blank(a, b):
            return None
        return between(a.tensor, b.tensor, self.skip(a, b))


def between(a: Tensor, b: Tensor, skip: Skip | None = None) -> Distance | None:
    """From the elements or, where a run did not keep them, from the statistics and previews."""
    if not shapes_agree(a.description.shape, b.description.shape):
        return unrelated()
    data_a = a.read() if b.state in ("kept", "live") else None
    data_b = None if data_a is None else b.read()
    if data_a is not None and data_b is not None:
        return distance(data_a, data_b, skip)
    # Statistics cover the elements that do not count too.
    if skip is not None or a.stats is None or b.stats is None:
        return None
    count = math.prod(size for size in b.description.shape or () if isinstance(size, int))
    least = least_distance(a.stats, b.stats, count)
    if a.preview is None or b.preview is None:
        return least
    corner = distance(a.preview, b.preview)
    gap_norm, gap_peak = max(least.gap_norm, corner.gap_norm), max(least.gap_peak, corner.gap_peak)
    return replace(least, gap_norm=gap_norm, gap_peak=gap_peak)
