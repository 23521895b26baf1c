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

    def total(self, spans: list[tuple[Any, Any]] | None) -> float | None:
        return None if spans is None else sum(self.clock.seconds(*span) for span in spans)
