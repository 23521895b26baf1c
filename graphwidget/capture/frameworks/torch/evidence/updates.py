"""Evidence about optimizers: who holds a weight, and what an update made of its gradient."""

import math
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch

from graphwidget.capture.core.sources import SourceFinder
from graphwidget.capture.frameworks.torch.evidence.rounding import RoundingSample
from graphwidget.capture.frameworks.torch.optimizer_search import find_optimizer, weights_of
from graphwidget.model import Graph, Node
from graphwidget.model.facts import UPDATE_RATIO
from graphwidget.model.facts import evidence as facts
from graphwidget.tensors.torch.arrays import local_part
from graphwidget.tensors.torch.compat import unobserved, version_of

_SAMPLED_WEIGHTS = 32


@dataclass(eq=False)
class _ObservedStep:
    """Weights are told by their ids."""

    noted: facts.Step
    position: float
    held: set[int]
    with_gradient: set[int]
    stale: set[int]
    samples: dict[int, RoundingSample] = field(default_factory=dict)

    def update_of(self, key: int) -> facts.Update:
        if key not in self.with_gradient:
            return facts.Update(self.noted.optimizer, "none")
        lost = self.samples[key].unchanged_share() if key in self.samples else None
        return facts.Update(self.noted.optimizer, "stale" if key in self.stale else "used", lost)


class _UsedGradient:
    """A `.grad` that an update has read, and that nothing has cleared since."""

    __slots__ = ("grad", "version", "was_added_to", "weight")

    def __init__(self, weight: torch.Tensor) -> None:
        assert weight.grad is not None
        self.weight = weight
        self.grad = weakref.ref(weight.grad)
        self.version = version_of(weight.grad)
        self.was_added_to = False

    def is_untouched(self) -> bool:
        grad = self.weight.grad
        return grad is not None and grad is self.grad() and version_of(grad) == self.version


class UpdateLog:
    """Follows the updates of one recording, or those around the samples of a watched loop."""

    def __init__(self) -> None:
        self._sources = SourceFinder("torch", "accelerate")
        self._steps: list[_ObservedStep] = []
        self._running: _ObservedStep | None = None
        self._used: dict[int, _UsedGradient] = {}
        self._updated: set[int] = set()
        # By weight, the name of an optimizer that has not stepped; None if the search found none.
        self._idle_holders: dict[int, str | None] = {}

    def start_graph(self) -> None:
        self._steps = []

    def before_backward(self) -> None:
        with unobserved():
            # Zeroing through `.data` leaves the version as it was, so only the numbers tell.
            self._used = {
                key: used
                for key, used in self._used.items()
                if used.is_untouched() and (used.was_added_to or _has_nonzero(used.weight.grad))
            }
        for used in self._used.values():
            used.was_added_to = True

    def after_backward(self) -> None:
        with unobserved():
            for used in self._used.values():
                if (grad := used.weight.grad) is not None:
                    used.version = version_of(grad)

    def before_step(self, optimizer: torch.optim.Optimizer, position: float = math.inf) -> None:
        """Call when the gradients are final, which is after the closure of a step that has one."""
        if self._running in self._steps[-1:]:  # L-BFGS calls its closure again.
            self._steps.pop()
        with unobserved():
            weights = weights_of(optimizer)
            ready = {id(weight) for weight in weights if weight.grad is not None}
            stale = {key for key in ready if key in self._used and self._used[key].was_added_to}
            described = self._describe(optimizer, len(weights), ready)
            step = _ObservedStep(described, position, set(map(id, weights)), ready, stale)
            step.samples = {id(weight): RoundingSample(weight) for weight in _to_sample(optimizer)}
        self._running = step
        self._steps.append(step)

    def after_step(self, optimizer: torch.optim.Optimizer) -> None:
        step, self._running = self._running, None
        with unobserved():
            for weight in weights_of(optimizer):
                if weight.grad is not None:
                    self._used[id(weight)] = _UsedGradient(weight)
                    self._updated.add(id(weight))
                if step is not None and (sample := step.samples.get(id(weight))) is not None:
                    sample.take_result(weight)

    def forget_gradients(self) -> None:
        """For an update that is not followed."""
        self._used, self._updated = {}, set()

    def annotate(
        self, graph: Graph, weights: Mapping[Node, Any], stack: Iterable[FrameType]
    ) -> None:
        """A weight's node gets the first update after it."""
        steps, self._steps = self._steps, []
        if not steps or not weights:
            return
        facts.STEPS.set(graph, tuple(dict.fromkeys(step.noted for step in steps)))
        holders: dict[int, list[_ObservedStep]] = {}
        for step in steps:
            for key in step.held:
                holders.setdefault(key, []).append(step)
        unheld = {}
        for node, weight in weights.items():
            holding = holders.get(key := id(weight), [])
            if later := [step for step in holding if step.position > node.id]:
                used = next((step for step in later if key in step.with_gradient), later[0])
                facts.UPDATE.set(node, used.update_of(key))
            elif holding:
                facts.UPDATE.set(node, facts.Update(holding[0].noted.optimizer, "unseen"))
            elif UPDATE_RATIO.of(node.output) or facts.WRITE.of(node):
                # A later sample may be shown before that code has had its turn.
                self._idle_holders[key] = "the loop's own code"
                unheld[node] = key
            elif node.output.grad_tensor is not None:
                unheld[node] = key
        self._find_holders(set(unheld.values()), stack)
        for node, key in unheld.items():
            if (name := self._idle_holders[key]) is not None:
                facts.UPDATE.set(node, facts.Update(name, "unseen"))

    def _find_holders(self, keys: set[int], stack: Iterable[FrameType]) -> None:
        """A second optimizer, such as a discriminator's, may take its step outside the graph."""
        wanted = keys - self._idle_holders.keys()
        frames = list(stack) if wanted else []
        self._idle_holders.update(dict.fromkeys(wanted))
        while wanted and (
            found := find_optimizer(frames, lambda o: not wanted.isdisjoint(map(id, weights_of(o))))
        ):
            held = wanted.intersection(map(id, weights_of(found)))
            self._idle_holders.update(dict.fromkeys(held, type(found).__name__))
            wanted.difference_update(held)

    def _describe(
        self, optimizer: torch.optim.Optimizer, weights: int, ready: set[int]
    ) -> facts.Step:
        rates = [rate for rate in map(_rate, optimizer.param_groups) if rate is not None]
        return facts.Step(
            type(optimizer).__name__,
            weights,
            len(ready),
            not self._updated.isdisjoint(ready),
            max(rates, default=None),
            type(optimizer).__module__.startswith("torch.optim"),
            self._sources.here(),
        )


def _to_sample(optimizer: torch.optim.Optimizer) -> list[Any]:
    """None while a loss scaler may call the step off, or a schedule holds the rate down."""
    if getattr(optimizer, "found_inf", None) is not None:
        return []
    narrow = [
        weight
        for group in optimizer.param_groups
        if (rate := _rate(group)) is None or 2 * rate > (_rate(group, "initial_lr") or 0)
        for weight in group["params"]
        if RoundingSample.fits(weight)
    ]
    # An odd stride, so that weights and biases both get their turn.
    return narrow[:: len(narrow) // _SAMPLED_WEIGHTS | 1]


def _rate(group: Mapping[str, Any], name: str = "lr") -> float | None:
    """Reading a rate that is a tensor could wait for a device."""
    rate = group.get(name)
    return float(rate) if isinstance(rate, int | float) else None


def _has_nonzero(grad: Any) -> bool:
    local = local_part(grad)
    elements = local.coalesce().values() if local.is_sparse else local
    return not local.is_meta and bool(elements.any())
