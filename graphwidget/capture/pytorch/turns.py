"""Keeps traces on several threads from undoing each other's work."""

import random
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch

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
        self._thread = threading.get_ident()
        self._rewinds: list[Callable[[], Any]] = []

    def start(self) -> None:
        with _lock:
            self._rewinds = _generator_states()
            _running.append(self)

    def claim(self, module: Any) -> None:
        """Wait until no other thread traces `module`, unless that thread is waiting for this."""
        with _lock:
            try:
                while not self._may_pass(_holders.setdefault(id(module), self)._thread):
                    _awaited[self._thread] = _holders[id(module)]._thread
                    _changed.wait()
            finally:
                _awaited.pop(self._thread, None)

    def end(self) -> None:
        """May be called again."""
        with _lock:
            self._rewind()
            for key in [key for key, turn in _holders.items() if turn is self]:
                del _holders[key]
            _changed.notify_all()

    def _rewind(self) -> None:
        """Of overlapping traces, the last rewinds to where the first began."""
        if self not in _running:
            return
        if later := _running[_running.index(self) + 1 :]:
            later[0]._rewinds = self._rewinds
        for rewind in () if later else self._rewinds:
            with suppress(RuntimeError):  # The device has failed, and its generator with it.
                rewind()
        _running.remove(self)

    def _may_pass(self, holder: int | None) -> bool:
        seen = set()
        while holder is not None and holder != self._thread and holder not in seen:
            seen.add(holder)
            holder = _awaited.get(holder)
        return holder == self._thread


def _generator_states() -> list[Callable[[], Any]]:
    rewinds: list[Callable[[], Any]] = [
        partial(random.setstate, random.getstate()),
        partial(np.random.set_state, np.random.get_state(legacy=False)),
        partial(torch.set_rng_state, torch.get_rng_state()),
    ]
    for backend in (torch.cuda, torch.xpu):
        if backend.is_initialized():
            rewinds.append(partial(backend.set_rng_state_all, backend.get_rng_state_all()))
    if torch.backends.mps.is_available():
        rewinds.append(partial(torch.mps.set_rng_state, torch.mps.get_rng_state()))
    return rewinds
