"""The kept steps of a watched run."""

import itertools
import numbers
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from graphwidget.analysis.diagnoses import Findings
from graphwidget.errors import InvalidValueError
from graphwidget.model import Graph
from graphwidget.view.frame import Frame
from graphwidget.view.past_steps import with_summaries, without_numbers
from graphwidget.view.wire.packet import pack
from graphwidget.view.wire.structure import Structure

DEFAULT_STEPS = 100
FEWEST_STEPS = 3
MAX_BYTES = 32 << 20


class KeptStep(NamedTuple):
    step: int
    key: str
    numbers: bytes
    structure: Structure
    bare_graph: Graph
    """Without numbers, and shared by all steps of this structure."""
    is_nonfinite: bool
    findings: Findings
    """With the nodes of `bare_graph`."""
    colors: tuple[str, bytes] | None = None
    """The key and the packet of the user's own colouring."""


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
        self._restored: tuple[str, Graph] | None = None
        self._graphs: weakref.WeakSet[Graph] = weakref.WeakSet()

    def checked_step(self, step: object) -> int:
        """The number of the next step."""
        last = self.steps[-1].step if self.steps else -1
        if step is None:
            return last + 1
        if isinstance(step, bool) or not isinstance(step, numbers.Integral) or int(step) <= last:
            raise InvalidValueError(f"step must be a whole number above {last}, got {step!r}.")
        return int(step)

    def add(self, frame: Frame, colors: dict[str, Any] | None = None) -> None:
        assert frame.step is not None and frame.findings is not None
        twin = next((s for s in self.steps if s.structure.key == frame.structure.key), None)
        structure = twin.structure if twin else frame.structure
        bare_graph = twin.bare_graph if twin else without_numbers(frame.graph)
        key = f"step {next(self._serials)}"
        findings = frame.findings.moved_to(bare_graph)
        kept = KeptStep(
            frame.step, key, frame.numbers, structure, bare_graph, bool(frame.finding), findings
        )
        self.steps.append(self._colored(kept, colors))
        self._graphs.add(frame.graph)
        if frame.finding and self.first_nonfinite is None:
            self.first_nonfinite = frame
        while len(self.steps) > FEWEST_STEPS and (
            len(self.steps) > self.capacity or sum(map(len, self.packets().values())) > MAX_BYTES
        ):
            self._thin()

    def at(self, step: int) -> KeptStep | None:
        """The step that the page shows for `step`: the nearest kept one that is not later."""
        return next((kept for kept in reversed(self.steps) if kept.step <= step), None)

    def graph_of(self, kept: KeptStep) -> Graph:
        """The step whole if it is the first with a NaN or Inf; otherwise its summaries."""
        if self.first_nonfinite and self.first_nonfinite.step == kept.step:
            return self.first_nonfinite.graph
        if self._restored is None or self._restored[0] != kept.key:
            self._restored = kept.key, with_summaries(kept.bare_graph, kept.numbers)
            self._graphs.add(self._restored[1])
        return self._restored[1]

    def structure_at(self, step: int | None) -> Graph:
        """The bare graph that the page shows for `step`."""
        return ((None if step is None else self.at(step)) or self.steps[-1]).bare_graph

    def holds(self, graph: object) -> bool:
        """Whether `graph` is, or was, one of the steps."""
        return graph in self._graphs

    def recolor(self, colors_of: Callable[[KeptStep], dict[str, Any]]) -> None:
        self.steps = [self._colored(kept, colors_of(kept)) for kept in self.steps]

    def packets(self) -> dict[str, bytes]:
        structures = dict(kept.structure for kept in self.steps)
        colors = dict(kept.colors for kept in self.steps if kept.colors)
        return {**structures, **colors, **{kept.key: kept.numbers for kept in self.steps}}

    def whole(self) -> dict[str, Any]:
        """The `HistoryDelta` of js/src/host/widget-model.ts, for a page that has nothing yet."""
        steps = [[kept.key, kept.structure.key, *(kept.colors or ())[:1]] for kept in self.steps]
        return {"steps": steps, "packets": self.packets()}

    def delta(self) -> dict[str, Any]:
        """The same, without the packets of earlier deltas."""
        whole = self.whole()
        new = {key: packet for key, packet in whole["packets"].items() if key not in self._sent}
        self._sent = set(whole["packets"])
        return {**whole, "packets": new}

    def _colored(self, kept: KeptStep, colors: dict[str, Any] | None) -> KeptStep:
        """js/src/host/frames.ts finds the packet by the start of its key."""
        if colors is None:
            return kept
        return kept._replace(colors=(f"{kept.key}/colors {next(self._serials)}", pack(colors)))

    def _thin(self) -> None:
        """Drop the inner step that leaves the smallest gap, but not one where NaNs begin."""
        steps = self.steps
        onsets = [b.step for a, b in itertools.pairwise(steps) if b.is_nonfinite > a.is_nonfinite]
        pinned = set(onsets[: (len(steps) - 2) // 4])
        if self.first_nonfinite and self.first_nonfinite.step is not None:
            pinned.add(self.first_nonfinite.step)
        inner = (i for i in range(1, len(steps) - 1) if steps[i].step not in pinned)
        del steps[min(inner, key=lambda i: steps[i + 1].step - steps[i - 1].step)]
