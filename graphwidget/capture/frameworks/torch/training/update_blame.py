"""Blames an optimizer's step for the NaN or Inf that it wrote into a weight."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from graphwidget.capture.frameworks.torch.state import RecordingState
from graphwidget.capture.frameworks.torch.training.finite_checks import FiniteChecks
from graphwidget.model import Cause, Node, add_cause
from graphwidget.tensors.torch.compat import unobserved

_MOST_NAMED = 3


class Writer(NamedTuple):
    """What a message needs to know of an optimizer."""

    name: str
    eps: float | None

    @classmethod
    def of(cls, optimizer: torch.optim.Optimizer) -> "Writer":
        values = [group.get("eps") for group in optimizer.param_groups]
        numbers = [value for value in values if isinstance(value, float)]
        return cls(type(optimizer).__name__, min(numbers, default=None))

    def blamed_for(self, names: Sequence[str], weight: torch.Tensor, when: str = "") -> str:
        """`weight` is the one with the first name."""
        message = (
            f"The optimizer's step ({self.name}) wrote NaN or Inf into {listed(names)}{when}, "
            "from finite weights and gradients."
        )
        if weight.dtype is not torch.float16:
            return f"{message} Look at its learning rate and its state."
        if self.eps is not None and self.eps <= 2.0**-25:
            message += f" Its eps={self.eps:g} is 0 in float16, so it can divide by zero."
        return f"{message} Keep the weights in float32 under autocast, or use bfloat16."


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")


class RecordedUpdates:
    """Checks the steps inside a recording. The device is asked once, at the end."""

    def __init__(self, state: RecordingState) -> None:
        self._state = state
        # A step's operands are labelled None, and its results with its optimizer.
        self._checks: FiniteChecks[Writer | None] = FiniteChecks()
        self._step = 0
        self._written: dict[int, Any] = {}
        self._weights: dict[int, Any] = {}
        # By step and weight, the node that the weight ran as.
        self._nodes: dict[tuple[int, int], Node] = {}

    def before_writing(self, weights: list[Any]) -> None:
        self._checks.add(None, self._step, ((id(w), w) for w in weights))
        self._checks.add(None, self._step, ((id(w), w.grad) for w in weights))
        for weight in weights:
            self._written[id(weight)] = self._weights[id(weight)] = weight
            if (binding := self._state.bindings.find(weight)) is not None:
                self._nodes[self._step, id(weight)] = binding.value.producer

    def after_step(self, optimizer: torch.optim.Optimizer) -> None:
        self._checks.add(Writer.of(optimizer), self._step, self._written.items())
        self._written.clear()
        self._step += 1

    def finish(self) -> None:
        try:
            found = self._checks.read(wait=True)
        except RuntimeError:  # The device has failed, and the recording says so.
            return
        before = found.pop(None, {})
        for writer, steps in found.items():
            own = {key: step for key, step in steps.items() if before.get(key, step + 1) > step}
            if writer is not None and own:
                first = min(own.values())
                self._blame(writer, [(step, key) for key, step in own.items() if step == first])

    def _blame(self, writer: Writer, writes: list[tuple[int, int]]) -> None:
        weights = [self._weights[key] for _, key in writes]
        with unobserved():
            nodes = [
                self._nodes.get(write) or self._state.bindings.value_of(weight).producer
                for write, weight in zip(writes, weights, strict=True)
            ]
            names = [
                self._state.modules.qualified_name(weight) or node.name
                for weight, node in zip(weights, nodes, strict=True)
            ]
            for index, node in enumerate(nodes):
                message = writer.blamed_for([*names[index:], *names[:index]], weights[index])
                add_cause(self._state.graph, Cause(node, "update", message))
