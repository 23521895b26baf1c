"""Python's call stack."""

import inspect
from collections.abc import Iterator
from types import FrameType


def stack() -> Iterator[FrameType]:
    """The frames of this thread, from the caller's outwards."""
    return outwards(caller())


def caller(levels: int = 1) -> FrameType | None:
    """The frame that many calls outside the one that asks."""
    frame = inspect.currentframe()
    for _ in range(levels + 1):
        frame = frame and frame.f_back
    return frame


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_of_frame(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def package_of_frame(frame: FrameType) -> str:
    return module_of_frame(frame).partition(".")[0]
