"""Facts about the user's objects, which must not keep those alive."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

_LEAST_SWEPT = 64


class Entry(Protocol):
    reference: Callable[[], Any]


E = TypeVar("E", bound=Entry)


class ById(dict[int, E]):
    """Entries by the `id` of what they refer to weakly. A reader checks that it is the same object.

    A sweep now and then costs less than a callback for each object that dies.
    """

    _sweep_at = _LEAST_SWEPT

    def add(self, item: object, entry: E) -> E:
        if len(self) >= self._sweep_at:
            for key in [key for key, known in self.items() if known.reference() is None]:
                del self[key]
            self._sweep_at = max(_LEAST_SWEPT, 2 * len(self))
        self[id(item)] = entry
        return entry
