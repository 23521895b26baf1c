"""The costs that shapes do not tell: those noted while recording, and those of `profile`."""

from typing import NamedTuple

from graphwidget.model.annotations import Annotation
from graphwidget.model.part import Part
from graphwidget.model.parts import Node


class Times(NamedTuple):
    seconds: float | None = None
    backward_seconds: float | None = None


class Weight(NamedTuple):
    first_id: int
    """The first node of this weight. After an update, the same weight has another node."""
    is_trainable: bool


TIMES = Annotation("times", Node, Times)
"""Unset on an op that was not timed."""

WEIGHT = Annotation("weight", Node, Weight)
"""Unset where the source does not tell which weights are trained."""

SAVED = Annotation("saved", Node, tuple[tuple[int, int], ...])
"""The storages that autograd held for this op: a number that tells them apart, and their bytes."""

KNOWS_SAVED = Annotation("knows_saved", Part, bool)
"""Set if autograd was at work, so that an op without `SAVED` saved nothing."""
