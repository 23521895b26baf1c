"""The in-place writes to one storage, and which of them a view of it has yet to take in."""

from bisect import bisect_right

import numpy as np

from graphwidget.capture.pytorch.regions import Region
from graphwidget.model import Value

# For fewer writes, the exact test of each is faster than a filter.
_FEW = 4


class WriteLog:
    def __init__(self) -> None:
        self._numbers: list[int] = []
        self._writes: list[tuple[Region, Value]] = []
        self._latest: dict[Region, int] = {}
        self._outlines = np.empty((_FEW, 4), np.int64)

    def add(self, region: Region, number: int, value: Value) -> None:
        """Numbers rise."""
        position = len(self._writes)
        if position == len(self._outlines):
            self._outlines = np.concatenate([self._outlines, self._outlines])
        self._outlines[position] = _outline(region)
        self._numbers.append(number)
        self._writes.append((region, value))
        self._latest[region] = position

    def touching(self, region: Region, *, after: int) -> list[Value]:
        """The last write to each place that overlaps `region`, oldest first."""
        first = bisect_right(self._numbers, after)
        writes = ((p, *self._writes[p]) for p in self._candidates(region, first))
        return [
            value
            for position, written, value in writes
            if self._latest[written] == position and written.overlaps(region)
        ]

    def _candidates(self, region: Region, first: int) -> list[int]:
        """Rules out other rows and other columns, all at once."""
        if len(self._writes) - first <= _FEW:
            return list(range(first, len(self._writes)))
        start, end, period, width = _outline(region)
        starts, ends, periods, widths = self._outlines[first : len(self._writes)].T
        shift = (starts - start) % period
        beside = (periods == period) & (shift >= width) & (shift + widths <= period)
        near = np.flatnonzero((starts < end) & (ends > start) & ~beside)
        return [first + position for position in near.tolist()]


def _outline(region: Region) -> tuple[int, int, int, int]:
    """In bytes: from start to end, the region lies within a width that repeats with a period."""
    size = region.dtype.itemsize
    axes = zip(region.stride, region.shape, strict=True)
    period, count = max((axis for axis in axes if axis[1] > 1), default=(1, 1))
    start, end = region.offset * size, region.end()
    return start, end, max(period, 1) * size, end - start - (count - 1) * period * size
