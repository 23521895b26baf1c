"""The facts about an array that need none of its numbers."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

Shape = tuple[int | str | None, ...]
Index = tuple[int | slice, ...]

PREVIEW_ROWS = 4
PREVIEW_COLUMNS = 4


class Description(NamedTuple):
    shape: Shape | None = None
    dtype: str | None = None
    device: str | None = None
    address: int | None = None
    storage: Hashable | None = None
    """Equal for arrays that share memory. Never a pointer: those are reused once freed."""
    placement: str | None = None
    """How a sharded array is spread over devices."""


@lru_cache(maxsize=1024)
def preview_index(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """The leading corner that stands for an array, over its last two axes longer than one."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1][-2:]
    extents = (
        [PREVIEW_ROWS, PREVIEW_COLUMNS] if len(long_axes) == 2 else [PREVIEW_ROWS * PREVIEW_COLUMNS]
    )
    extent_of = dict(zip(long_axes, extents, strict=False))
    return tuple(slice(0, min(size, extent_of.get(axis, 1))) for axis, size in enumerate(shape))
