"""Hands a watched loop's steps to the view: those that were recorded, and those with a fault."""

from collections.abc import Callable
from typing import Any

from graphwidget.capture.core.frames import stack
from graphwidget.capture.core.own_errors import Shield
from graphwidget.capture.frameworks.torch.evidence.updates import UpdateLog
from graphwidget.capture.frameworks.torch.training.no_steps import Sightings
from graphwidget.capture.frameworks.torch.training.samples import Sample
from graphwidget.capture.frameworks.torch.training.step_checks import Fault, StepChecks
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph

OnStep = Callable[[int, Graph], None]


class StepReports:
    """Only `flush` calls `on_step`, so that what it raises is not taken for a failure of ours."""

    def __init__(
        self, model: Any, every: int, max_bytes: int, on_step: OnStep, guards_weights: bool
    ) -> None:
        self.every = every
        self.max_bytes = max_bytes
        self.guards_weights = guards_weights
        self.checks = StepChecks(model, every, guards_weights)
        self.updates = UpdateLog()
        self.shield = Shield()
        self.sightings = Sightings()
        self.last_step = -1
        # Found by the checks, and not yet part of a graph.
        self.faults: list[Fault] = []
        self.halt: GraphWidgetError | None = None
        self._on_step = on_step
        self._last_faulty = -1
        self._ready: list[tuple[int, Graph] | GraphWidgetError] = []

    def add_sample(self, sample: Sample) -> None:
        faults, self.faults = self.faults, []
        if sample.step == self._last_faulty:
            return
        if faults or sample.has_fault():
            self._last_faulty = sample.step
        self._add(sample.step, sample.graph)
        if sample.was_updated or sample.weights_have_changed():
            sample.measure_updates()
        self.updates.annotate(sample.graph, sample.trainable, stack())
        self.checks.explain(sample.graph, faults)

    def add_unrecorded(self, *, are_current: bool) -> None:
        """`are_current` says that the model's weights and gradients are still the fault's."""
        faults, self.faults = self.faults, []
        for fault in faults:
            if fault.step != self._last_faulty:
                self._last_faulty = fault.step
                max_bytes = self.max_bytes if are_current else None
                self._add(fault.step, self.checks.unrecorded_step(fault, max_bytes))

    def add_halt(self) -> None:
        """Stop a backward pass that is being recorded. Its graph can only be finished outside."""
        fault = self.faults[0]
        self.halt = GraphWidgetError(f"Stopped at step {fault.step}. {fault.message}")
        self._ready.append(self.halt)

    def flush(self) -> None:
        ready, self._ready = self._ready, []
        for item in ready:
            if isinstance(item, GraphWidgetError):
                raise item
            self.sightings.step = True
            self._on_step(*item)

    def _add(self, step: int, graph: Graph) -> None:
        self.last_step = max(step, self.last_step + 1)
        self._ready.append((self.last_step, graph))
