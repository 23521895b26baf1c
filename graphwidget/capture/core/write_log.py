"""The in-place writes to one block of memory, and which of them a view has yet to take in."""

from bisect import bisect_right
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from graphwidget.model import Value

_OVERLAP_WORK = 10_000
# For fewer writes, the exact test of each is faster than a filter.
_FEW = 4


class Extent(NamedTuple):
    """The bytes that an array covers."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    def overlaps(self, other: "Extent") -> bool:
        """Exact, so that a write to one column is no write to its neighbour."""
        if 0 in self.shape or 0 in other.shape:
            return False
        try:
            return bool(np.shares_memory(_phantom(self), _phantom(other), _OVERLAP_WORK))  # type: ignore[arg-type, unused-ignore]
        except (RuntimeError, ValueError):  # Too hard to decide, or too many axes.
            return True

    def outline(self) -> tuple[int, int, int, int]:
        """From a start to an end, it lies within a width that repeats with a period."""
        axes = [(step, size - 1) for step, size in zip(self.strides, self.shape, strict=True)]
        start = self.start + sum(step * last for step, last in axes if step < 0)
        length = sum(abs(step) * last for step, last in axes) + self.itemsize
        period, last = max(((abs(step), last) for step, last in axes if last > 0), default=(1, 0))
        return start, start + length, max(period, 1), length - period * last


class WriteLog:
    """An extent of None stands for the whole memory, in frameworks that tell no more."""

    count = 0
    """Of all writes, with those that made no value. A view remembers how many it has seen."""
    # Made at the first write, since most memory is never written.
    _numbers: list[int]
    _writes: list[tuple[Extent | None, Value]]
    _latest: dict[Extent, int]
    _outlines: Any = None

    def add(self, value: Value | None = None, extent: Extent | None = None) -> int:
        """Returns the new `count`."""
        if not self.count:
            self._numbers, self._writes, self._latest = [], [], {}
        self.count += 1
        if value is not None:
            if extent is not None:
                self._index(extent)
            self._numbers.append(self.count)
            self._writes.append((extent, value))
        return self.count

    def since(self, seen: int, extent: Extent | None = None) -> list[Value]:
        """The last write to each place that overlaps `extent`, oldest first."""
        if seen == self.count:
            return []
        first = bisect_right(self._numbers, seen)
        if extent is None:
            return [value for _, value in self._writes[first:]]
        writes = ((p, *self._writes[p]) for p in self._candidates(extent, first))
        return [
            value
            for position, written, value in writes
            if written is None or (self._latest[written] == position and written.overlaps(extent))
        ]

    def _index(self, extent: Extent) -> None:
        position = self._latest[extent] = len(self._writes)
        if self._outlines is None or position >= len(self._outlines):
            earlier = np.zeros((1, 4), np.int64) if self._outlines is None else self._outlines
            self._outlines = np.resize(earlier, (2 * position + _FEW, 4))
        self._outlines[position] = extent.outline()

    def _candidates(self, extent: Extent, first: int) -> list[int]:
        """Rules out other rows and other columns, all at once."""
        if len(self._writes) - first <= _FEW:
            return list(range(first, len(self._writes)))
        start, end, period, width = extent.outline()
        starts, ends, periods, widths = self._outlines[first : len(self._writes)].T
        shift = (starts - start) % period
        beside = (periods == period) & (shift >= width) & (shift + widths <= period)
        near = np.flatnonzero((starts < end) & (ends > start) & ~beside)
        return [first + position for position in near.tolist()]


def _phantom(extent: Extent) -> Any:
    """An array that is never read: NumPy only does arithmetic on its made-up address."""
    interface = {
        "version": 3,
        "shape": extent.shape,
        "typestr": f"|V{extent.itemsize}",
        "strides": extent.strides,
        "data": (64 + extent.start, True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
