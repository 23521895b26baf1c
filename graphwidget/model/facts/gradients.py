"""What a recorder saw of the backward pass and of the optimizer."""

from typing import Literal, NamedTuple

from graphwidget.model.annotations import Annotation, Position
from graphwidget.model.part import Part
from graphwidget.model.parts import Node, Source, Value


class Cause(NamedTuple):
    """A source of NaN or Inf that a recorder saw, and that no op of the graph stands for."""

    node: Node
    """The node to show for it."""
    phase: Literal["forward", "backward", "update"]
    """Something before the recording; a hook or a custom backward; an optimizer's step."""
    message: str
    source: Source | None = None
    value: Value | None = None
    """In the backward pass, the value whose gradient it spoiled."""


CAUSES = Annotation("causes", Part, tuple[Cause, ...], has_paths=True)

NONFINITE_GRADS = Annotation("nonfinite_grads", Node, tuple[Position, ...])
"""The inputs to which this op's own backward sent a NaN or Inf. Unset if that is unknown."""

UPDATE_RATIO = Annotation("update_ratio", Value, float, shown=True)
"""For a watched weight: the norm of the optimizer's step over the norm of the weight."""


class Losses(NamedTuple):
    """The scalars that a watched step called `backward` on, before any loss scale."""

    values: tuple[Value, ...]
    scaled: bool
    """Whether the gradients hold a loss scale."""


LOSSES = Annotation("losses", Part, Losses, shown=True)


def add_cause(graph: Part, cause: Cause) -> None:
    CAUSES.set(graph, (*(CAUSES.of(graph) or ()), cause))
