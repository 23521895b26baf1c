"""A status line for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from graphwidget.kernel import in_kernel

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.5

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Within it, `listener` hears each task and the share that is done, and no line is shown."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class Progress:
    """Counts steps, and shows the count in a notebook or terminal once the work is slow."""

    def __init__(self, task: str, unit: str, total: int | None = None) -> None:
        self._task = task
        self._unit = unit
        self._total = total
        self._done = 0
        self._listener = _listener.get()
        self._due = time.monotonic() + (REFRESH_SECONDS if self._listener else QUIET_SECONDS)
        self._display: Any = None
        self._shown = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._show("")

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + REFRESH_SECONDS
        if self._listener is None:
            self._shown = True
            total = f" of {self._total:,}" if self._total else ""
            self._show(f"{self._task}: {self._done:,}{total} {self._unit} (interrupt to cancel)")
        elif self._total:
            self._listener(self._task, min(1, self._done / self._total))

    def _show(self, line: str) -> None:
        if in_kernel():
            from IPython.display import display

            bundle = {"text/plain": line}
            if self._display is None:
                self._display = display(bundle, raw=True, display_id=True)
            else:
                self._display.update(bundle, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
