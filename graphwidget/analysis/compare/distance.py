"""How far apart two arrays are, whatever their dtypes, in bounded memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.tensors import Stats
from graphwidget.tensors.stats import CHUNK_ELEMENTS

Skip = Callable[[NDArray[Any], NDArray[Any], slice], NDArray[np.bool_]]
"""Says which elements do not count, given a chunk of each flattened array and its place."""

# The squares of a chunk of such numbers sum safely in float32.
_SAFE_PEAKS = (1e-12, 1e15)
_ELEMENTS_TO_TELL_A_SCALE = 8
# A device sums them in float32.
_ERROR_OF_STATISTICS = 1e-5


@dataclass
class Distance:
    """Norms and peaks over the elements that count."""

    gap_norm: float = 0.0
    gap_peak: float = 0.0
    norm_a: float = 0.0
    norm_b: float = 0.0
    peak: float = 0.0
    count: int = 0
    is_bound: bool = False
    """Worked out from statistics: the true gaps are at least these."""

    @property
    def norm(self) -> float:
        return max(self.norm_a, self.norm_b)

    @property
    def typical_gap(self) -> float:
        return self.gap_norm / math.sqrt(self.count or 1)

    @property
    def is_rescaling(self) -> bool:
        """Whether one array is the other times a factor, which rounding does not bring about."""
        if self.is_bound or not 0 < min(self.norm_a, self.norm_b) <= self.norm < math.inf:
            return False
        gap, small = self.gap_norm / self.norm, min(self.norm_a, self.norm_b) / self.norm
        cosine = (1 + small**2 - gap**2) / (2 * small)
        is_spread = (self.norm / self.peak) ** 2 >= _ELEMENTS_TO_TELL_A_SCALE
        return is_spread and cosine > 0.99 and 1 - small > 0.9 * gap

    def relative(self, *, peaks: bool, ignoring: float = 0.0) -> float:
        """The gap over the larger array's size, less `ignoring` in every element."""
        if self.gap_norm == math.inf:
            return math.inf
        gaps = [(self.gap_norm - ignoring * math.sqrt(self.count), self.norm)]
        gaps += [(self.gap_peak - ignoring, self.peak)] * peaks
        return max((gap / size if size else math.inf) if gap > 0 else 0.0 for gap, size in gaps)


def unrelated() -> Distance:
    """For arrays whose shapes, NaNs or infinities disagree."""
    return Distance(math.inf, math.inf)


def distance(a: NDArray[Any], b: NDArray[Any], skip: Skip | None = None) -> Distance:
    """NaNs at the same place agree, as do infinities of one sign."""
    if a.shape != b.shape:
        return unrelated()
    if a.dtype.kind not in "biufc" or b.dtype.kind not in "biufc":
        return Distance() if np.array_equal(a, b) else unrelated()
    total = Distance()
    flat_a, flat_b = a.reshape(-1), b.reshape(-1)
    with np.errstate(all="ignore"):
        for start in range(0, a.size, CHUNK_ELEMENTS):
            place = slice(start, start + CHUNK_ELEMENTS)
            x, y = flat_a[place], flat_b[place]
            if skip is not None:
                counts = ~skip(x, y, place)
                x, y = x[counts], y[counts]
            if not _add_chunk(total, x, y):
                counts = ~((np.isnan(x) & np.isnan(y)) | (np.isinf(x) & (x == y)))
                if not _add_chunk(total, x[counts], y[counts]):
                    return unrelated()
    return total


def least_distance(a: Stats, b: Stats, count: int) -> Distance:
    """How far apart two arrays with these statistics must be, at least."""
    if (a.nan, a.inf) != (b.nan, b.inf):
        return unrelated()
    count -= a.nan + a.inf
    low_a, high_a, mean_a, std_a, norm_a = _moments(a)
    low_b, high_b, mean_b, std_b, norm_b = _moments(b)
    gap_peak = max(abs(low_a - low_b), abs(high_a - high_b))
    moved = math.hypot(mean_a - mean_b, std_a - std_b) * math.sqrt(count)
    gap_norm = max(moved - _ERROR_OF_STATISTICS * max(norm_a, norm_b), gap_peak)
    peak = max(-low_a, high_a, -low_b, high_b)
    return Distance(gap_norm, gap_peak, norm_a, norm_b, peak, count, is_bound=True)


def _moments(stats: Stats) -> list[float]:
    return [part or 0 for part in (stats.min, stats.max, stats.mean, stats.std, stats.norm)]


def _add_chunk(total: Distance, raw_a: NDArray[Any], raw_b: NDArray[Any]) -> bool:
    """False, with nothing added, if a gap is not finite."""
    wide = np.result_type(raw_a.dtype, raw_b.dtype, np.float32)
    x, y = raw_a.astype(wide, copy=False), raw_b.astype(wide, copy=False)
    gap = x - y
    if wide.kind == "c":
        x, y, gap = np.abs(x), np.abs(y), np.abs(gap)
    elif raw_a.dtype.kind in "biu" and raw_b.dtype.kind in "biu":
        # Past 2^53, unequal integers can become the same float.
        gap = np.maximum(np.abs(gap), raw_a != raw_b)
    gap_peak = _peak(gap)
    if not math.isfinite(gap_peak):
        return False
    peak_a, peak_b = _peak(x), _peak(y)
    total.count += gap.size
    total.peak = max(total.peak, peak_a, peak_b)
    total.gap_peak = max(total.gap_peak, gap_peak)
    total.gap_norm = math.hypot(total.gap_norm, _norm(gap, gap_peak))
    total.norm_a = math.hypot(total.norm_a, _norm(x, peak_a))
    total.norm_b = math.hypot(total.norm_b, _norm(y, peak_b))
    return True


def _peak(x: NDArray[Any]) -> float:
    return abs(max(float(x.max(initial=0)), -float(x.min(initial=0))))


def _norm(x: NDArray[Any], peak: float) -> float:
    if not peak:
        return 0.0
    if _SAFE_PEAKS[0] < peak < _SAFE_PEAKS[1]:
        return math.sqrt(np.einsum("i,i", x, x))
    return float(np.linalg.norm(x.astype(np.float64) / peak)) * peak
