"""How far apart two arrays are, whatever their dtypes, in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.tensors.stats import CHUNK_ELEMENTS, SMALLEST_MASK

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_FLOAT16_MAX = float(np.finfo(np.float16).max)


@dataclass
class Distance:
    """Norms and peaks over the elements that count."""

    gap_norm: float = 0.0
    gap_peak: float = 0.0
    norm: float = 0.0
    peak: float = 0.0
    count: int = 0

    def relative(self, *, peaks: bool, ignoring: float = 0.0) -> float:
        """The gap over the larger array's size, less `ignoring` in every element."""
        gaps = [(self.gap_norm - ignoring * math.sqrt(self.count), self.norm)]
        gaps += [(self.gap_peak - ignoring, self.peak)] * peaks
        return max((gap / size if size else math.inf) if gap > 0 else 0.0 for gap, size in gaps)


def distance(a: NDArray[Any], b: NDArray[Any]) -> Distance:
    """`a` and `b` have one shape. The gap is infinite where their NaNs or Infs disagree."""
    if a.dtype.kind not in "biufc" or b.dtype.kind not in "biufc":
        return Distance() if np.array_equal(a, b) else Distance(math.inf, math.inf)
    total = Distance()
    norm_a = norm_b = 0.0
    with np.errstate(all="ignore"):
        for x, y, gap in _chunks(a, b):
            peak = max(_peak(x), _peak(y)) if np.isfinite(gap).all() else math.inf
            if peak >= SMALLEST_MASK:
                counts = ~_same_special(x, y, lone=a.size == 1)
                x, y, gap = x[counts], y[counts], gap[counts]
                if not np.isfinite(gap).all():
                    return Distance(math.inf, math.inf)
                peak = max(_peak(x), _peak(y))
            gap_peak = _peak(gap)
            total.count += gap.size
            total.peak = max(total.peak, peak)
            total.gap_peak = max(total.gap_peak, gap_peak)
            total.gap_norm = math.hypot(total.gap_norm, _norm(gap, gap_peak))
            norm_a, norm_b = math.hypot(norm_a, _norm(x, peak)), math.hypot(norm_b, _norm(y, peak))
    total.norm = max(norm_a, norm_b)
    return total


def _chunks(a: NDArray[Any], b: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
    flat_a, flat_b = a.reshape(-1), b.reshape(-1)
    wide = np.result_type(a.dtype, b.dtype, np.float32)
    whole_numbers = a.dtype.kind in "biu" and b.dtype.kind in "biu"
    for start in range(0, a.size, CHUNK_ELEMENTS):
        raw_a, raw_b = (flat[start : start + CHUNK_ELEMENTS] for flat in (flat_a, flat_b))
        x, y = raw_a.astype(wide, copy=False), raw_b.astype(wide, copy=False)
        gap = np.abs(x - y)
        if whole_numbers:
            # Past 2^53, unequal integers can become the same float.
            gap = np.maximum(gap, raw_a != raw_b)
            x, y = np.abs(x), np.abs(y)
        yield x, y, gap


def _same_special(x: NDArray[Any], y: NDArray[Any], lone: bool) -> NDArray[np.bool_]:
    """Where both hold NaN, the same infinity, or a mask's stand-in for minus infinity."""
    same: NDArray[np.bool_] = (np.isnan(x) & np.isnan(y)) | (np.isinf(x) & (x == y))
    if x.dtype.kind == "f":
        same |= _is_mask(x, lone) & _is_mask(y, lone)
    return same


def _is_mask(x: NDArray[Any], lone: bool) -> NDArray[np.bool_]:
    """Near a dtype's limit or, in an array, near a big power of ten, and negative.

    Stricter than the inspector's guess, which greys out any lone outlier: here, that could be the
    very difference that is looked for.
    """
    depth = -x.astype(np.float64)
    mask: NDArray[np.bool_] = (
        (depth >= 1e305)
        | ((depth >= _FLOAT32_MAX / 1024) & (depth <= _FLOAT32_MAX * 2))
        | (np.abs(depth / _FLOAT16_MAX - 1) < 0.005)
    )
    if not lone:
        exponent = np.log10(depth)
        mask |= (depth >= SMALLEST_MASK) & (np.abs(exponent - np.round(exponent)) < 0.004)
    return mask


def _peak(x: NDArray[Any]) -> float:
    return float(np.abs(x).max(initial=0))


def _norm(x: NDArray[Any], peak: float) -> float:
    if not peak:
        return 0.0
    # Scaled first, so that no square overflows or vanishes.
    scaled = (np.abs(x) if x.dtype.kind == "c" else x).astype(np.float64) / peak
    return math.sqrt(float(np.square(scaled, out=scaled).sum())) * peak
