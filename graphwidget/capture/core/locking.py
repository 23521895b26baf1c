"""Keeps traces on several threads from undoing each other's work."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from graphwidget.capture.core.patching import Patcher

# Entered directly: an interrupt could land in the `__exit__` of the condition, which is Python.
_lock = threading.RLock()
_changed = threading.Condition(_lock)
# The trace that holds each module, by the module's id; and whom each thread waits for.
_holders: dict[int, "Turn"] = {}
_awaited: dict[int, int] = {}
_running: list["Turn"] = []


class Turn:
    """One trace's claim on modules, and on the random generators, which all threads share."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self._rewinds: list[Callable[[], Any]] = []

    def start(self, patcher: Patcher, save_generators: Callable[[], None]) -> None:
        """It lasts until `patcher` closes."""
        patcher.on_close(self._end)
        with _lock:
            save_generators()
            _running.append(self)

    def on_rewind(self, restore: Callable[[Any], object], state: Any) -> None:
        """For a generator of the whole process."""
        self._rewinds.insert(0, partial(restore, state))

    def inherit(self, rewinds: list[Callable[[], Any]]) -> None:
        self._rewinds += rewinds

    def claim(self, module: Any) -> None:
        """Wait until no other thread traces `module`, unless that thread is waiting for this."""
        with _lock:
            try:
                while not self._may_pass(_holders.setdefault(id(module), self).thread):
                    _awaited[self.thread] = _holders[id(module)].thread
                    _changed.wait()
            finally:
                _awaited.pop(self.thread, None)

    def _end(self) -> None:
        """May be called again."""
        with _lock:
            self._rewind()
            self._give_up_modules()
            _changed.notify_all()

    def _give_up_modules(self) -> None:
        """Not inside `with`: in Python 3.13 an interrupt in a filtered loop skips its exit."""
        for key in [key for key, turn in _holders.items() if turn is self]:
            del _holders[key]

    def _rewind(self) -> None:
        """Of overlapping traces, the last rewinds to where the first began."""
        if self not in _running:
            return
        if later := _running[_running.index(self) + 1 :]:
            later[0].inherit(self._rewinds)
        for rewind in () if later else self._rewinds:
            with suppress(RuntimeError):  # The device has failed, and its generator with it.
                rewind()
        _running.remove(self)

    def _may_pass(self, holder: int | None) -> bool:
        seen = set()
        while holder is not None and holder != self.thread and holder not in seen:
            seen.add(holder)
            holder = _awaited.get(holder)
        return holder == self.thread
