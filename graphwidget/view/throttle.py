"""Runs a job at once if it has rested, and otherwise once more a little later."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

SHORTEST_REST_SECONDS = 0.25
# The job may take this share of the time at most.
DUTY = 0.1


class Throttle:
    """A job that reads the user's graph is put off to the kernel's loop, between cells.

    One that only sends finished bytes may run `on_timer`, and so also while a cell is busy.
    """

    def __init__(self, job: Callable[[], None], *, on_timer: bool = False) -> None:
        self._job = job
        self._on_timer = on_timer
        self.lock = threading.RLock()
        self._rested_at = 0.0
        self._owed = False
        self._scheduled: asyncio.Handle | threading.Timer | None = None

    def request(self) -> None:
        with self.lock:
            self._owed = True
            wait = self._rested_at - time.monotonic()
            if wait <= 0:
                self.flush()
            elif self._scheduled is None:
                self._scheduled = self._schedule(wait)

    def flush(self) -> None:
        """Run the job now if it is owed."""
        with self.lock:
            if self._owed:
                self.cancel()
                started = time.monotonic()
                self._job()
                ended = time.monotonic()
                self._rested_at = ended + max(SHORTEST_REST_SECONDS, (ended - started) / DUTY)

    def cancel(self) -> None:
        with self.lock:
            self._owed = False
            if self._scheduled is not None:
                self._scheduled.cancel()
                self._scheduled = None

    def _schedule(self, wait: float) -> asyncio.Handle | threading.Timer | None:
        if self._on_timer:
            timer = threading.Timer(wait, self.flush)
            timer.daemon = True
            timer.start()
            return timer
        import asyncio  # Slow to import, and a kernel has it already.

        try:
            return asyncio.get_running_loop().call_soon(self.flush)
        except RuntimeError:
            # No kernel is listening; whoever reads the state flushes first.
            return None
