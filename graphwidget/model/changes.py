"""Tells views that a graph has changed, and forgets what was worked out from it."""

import functools
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Changes:
    def __init__(self) -> None:
        self._listeners: list[weakref.WeakMethod[Callable[[], None]]] = []
        self._open_batches = 0
        self._cache: dict[Hashable, Any] = {}

    def listen(self, method: Callable[[], None]) -> None:
        self._listeners.append(weakref.WeakMethod(method))

    def unlisten(self, method: Callable[[], None]) -> None:
        self._listeners = [ref for ref in self._listeners if ref() not in (None, method)]

    def changed(self) -> None:
        self._cache.clear()
        if self._listeners and not self._open_batches:
            for ref in tuple(self._listeners):
                if (listener := ref()) is not None:
                    listener()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Keep views from reading the graph until the block ends, then tell them once."""
        self._open_batches += 1
        try:
            yield
        finally:
            self._open_batches -= 1
            self.changed()

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives, kept until the graph changes. New numbers alone are no change."""
        if key not in self._cache:
            self._cache[key] = compute()
        result: T = self._cache[key]
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_listeners": [], "_cache": {}}


def _announced(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def change(notes: "Notes", *arguments: Any) -> Any:
        result = method(notes, *arguments)
        notes.changes.changed()
        return result

    return change


class Notes(list[str]):
    """A list whose changes reach a view."""

    def __init__(self, notes: Iterable[str], changes: Changes) -> None:
        super().__init__(notes)
        self.changes = changes

    def __reduce__(self) -> tuple[Any, ...]:
        return Notes, (list(self), self.changes)


for _name in ("append", "clear", "extend", "insert", "pop", "remove", "__delitem__", "__setitem__"):
    setattr(Notes, _name, _announced(getattr(list, _name)))
