"""A tensor's histogram, and where its notable elements are."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.masks import Mask

BINS = 48
CHUNK_ELEMENTS = 1 << 20


def profile(array: NDArray[Any], mask: Mask | None = None) -> dict[str, Any]:
    """The `Profile` of js/src/protocol/requests.ts."""
    flat = array.reshape(-1)
    with np.errstate(all="ignore"):
        firsts: dict[str, int] = {}
        ordinary, masked = _Range(), _Range()
        for start, chunk in _chunks(flat):
            finite = np.isfinite(chunk)
            if not finite.all():
                for name, found in (("nan", np.isnan(chunk)), ("inf", np.isinf(chunk))):
                    if name not in firsts and found.any():
                        firsts[name] = start + int(found.argmax())
            counts = _counts(chunk, mask)
            ordinary.add(start, chunk, counts)
            masked.add(start, chunk, finite & ~counts)
        histogram = _histogram(flat, mask, ordinary) if ordinary.count else None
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


def _counts(chunk: NDArray[np.float64], mask: Mask | None) -> NDArray[np.bool_]:
    finite = np.isfinite(chunk)
    return finite if mask is None else finite & ~mask.covers(chunk)


def _histogram(flat: NDArray[Any], mask: Mask | None, within: _Range) -> dict[str, Any]:
    low, high = within.low, within.high
    if low == high:
        return {"low": low, "high": high, "counts": [within.count]}
    # Halved, since the span of float64 extremes overflows.
    half_span = high / 2 - low / 2
    counts = np.zeros(BINS, np.int64)
    for _, chunk in _chunks(flat):
        bins = ((chunk[_counts(chunk, mask)] / 2 - low / 2) / half_span * BINS).astype(np.intp)
        counts += np.bincount(np.clip(bins, 0, BINS - 1), minlength=BINS)
    return {"low": low, "high": high, "counts": counts.tolist()}
