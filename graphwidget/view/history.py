"""The kept steps of a watched run."""

import itertools
import numbers
from typing import Any, NamedTuple

from graphwidget.errors import InvalidValueError
from graphwidget.view.frame import Frame
from graphwidget.view.structure_wire import Structure

DEFAULT_STEPS = 100
FEWEST_STEPS = 3
MAX_BYTES = 32 << 20


class KeptStep(NamedTuple):
    step: int
    key: str
    numbers: bytes
    structure: Structure
    names: dict[int, str]
    """Node names by id, which tie a selection made here to the latest graph."""


class History:
    """Holds summaries of evenly thinned steps, and the first step with a NaN or Inf whole."""

    def __init__(self, capacity: int = DEFAULT_STEPS) -> None:
        if type(capacity) is not int or capacity < FEWEST_STEPS:
            raise InvalidValueError(
                f"history must be a whole number of steps, at least {FEWEST_STEPS}; "
                f"got {capacity!r}."
            )
        self.capacity = capacity
        self.steps: list[KeptStep] = []
        self.first_nonfinite: Frame | None = None
        self._serials = itertools.count()
        self._sent: set[str] = set()

    def checked_step(self, step: object) -> int:
        """The number of the next step."""
        last = self.steps[-1].step if self.steps else -1
        if step is None:
            return last + 1
        if isinstance(step, bool) or not isinstance(step, numbers.Integral) or int(step) <= last:
            raise InvalidValueError(f"step must be a whole number above {last}, got {step!r}.")
        return int(step)

    def add(self, frame: Frame) -> None:
        assert frame.step is not None
        twin = next((s for s in self.steps if s.structure.key == frame.structure.key), None)
        structure = twin.structure if twin else frame.structure
        names = twin.names if twin else {node.id: node.name for node in frame.graph.nodes}
        key = f"step {next(self._serials)}"
        self.steps.append(KeptStep(frame.step, key, frame.numbers, structure, names))
        if frame.finding and self.first_nonfinite is None:
            self.first_nonfinite = frame
        while len(self.steps) > FEWEST_STEPS and (
            len(self.steps) > self.capacity or sum(map(len, self.packets().values())) > MAX_BYTES
        ):
            self._thin()

    def at(self, step: int) -> KeptStep | None:
        """The step that the page shows for `step`: the nearest kept one that is not later."""
        return next((kept for kept in reversed(self.steps) if kept.step <= step), None)

    def packets(self) -> dict[str, bytes]:
        structures = dict(kept.structure for kept in self.steps)
        return {**structures, **{kept.key: kept.numbers for kept in self.steps}}

    def whole(self) -> dict[str, Any]:
        """The `HistoryDelta` of js/src/host/widget-model.ts, for a page that has nothing yet."""
        steps = [[kept.key, kept.structure.key] for kept in self.steps]
        return {"steps": steps, "packets": self.packets()}

    def delta(self) -> dict[str, Any]:
        """The same, without the packets of earlier deltas."""
        whole = self.whole()
        new = {key: packet for key, packet in whole["packets"].items() if key not in self._sent}
        self._sent = set(whole["packets"])
        return {**whole, "packets": new}

    def _thin(self) -> None:
        """Drop the inner step that leaves the smallest gap."""
        steps = self.steps
        pinned = self.first_nonfinite.step if self.first_nonfinite else None
        inner = (i for i in range(1, len(steps) - 1) if steps[i].step != pinned)
        del steps[min(inner, key=lambda i: steps[i + 1].step - steps[i - 1].step)]
