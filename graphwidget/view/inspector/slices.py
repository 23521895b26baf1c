"""Pools and ranks slices too large to send. js/src/protocol/slices.ts does so in exported pages."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.masks import Mask

RANKED = 10
PIECE_ELEMENTS = 1 << 22

Array = NDArray[Any]
Window = tuple[range, ...]
Read = Callable[[tuple[slice, ...]], Array]


class Ranking(NamedTuple):
    indices: list[list[int]]
    elements: Array
    log_sum_exp: float
    """Over all elements of the window: what their softmax divides by."""


def cell_counts(window: Window, blocks: Sequence[int]) -> list[int]:
    return [-(-len(span) // block) for span, block in zip(window, blocks, strict=True)]


def pooled(read: Read, window: Window, blocks: Sequence[int], mask: Mask | None) -> Array:
    """The least element of each block, then the largest.

    A NaN is both. A mask's finite fill counts only in a block that holds nothing else.
    """
    ends = np.empty((2, *cell_counts(window, blocks)))
    for piece in _pieces(window, blocks):
        scalars = _scalars(read(index_of(piece)))
        lows = highs = scalars
        if mask is not None:
            hidden = mask.covers(scalars) & np.isfinite(scalars)
            lows, highs = np.where(hidden, np.inf, scalars), np.where(hidden, -np.inf, scalars)
        low, high = _reduced(np.minimum, lows, blocks), _reduced(np.maximum, highs, blocks)
        if (all_hidden := low > high).any():
            fill = _reduced(np.minimum, scalars, blocks)
            low, high = np.where(all_hidden, fill, low), np.where(all_hidden, fill, high)
        firsts = [w.index(p.start) // b for w, p, b in zip(window, piece, blocks, strict=True)]
        cells = (slice(first, first + size) for first, size in zip(firsts, low.shape, strict=True))
        ends[(slice(None), *cells)] = low, high
    return ends


def largest(read: Read, window: Window, mask: Mask | None) -> Ranking:
    """Of the finite elements that no mask fills. Of equals, the first comes first."""
    found: list[tuple[Any, list[int], Any]] = []
    total = -math.inf
    for piece in _pieces(window, [1] * len(window)):
        array = read(index_of(piece))
        scalars = _scalars(array).reshape(-1)
        counts = np.isfinite(scalars)
        if mask is not None:
            counts &= ~mask.covers(scalars)
        offsets = np.flatnonzero(counts)
        for offset in offsets[first_largest(scalars[offsets])]:
            places = np.unravel_index(offset, array.shape)
            index = [span[place] for span, place in zip(piece, places, strict=True)]
            found.append((scalars[offset], index, array[places]))
        with np.errstate(all="ignore"):
            total = np.logaddexp(total, _log_sum_exp(scalars.astype(float)))
    best = sorted(found, key=lambda entry: entry[0], reverse=True)[:RANKED]
    return Ranking([entry[1] for entry in best], np.array([e[2] for e in best]), float(total))


def first_largest(scalars: Array) -> Array:
    """The offsets of those that a ranking lists, in no particular order but that of equals."""
    if len(scalars) <= RANKED:
        return np.arange(len(scalars))
    least = np.partition(scalars, -RANKED)[-RANKED]
    above, equal = np.flatnonzero(scalars > least), np.flatnonzero(scalars == least)
    return np.concatenate([above, equal[: RANKED - len(above)]])


def _log_sum_exp(scalars: Array) -> float:
    top = scalars.max()
    return float(top + np.log(np.exp(scalars - top).sum()) if np.isfinite(top) else top)


def _scalars(array: Array) -> Array:
    if array.dtype.kind != "c":
        return array
    return np.where(np.isnan(array), np.nan, np.abs(array.astype(complex)))


def _reduced(end: np.ufunc, array: Array, blocks: Sequence[int]) -> Array:
    for axis, block in enumerate(blocks):
        if (size := array.shape[axis]) > 1 and block > 1:
            block = min(block, size)
            # The last block may be short. Repeating its last element changes neither end.
            padding = [(0, -size % block if each == axis else 0) for each in range(array.ndim)]
            array = np.pad(array, padding, "edge") if size % block else array
            parted = (*array.shape[:axis], -1, block, *array.shape[axis + 1 :])
            array = end.reduce(array.reshape(parted), axis + 1)
    return array


def _pieces(window: Window, blocks: Sequence[int]) -> Iterator[Window]:
    """Parts of whole blocks that are cheap to hold, in the order of their elements."""
    size = math.prod(map(len, window))
    axis = next((i for i, count in enumerate(cell_counts(window, blocks)) if count > 1), None)
    if axis is None or size <= PIECE_ELEMENTS:
        yield from [window] if size else []
        return
    span, block = window[axis], blocks[axis]
    step = block * max(1, PIECE_ELEMENTS * len(span) // size // block)
    for start in range(0, len(span), step):
        part = (*window[:axis], span[start : start + step], *window[axis + 1 :])
        yield from _pieces(part, blocks)


def index_of(window: Window) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop, span.step) for span in window)
