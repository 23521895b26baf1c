"""Reverse mode, one op at a time, with each op differentiated by its own framework."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphwidget.capture.core.session import Session
from graphwidget.model import Node, Position, Value, facts


@dataclass(eq=False, slots=True)
class Slot:
    """A value together with its array."""

    value: Value | None
    """None for a literal, which shows as an attribute of the op that reads it."""
    array: Any
    active: bool = False
    """Whether it is floating and follows differentiably from an input or a weight."""
    grad: Any = None
    incomplete: bool = False
    """Part of its gradient could not be computed, so none may be shown."""


Pullback = Callable[[list[Any]], Sequence[Any]]
"""From the outputs' gradients to the inputs'. None stands for one that is zero by structure."""

UNKNOWN: Any = object()
"""What a pullback returns for a gradient that it cannot compute."""


class Step(NamedTuple):
    node: Node | None
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]
    pullback: Pullback


class Tape:
    def __init__(self, session: Session, add: Callable[[Any, Any], Any]) -> None:
        self.steps: list[Step] = []
        self._session = session
        self._add = add

    def inner(self) -> "Tape":
        """An empty tape for the ops of a body."""
        return Tape(self._session, self._add)

    def accumulate(self, slot: Slot, grad: Any) -> None:
        if grad is UNKNOWN:
            slot.incomplete = True
        elif grad is not None and slot.active:
            slot.grad = grad if slot.grad is None else self._add(slot.grad, grad)

    def unwind(self, is_finite: Callable[[Any], bool]) -> None:
        """Carry the gradients accumulated so far back through every step, freeing each."""
        while self.steps:
            node, inputs, outputs, pullback = self.steps.pop()
            if any(slot.incomplete for slot in outputs):
                for slot in inputs:
                    slot.incomplete = True
            elif any(slot.grad is not None for slot in outputs):
                grads = pullback([slot.grad for slot in outputs])
                sent = [(s, g) for s, g in zip(inputs, grads, strict=True) if s.value is not None]
                for slot, grad in sent:
                    self.accumulate(slot, grad)
                if node is not None:
                    spoiled = (
                        Position(position)
                        for position, (_, grad) in enumerate(sent)
                        if grad is not None and grad is not UNKNOWN and not is_finite(grad)
                    )
                    facts.NONFINITE_GRADS.set(node, tuple(spoiled))
            for slot in outputs:
                self.store(slot)

    def store(self, slot: Slot) -> None:
        """Hand a finished gradient over to the graph."""
        if slot.value is not None and slot.grad is not None and not slot.incomplete:
            self._session.set_gradient(slot.value, self._session.hold(slot.grad))
        slot.grad = None
