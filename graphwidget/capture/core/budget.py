"""How many bytes of values and gradients a recording may keep."""

import math
import numbers
from typing import Any, cast

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.tensors import (
    ArrayLibrary,
    KeptTensor,
    SummaryTensor,
    Tensor,
    preview_index,
)

DEFAULT_MAX_BYTES = 1 << 30


def checked_max_bytes(max_bytes: Any) -> int:
    """Accepts floats too, since `2e9` and `math.inf` are natural to write."""
    if isinstance(max_bytes, bool) or not isinstance(max_bytes, numbers.Real):
        raise InvalidTypeError(f"max_bytes must be a number of bytes, got {max_bytes!r}.")
    amount = float(max_bytes)
    if math.isnan(amount) or amount < 0:
        raise InvalidValueError(f"max_bytes must be zero or more, got {max_bytes!r}.")
    return int(min(amount, 1 << 62))


class Budget:
    """First come, first kept. What does not fit leaves its statistics and a preview."""

    def __init__(self, max_bytes: int) -> None:
        self.total = self.remaining = max_bytes

    @property
    def used(self) -> int:
        return self.total - self.remaining

    def take(self, size: int) -> bool:
        """Reserve `size` bytes, if that many are left."""
        if size > self.remaining:
            return False
        self.remaining -= size
        return True

    def hold(self, array: Any, library: ArrayLibrary) -> Tensor:
        """What a graph keeps of an array."""
        description = library.describe(array)
        if not library.has_numbers(array):
            return Tensor(description)
        if self.take(size_of(array)):
            return KeptTensor(description, library.snapshot(array), library)
        corner = preview_index(cast(tuple[int, ...], description.shape))
        preview = library.to_numpy(array, corner).copy()
        return SummaryTensor(description, library.summarize(array), preview)


def size_of(array: Any) -> int:
    """Paddle's tensors have no `nbytes`, and Python's numbers no size at all."""
    if hasattr(array, "nbytes"):
        return int(array.nbytes)
    return int(math.prod(getattr(array, "shape", ())) * getattr(array, "itemsize", 8))
