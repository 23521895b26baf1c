"""Tells the view, which no recorder may import, that a graph is on its way."""

from collections.abc import Callable

listeners: list[Callable[[], None]] = []


def announce_recording() -> None:
    for listener in listeners:
        listener()
