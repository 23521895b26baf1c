"""The time of each op, without the recorder's own."""

import time
from collections.abc import Callable
from typing import Any

from graphwidget.capture.core.op_call import OpCall
from graphwidget.model import Node


class Clock:
    """The host's. An accelerator's marks are events in its queue, read when the run has ended."""

    def mark(self) -> Any:
        return time.perf_counter()

    def seconds(self, start: Any, end: Any) -> float:
        return float(end - start)


class Stopwatch:
    def __init__(self) -> None:
        self.clock = Clock()
        self.forward: dict[Node, list[tuple[Any, Any]]] = {}
        self.backward: dict[Node, list[tuple[Any, Any]]] = {}
        self._latest: tuple[OpCall, tuple[Any, Any]] | None = None
        self._handing_on: tuple[Node, Any] | None = None

    def time(self, call: OpCall, execute: Callable[[], Any]) -> Any:
        if self._latest is not None and self._latest[0] is call:  # The recorder's part of it.
            return execute()
        mark = self.clock.mark
        start = mark()
        result = execute()
        end = mark()
        self._latest = call, (start, end)
        return result

    def note_node(self, call: OpCall, node: Node) -> None:
        if self._latest is not None and self._latest[0] is call:
            self.forward[node], self._latest = [self._latest[1]], None

    def end_backward(self, owner: Node, start: Any) -> None:
        """Autograd goes on to add the step's gradients to earlier ones, until `note_hook`."""
        end = self.clock.mark()
        self.backward.setdefault(owner, []).append((start, end))
        self._handing_on = owner, end

    def note_hook(self) -> None:
        """Call first in each hook of the backward pass, and at its end."""
        if self._handing_on is not None:
            (owner, start), self._handing_on = self._handing_on, None
            self.backward[owner].append((start, self.clock.mark()))

    def total(self, spans: list[tuple[Any, Any]] | None) -> float | None:
        return None if spans is None else sum(self.clock.seconds(*span) for span in spans)
