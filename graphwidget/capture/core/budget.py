"""How many bytes of values and gradients a recording may keep."""

import math
import numbers
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.tensors import (
    ArrayLibrary,
    Description,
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


class Offer(Tensor, ABC):
    """An array of which nothing is kept yet. It stands in a value until an observer decides."""

    def __init__(self, description: Description, array: Any) -> None:
        super().__init__(description)
        self.source: Callable[[], Any] = lambda: array

    def loosen(self) -> None:
        """From now on it can be taken only while the user's code holds the array."""
        with suppress(TypeError):  # A scalar, which costs nothing to hold.
            self.source = weakref.ref(self.source())

    @abstractmethod
    def prices(self) -> list[int]:
        """The bytes that it would take, in the best way of keeping it and then in others."""

    @abstractmethod
    def take(self) -> Tensor | None:
        """What the budget has room for. None if the array is gone or was written."""

    @abstractmethod
    def give_up(self, kept: Tensor) -> Tensor:
        """What is left of `kept`, which `take` gave, once it must make room."""


class Budget:
    """First come, first kept. What does not fit leaves its statistics and a preview."""

    def __init__(self, max_bytes: int) -> None:
        self.total = self.remaining = max_bytes
        self.has_refused = False
        self.makes_offers = False
        """Set by the observer that will take or leave each `Offer`."""

    @property
    def used(self) -> int:
        return self.total - self.remaining

    def take(self, size: int) -> bool:
        """Reserve `size` bytes, if that many are left."""
        if size > self.remaining:
            self.has_refused = True
            return False
        self.remaining -= size
        return True

    def hold(self, array: Any, library: ArrayLibrary) -> Tensor:
        """What a graph keeps of an array."""
        description = library.describe(array)
        if not library.has_numbers(array):
            return Tensor(description)
        if self.makes_offers:
            return _ArrayOffer(description, array, self, library)
        return self.hold_now(description, array, library)

    def hold_now(self, description: Description, array: Any, library: ArrayLibrary) -> Tensor:
        if self.take(size_of(array)):
            return KeptTensor(description, library.snapshot(array), library)
        return _summary(description, array, library)


class _ArrayOffer(Offer):
    def __init__(
        self, description: Description, array: Any, budget: Budget, library: ArrayLibrary
    ) -> None:
        super().__init__(description, array)
        self._budget, self._library = budget, library

    def prices(self) -> list[int]:
        return [] if (array := self.source()) is None else [size_of(array)]

    def take(self) -> Tensor | None:
        if (array := self.source()) is None:
            return None
        return self._budget.hold_now(self.description, array, self._library)

    def give_up(self, kept: Tensor) -> Tensor:
        return _summary(self.description, cast(KeptTensor, kept).array, self._library)


def _summary(description: Description, array: Any, library: ArrayLibrary) -> Tensor:
    corner = preview_index(cast(tuple[int, ...], description.shape))
    preview = library.to_numpy(array, corner).copy()
    return SummaryTensor(description, library.summarize(array), preview)


def size_of(array: Any) -> int:
    """Paddle's tensors have no `nbytes`, and Python's numbers no size at all."""
    if hasattr(array, "nbytes"):
        return int(array.nbytes)
    return int(math.prod(getattr(array, "shape", ())) * getattr(array, "itemsize", 8))
