"""The part of a view that depends on which step of its history is on show."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import traitlets

from graphwidget.analysis.diagnoses import Findings
from graphwidget.errors import InvalidTypeError
from graphwidget.model import Cluster, Graph, Node, Value, analyses
from graphwidget.view.colors import custom_colors
from graphwidget.view.feed import Feed
from graphwidget.view.history import KeptStep
from graphwidget.view.settings import InvalidSettingError, ViewSettings
from graphwidget.view.steps_frame import steps_frame


class SteppedView(ViewSettings):
    """Callbacks and colourings get the nodes of the step on show, with that step's numbers."""

    _feed: Feed

    @property
    def steps(self) -> tuple[int, ...]:
        """The steps that the history has kept."""
        return tuple(kept.step for kept in self._feed.history.steps)

    @property
    def first_nonfinite(self) -> Graph | None:
        """The first step of the history with a NaN or Inf, kept whole."""
        frame = self._feed.history.first_nonfinite
        return frame.graph if frame else None

    @property
    def findings(self) -> Findings:
        """What `diagnose` finds in the graph on show."""
        graph = self._shown_graph()
        kept = None if self.step is None else self._feed.history.at(self.step)
        if kept is not None and graph is not self.graph:
            return kept.findings.moved_to(graph)
        findings: Findings = analyses(graph).diagnose()
        return findings

    def to_pandas(self) -> Any:
        """A DataFrame with the statistics of each value at each kept step."""
        return steps_frame(self._feed.history, self.graph)

    def on_select(self, callback: Callable[[Node | None], Any]) -> Callable[[Node | None], Any]:
        """Call `callback` with each newly selected node, or None. Works as a decorator.

        When `step` changes, it is called again with the same node of that step.
        """
        if not callable(callback):
            raise InvalidTypeError(f"on_select needs a function, got {callback!r}.")
        told: weakref.WeakSet[Node] = weakref.WeakSet()

        def tell(change: Any) -> None:
            node = self._node(self.selected) if self.selected in self._shown_graph() else None
            if node in told or (node is None and change["name"] == "step"):
                return
            told.clear()
            told.update([] if node is None else [node])
            callback(node)

        self.observe(tell, ["selected", "step"])
        return callback

    def _shown_graph(self) -> Graph:
        return self._graph_at(self.step)

    def _graph_at(self, step: int | None) -> Graph:
        history = self._feed.history
        kept = None if step is None else history.at(step)
        graph: Graph = self.graph
        return graph if kept is None or kept is history.steps[-1] else history.graph_of(kept)

    def _is_step(self, graph: object) -> bool:
        history = self._feed.history
        return bool(history.steps) and (graph is self.graph or history.holds(graph))

    def _go_to_step_of(self, target: object) -> None:
        """To the first NaN for its nodes, and to the latest for a node that only it has."""
        self._feed.flush_steps()
        part = target.producer if isinstance(target, Value) else target
        if not isinstance(part, Node | Cluster) or part.graph is self._shown_graph():
            return
        if (frame := self._feed.history.first_nonfinite) and part.graph is frame.graph:
            self.step = frame.step
        elif part.graph is self.graph:
            shown = self._shown_graph()
            if not (part.name in shown if isinstance(part, Node) else part.path in shown.clusters):
                self.step = None

    @traitlets.validate("step")
    def _kept_step(self, proposal: Any) -> int:
        step: int = proposal["value"]
        steps = self.steps
        if self._is_checked("step", step) or (steps and steps[0] <= step <= steps[-1]):
            return step
        known = f"the steps run from {steps[0]} to {steps[-1]}" if steps else "there is no history"
        raise InvalidSettingError(f"step: there is no step {step}; {known}.")

    @traitlets.observe("step")
    def _follow_step(self, change: Any) -> None:
        """The page moves the selection itself for a step that it chose."""
        if self._feed.history.steps and not self._is_checked("step", change["new"]):
            self._feed.flush_steps()
            old, new = (self._feed.history.structure_at(change[end]) for end in ("old", "new"))
            if old is not new:
                self._assign(**self._same_selection(old, new))

    def _color_with(self, colouring: Any) -> None:
        colors = custom_colors(self.graph, colouring, strict=True)
        self._colouring = colouring
        if not self._feed.history.steps:
            self._custom_colors = colors
            return
        failures: list[Exception] = []

        def colors_of(kept: KeptStep) -> dict[str, Any]:
            graph = kept.bare_graph if isinstance(colouring, Mapping) else self._graph_at(kept.step)
            try:
                return (
                    colors if graph is self.graph else custom_colors(graph, colouring, strict=False)
                )
            except Exception as error:
                failures.append(error)
                return {}

        self._feed.recolor(colors_of)
        self._custom_colors = {}
        if failures:
            warnings.warn(
                f"color_by raised {failures[0]!r} at {len(failures)} earlier step(s), which stay "
                "uncoloured. They keep `stats` and `grad_stats`, but `data` and `grad` are None.",
                stacklevel=2,
            )

    def _colors_of(self, graph: Graph) -> dict[str, Any] | None:
        """A colouring that was written for another graph must not keep this one from showing."""
        if self._colouring is None:
            return None
        try:
            return custom_colors(graph, self._colouring, strict=False)
        except Exception as error:
            message = f"color_by raised {error!r}, so {graph.name!r} is not coloured."
            warnings.warn(message, stacklevel=2)
            return {}
