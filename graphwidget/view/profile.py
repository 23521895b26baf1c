"""A tensor's histogram, and where its notable elements are."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.tensors.stats import SMALLEST_MASK

BINS = 48
CHUNK_ELEMENTS = 1 << 20
LARGEST_FINITE = {"float16": 65504.0, "float64": float(np.finfo(np.float64).max)}
FLOAT32_LIMIT = float(np.finfo(np.float32).max)


def profile(array: NDArray[Any], dtype: str | None) -> dict[str, Any]:
    """The `Profile` of js/src/protocol/requests.ts. `dtype` is the one before any widening."""
    flat = array.reshape(-1)
    with np.errstate(all="ignore"):
        bound = _mask_bound(flat, dtype) if array.dtype.kind == "f" else math.inf
        firsts: dict[str, int] = {}
        ordinary, masked = _Range(), _Range()
        for start, chunk in _chunks(flat):
            finite = np.isfinite(chunk)
            if not finite.all():
                for name, found in (("nan", np.isnan(chunk)), ("inf", np.isinf(chunk))):
                    if name not in firsts and found.any():
                        firsts[name] = start + int(found.argmax())
            small = np.abs(chunk) < bound
            ordinary.add(start, chunk, small)
            masked.add(start, chunk, finite & ~small)
        histogram = _histogram(flat, bound, ordinary) if ordinary.count else None
    if ordinary.count:
        firsts.update(min=ordinary.low_at, max=ordinary.high_at)
    if array.dtype.kind in "iu" and flat.size:
        # Doubles cannot tell the largest integers apart.
        firsts.update(min=int(flat.argmin()), max=int(flat.argmax()))
    return {
        "histogram": histogram,
        "masked": {"count": masked.count, "low": masked.low, "high": masked.high}
        if masked.count
        else None,
        "places": {
            name: [int(i) for i in np.unravel_index(at, array.shape)] for name, at in firsts.items()
        },
    }


class _Range:
    def __init__(self) -> None:
        self.count = self.low_at = self.high_at = 0
        self.low, self.high = math.inf, -math.inf

    def add(self, start: int, chunk: NDArray[np.float64], chosen: NDArray[np.bool_]) -> None:
        count = int(np.count_nonzero(chosen))
        if not count:
            return
        self.count += count
        everything = count == chunk.size
        low_at = int((chunk if everything else np.where(chosen, chunk, np.inf)).argmin())
        high_at = int((chunk if everything else np.where(chosen, chunk, -np.inf)).argmax())
        if chunk[low_at] < self.low:
            self.low, self.low_at = float(chunk[low_at]), start + low_at
        if chunk[high_at] > self.high:
            self.high, self.high_at = float(chunk[high_at]), start + high_at


def _chunks(flat: NDArray[Any]) -> Iterator[tuple[int, NDArray[np.float64]]]:
    for start in range(0, flat.size, CHUNK_ELEMENTS):
        chunk = flat[start : start + CHUNK_ELEMENTS]
        yield (
            start,
            np.abs(chunk.astype(complex)) if chunk.dtype.kind == "c" else chunk.astype(float),
        )


def _mask_bound(flat: NDArray[Any], dtype: str | None) -> float:
    """The magnitude from which an element is a mask constant rather than a result."""
    near_limit = LARGEST_FINITE.get(dtype or "", FLOAT32_LIMIT) / 2
    lowest = min(
        (float(c.min(where=np.abs(c) < near_limit, initial=0.0)) for _, c in _chunks(flat)),
        default=0.0,
    )
    if lowest > -SMALLEST_MASK:
        return near_limit
    # A fill stands alone: every other element is about equal to it, or tiny beside it.
    gap = -lowest / 50
    for _, chunk in _chunks(flat):
        size = np.abs(chunk)
        if ((size >= gap) & (size < near_limit) & (chunk > lowest + gap)).any():
            return near_limit
    return gap


def _histogram(flat: NDArray[Any], bound: float, within: _Range) -> dict[str, Any]:
    low, high = within.low, within.high
    if low == high:
        return {"low": low, "high": high, "counts": [within.count]}
    counts = np.zeros(BINS, np.int64)
    for _, chunk in _chunks(flat):
        bins = ((chunk[np.abs(chunk) < bound] - low) / (high - low) * BINS).astype(np.intp)
        counts += np.bincount(np.clip(bins, 0, BINS - 1), minlength=BINS)
    return {"low": low, "high": high, "counts": counts.tolist()}
