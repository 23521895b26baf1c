"""The random generators that a call draws from, and where they stood when it began."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphwidget.capture.core.locking import Turn
from graphwidget.capture.core.patching import Patcher


class Generator(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]
    state: Any


class Generators:
    """Each is put back when the trace ends."""

    def __init__(self, turn: Turn, patcher: Patcher) -> None:
        self.saved: list[Generator] = []
        self._turn, self._patcher = turn, patcher

    def save_standard(self) -> None:
        self.save_shared(random.getstate, random.setstate)
        self.save_shared(partial(np.random.get_state, legacy=False), np.random.set_state)

    def save_shared(self, get: Callable[[], Any], set: Callable[[Any], object]) -> None:
        """For a generator of the whole process, which other threads' traces draw from too."""
        self.saved.append(Generator(get, set, get()))
        self._turn.on_rewind(set, self.saved[-1].state)

    def save(self, get: Callable[[], Any], set: Callable[[Any], object]) -> None:
        self.saved.append(Generator(get, set, get()))
        self._patcher.on_close(set, self.saved[-1].state)

    def start_as(self, earlier: Sequence[Generator]) -> None:
        for get, set, state in reversed(earlier):
            self.save(get, set)
            set(state)

    @contextmanager
    def forked(self) -> Iterator[None]:
        """What the block draws changes no later draw."""
        with Patcher() as undo:
            for get, set, _ in self.saved:
                undo.on_close(set, get())
            yield
