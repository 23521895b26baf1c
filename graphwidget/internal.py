"""Members of public classes that only the package itself uses."""

from collections.abc import Iterable
from typing import ClassVar


class HasInternals:
    """`INTERNAL` names members that are no promise, so `dir` and tab completion leave them out."""

    __slots__ = ()

    INTERNAL: ClassVar[frozenset[str]] = frozenset({"INTERNAL"})

    def __dir__(self) -> Iterable[str]:
        return [name for name in super().__dir__() if name not in self.INTERNAL]
