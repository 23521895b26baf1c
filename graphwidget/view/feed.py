"""What a page is sent: the latest frame and the history, no faster than the kernel can afford."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from graphwidget.view.frame import Frame
from graphwidget.view.history import DEFAULT_STEPS, History, KeptStep
from graphwidget.view.throttle import Throttle


class Packets(NamedTuple):
    structure: dict[str, Any]
    history: dict[str, Any]
    numbers: bytes


class Feed:
    """A timer's thread sends steps too, so the frame and the history change under a lock."""

    def __init__(self, capacity: int = DEFAULT_STEPS) -> None:
        self.frame: Frame | None = None
        self.history = History(capacity)
        self._send: Callable[[Packets], None] = lambda packets: None
        self._redraws = Throttle(lambda: None)
        self._pushes = Throttle(self.publish, on_timer=True)
        self._resends = 0

    def connect(self, send: Callable[[Packets], None], redraw: Callable[[], None]) -> None:
        """`redraw` is to encode the graph anew after an edit."""
        self._send, self._redraws = send, Throttle(redraw)

    def replace(self, frame: Frame | None) -> None:
        """Take a frame that is no step, which ends the history."""
        with self._pushes.lock:
            self.frame, self.history = frame, History(self.history.capacity)

    def add_step(self, frame: Frame, colors: dict[str, Any] | None) -> None:
        with self._pushes.lock:
            self.history.add(frame, colors)
            self.frame = frame

    def recolor(self, colors_of: Callable[[KeptStep], dict[str, Any]]) -> None:
        with self._pushes.lock:
            self.history.recolor(colors_of)
            self.publish_steps()

    def whole_frame(self, step: object) -> Frame | None:
        """The frame of `step`, if its tensors are still there."""
        whole = filter(None, (self.frame, self.history.first_nonfinite))
        return next((frame for frame in whole if frame.step == step), None)

    def publish(self, *, whole_history: bool = False) -> None:
        with self._pushes.lock:
            if self.frame is None:
                return
            history = self.history.delta()
            if whole_history:
                # Only a change is sent, and the same history may be asked for twice.
                self._resends += 1
                history = {**self.history.whole(), "resent": self._resends}
            self._send(Packets(self.frame.structure._asdict(), history, self.frame.numbers))

    def publish_steps(self) -> None:
        self.publish_steps_soon()
        self.flush_steps()

    def publish_steps_soon(self) -> None:
        self._pushes.request()

    def redraw_soon(self) -> None:
        self._redraws.request()

    def flush_steps(self) -> None:
        self._pushes.flush()

    def flush_edits(self) -> None:
        self._redraws.flush()

    def flush(self) -> None:
        """Send whatever was put off."""
        self.flush_edits()
        self.flush_steps()

    def cancel(self) -> None:
        self._redraws.cancel()
        self._pushes.cancel()
