"""What a recorder saw that ops and numbers do not tell, and that `diagnose` needs.

A `position` is a moment of the run: the id that the next node would get.
"""

from typing import Literal, NamedTuple

from graphwidget.model.annotations import Annotation
from graphwidget.model.part import Part
from graphwidget.model.parts import Node, Source, Value

CutReason = Literal["op", "no_grad", "inference_mode", "function", "checkpoint"]


class Cut(NamedTuple):
    """An operand requires a gradient, and the result does not lead back to it."""

    reason: CutReason
    """The op itself, or what it ran inside. A custom function may supply the gradient later."""
    block: int
    """Equal for the ops of one stretch without gradients."""


class Export(NamedTuple):
    """A value left its framework, as Python numbers or a NumPy array."""

    position: int
    source: Source | None = None


class Write(NamedTuple):
    """A write to a weight or a buffer that made no node."""

    position: int
    optimizer: str | None = None
    source: Source | None = None


class Update(NamedTuple):
    """What an optimizer that holds a weight did with it."""

    optimizer: str
    gradient: Literal["used", "stale", "none", "unseen"]
    """
    stale: it still held what the update before had used. none: there was none at the step.
    unseen: the optimizer took no step after the weight had run.
    """
    lost: float | None = None
    """Of sampled elements, weighted by their gradient's size, the share that did not change."""


class Step(NamedTuple):
    """An optimizer's step."""

    optimizer: str
    weights: int
    with_gradient: int
    is_repeat: bool
    """Whether its weights were followed from an earlier update."""
    learning_rate: float | None = None
    is_builtin: bool = True
    source: Source | None = None


class BackwardPass(NamedTuple):
    loss: Value
    position: int


FROZEN = Annotation("frozen", Node, bool, shown=True)
"""Set on a weight that asked for no gradient."""

IN_EVAL = Annotation("in_eval", Node, bool)
"""Set on a weight that a module in eval mode read."""

FIRST_VERSION = Annotation("first_version", Node, Node)
"""A weight that is read after an update is a new node. This is its first."""

MODE = Annotation("mode", Node, str)
"""Why it is odd that an op ran in training mode: `eval`, `unregistered` or `no_grad`."""

CUT = Annotation("cut", Node, Cut)
WRITE = Annotation("write", Node, Write, has_paths=True)
UPDATE = Annotation("update", Node, Update)
EXPORT = Annotation("export", Value, Export, has_paths=True)

CARRIED_AS = Annotation("carried_as", Value, str)
"""The user's name for a tensor whose history is older than the latest backward pass."""

PASSES = Annotation("passes", Part, tuple[BackwardPass, ...], shown=True)
STEPS = Annotation("steps", Part, tuple[Step, ...], has_paths=True)

UNREAD_WEIGHTS = Annotation("unread_weights", Part, tuple[str, ...])
"""Trainable weights that have no node, since no op read them."""

KNOWS_MODES = Annotation("knows_modes", Part, bool, shown=True)
"""Set if the recorder notes `MODE`, and `FROZEN` even without a backward pass."""

FAILED_IN = Annotation("failed_in", Part, Node)
"""The op whose backward raised."""


def add_pass(graph: Part, loss: Value) -> None:
    PASSES.set(graph, (*(PASSES.of(graph) or ()), BackwardPass(loss, graph.editor.next_id)))
