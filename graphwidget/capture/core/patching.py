"""Installs what a recording needs in the process, and removes all of it on any exit."""

import inspect
import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_MISSING = object()
_lock = threading.RLock()
# What is installed for the whole process: its holders, and how to remove it.
_shared: dict[Hashable, tuple[set["Patcher"], "Patcher"]] = {}


class Patcher:
    """Steps that undo something, run in reverse.

    Unlike `ExitStack`, it repeats a step that an interrupt cut short, and may be closed again.
    So each step must bear being run twice.
    """

    def __init__(self) -> None:
        self._steps: list[Callable[[], Any]] = []

    def __enter__(self) -> "Patcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def on_close(self, step: Callable[..., Any], *args: Any) -> None:
        self._steps.append(partial(step, *args))

    def enter(self, context: AbstractContextManager[T]) -> T:
        """The context is not told of an exception."""
        entered = context.__enter__()
        self.on_close(context.__exit__, None, None, None)
        return entered

    def share(self, key: Hashable, install: Callable[["Patcher"], Any]) -> None:
        """Hold a setting from its first user to its last, whatever their threads and order."""
        self.on_close(self._release, key)
        with _lock:
            holders, own = _shared.setdefault(key, (set(), Patcher()))
            is_first = not holders
            holders.add(self)
            if is_first:
                install(own)

    def set(self, owner: Any, name: str, value: Any) -> None:
        """For an attribute that no other thread patches meanwhile: see `Turn.claim`."""
        self.on_close(_put_back, owner, name, vars(owner).get(name, _MISSING))
        setattr(owner, name, value)

    def replace(self, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
        """Put `wrap(original)` in the place of an attribute. All holders share the first's."""

        def install(own: Patcher) -> None:
            own.set(owner, name, wrap(inspect.getattr_static(owner, name)))

        self.share((id(owner), name), install)

    def close(self) -> None:
        """Runs every step, and then raises the interrupt or the first error."""
        failure: BaseException | None = None
        interrupted = None
        while self._steps:
            step = self._steps[-1]
            try:
                step()
            except Exception as error:
                failure = failure or error
            except BaseException as interrupt:
                failure = interrupt
                if step is not interrupted:
                    interrupted = step
                    continue
            self._steps.pop()
        if failure is not None:
            try:
                raise failure
            finally:
                del failure  # Or its traceback would hold this frame in a cycle.

    def _release(self, key: Hashable) -> None:
        with _lock:
            if key in _shared:
                holders, own = _shared[key]
                holders.discard(self)
                if not holders:
                    own.close()
                    del _shared[key]


def _put_back(owner: Any, name: str, original: Any) -> None:
    if original is not _MISSING:
        setattr(owner, name, original)
    elif name in vars(owner):
        delattr(owner, name)
