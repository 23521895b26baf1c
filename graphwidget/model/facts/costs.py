"""The costs that shapes do not tell: those noted while recording, and those of `profile`."""

from typing import NamedTuple

from graphwidget.model.annotations import Annotation
from graphwidget.model.parts import Node


class Times(NamedTuple):
    seconds: float | None = None
    backward_seconds: float | None = None


TIMES = Annotation("times", Node, Times)
"""Unset on an op that was not timed."""
