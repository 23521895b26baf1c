"""Python's call stack."""

from collections.abc import Iterator
from types import FrameType

from graphwidget.capture.core.compat import frame_at


def stack() -> Iterator[FrameType]:
    """The frames of this thread, from the caller's outwards."""
    return outwards(caller())


def caller(levels: int = 1) -> FrameType | None:
    """The frame that many calls outside the one that asks."""
    try:
        return frame_at(levels + 1)
    except ValueError:  # The stack is not that deep.
        return None


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_of_frame(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def package_of_frame(frame: FrameType) -> str:
    return module_of_frame(frame).partition(".")[0]
