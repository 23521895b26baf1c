"""Reading JSON that may hold anything."""

from collections.abc import Iterable
from types import UnionType
from typing import Any

from graphwidget.errors import GraphWidgetError

_REQUIRED = object()


def damaged(cause: str) -> GraphWidgetError:
    return GraphWidgetError(f"it is a damaged .gw file: {cause}.")


class Fields:
    """A JSON object whose fields are checked as they are taken. `what` names it in errors."""

    def __init__(self, record: object, what: str) -> None:
        if not isinstance(record, dict):
            raise damaged(f"{what} is not an object")
        self._record = record
        self.what = what

    @property
    def names(self) -> Iterable[str]:
        return self._record.keys()

    def get(self, name: str, kind: type | UnionType, default: Any = _REQUIRED) -> Any:
        found = self._record.get(name)
        if found is None:
            if default is _REQUIRED:
                raise damaged(f"{self.what} has no {name!r}")
            return default
        return self._checked(name, found, kind)

    def list_of(self, name: str, kind: type | UnionType, default: Any = ()) -> Any:
        items = self.get(name, list, None)
        return default if items is None else [self._checked(name, item, kind) for item in items]

    def part(self, name: str) -> "Fields | None":
        record = self.get(name, dict, None)
        return None if record is None else Fields(record, f"the {name} of {self.what}")

    def parts(self, name: str) -> "list[Fields]":
        records = self.get(name, list, ())
        return [Fields(record, f"{name}[{i}] of {self.what}") for i, record in enumerate(records)]

    def wrong(self, name: str) -> GraphWidgetError:
        return damaged(f"{self.what} has a wrong {name!r}")

    def _checked(self, name: str, found: object, kind: type | UnionType) -> object:
        if not isinstance(found, kind) or (isinstance(found, bool) and kind is int):
            raise self.wrong(name)
        # Every integer in the structure is a size, a count, a position or an id.
        if kind is int and isinstance(found, int) and not 0 <= found < 1 << 64:
            raise self.wrong(name)
        return found
