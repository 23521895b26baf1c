"""Statistics of an array, in float64 and in bounded memory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHUNK_ELEMENTS = 1 << 17


@dataclass(frozen=True, slots=True)
class Stats:
    """The first five cover the finite elements, and are None where there are none.

    `min` and `max` of integers are exact. Complex numbers count by their magnitude.
    """

    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    norm: float | None
    nan: int
    inf: int
    zeros: int


def summarize(array: NDArray[Any]) -> Stats | None:
    """The statistics of a NumPy array, or None if it holds no numbers."""
    if array.dtype.kind not in "biufc":
        return None
    flat = array.ravel(order="K")
    moments = _Moments()
    nan = inf = zeros = 0
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, CHUNK_ELEMENTS):
            chunk = flat[start : start + CHUNK_ELEMENTS]
            zeros += int(np.count_nonzero(chunk == 0))
            finite = np.isfinite(chunk)
            if not finite.all():
                nan_here = int(np.count_nonzero(np.isnan(chunk)))
                nan += nan_here
                inf += chunk.size - int(np.count_nonzero(finite)) - nan_here
                chunk = chunk[finite]
            if chunk.size:
                moments.add(np.abs(chunk.astype(complex)) if chunk.dtype.kind == "c" else chunk)
    if not moments.count:
        return Stats(None, None, None, None, None, nan, inf, zeros)
    norm = math.hypot(moments.mean, moments.std) * math.sqrt(moments.count)
    return Stats(moments.low, moments.high, moments.mean, moments.std, norm, nan, inf, zeros)


class _Moments:
    """Range, mean and spread, merged chunk by chunk without squaring anything large."""

    def __init__(self) -> None:
        self.count = 0
        self.low: float = math.inf
        self.high: float = -math.inf
        self.mean = 0.0
        self.std = 0.0

    def add(self, chunk: NDArray[Any]) -> None:
        exact = float if chunk.dtype.kind == "f" else int
        low, high = exact(chunk.min()), exact(chunk.max())
        self.low, self.high = min(self.low, low), max(self.high, high)

        # A power of two scales exactly, and keeps float64 extremes from overflowing.
        exponent = math.frexp(max(abs(low), abs(high)))[1]
        scale = math.ldexp(1.0, exponent - 1) if abs(exponent) > 300 else 1.0
        wide = chunk.astype(np.float64)
        if scale != 1.0:
            wide /= scale
        mean = float(wide.sum()) / wide.size
        wide -= mean
        std = math.sqrt(float(np.square(wide, out=wide).sum()) / wide.size) * scale
        mean *= scale

        self.count += chunk.size
        new = chunk.size / self.count
        old = 1.0 - new
        weight = math.sqrt(old * new)
        between = mean * weight - self.mean * weight
        self.std = math.hypot(self.std * math.sqrt(old), std * math.sqrt(new), between)
        self.mean = self.mean * old + mean * new
