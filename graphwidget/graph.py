"""The public `Graph`: the model's, with forwards to the rooms, which load on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

from graphwidget import model
from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model import Cluster, Node, Target, Value
from graphwidget.model.builder import make_graphs_as
from graphwidget.model.edits import requests_for
from graphwidget.model.held_call import call_of

if TYPE_CHECKING:
    import pydot
    from numpy.typing import NDArray

    from graphwidget.analysis.blame import Finding
    from graphwidget.analysis.blocks import PartitionKey
    from graphwidget.analysis.costs import Cost, Summary
    from graphwidget.analysis.diagnoses import Findings


def _page_writer() -> Callable[..., object]:
    from graphwidget.view.page import save_graph_page

    return save_graph_page


class Graph(model.Graph):
    """A tensor computation: nodes, the values between them, and the clusters around them."""

    INTERNAL = model.Graph.INTERNAL | {"attention_of", "axes_of", "cost_of", "labels_of"}

    def attention_of(self, node: Node) -> NDArray[Any] | None:
        from graphwidget.analysis.attention import attention_weights

        return attention_weights(node)

    def axes_of(self, value: Value) -> tuple[str | None, ...]:
        from graphwidget.analysis.axes import axes_of_graph

        return axes_of_graph(self).names(value)

    def labels_of(self, value: Value, axis: int | str, sample: int | None) -> list[str] | None:
        from graphwidget.analysis.axes import labels_of

        return labels_of(value, axis, sample)

    def name_axes(
        self,
        target: model.Target,
        *names: str | None,
        labels: Mapping[str, Iterable[object]] | None = None,
    ) -> None:
        """Name a value's axes, and so all that line up with them. None leaves one unnamed.

        `labels` maps a name to a string for each position on that axis.
        """
        from graphwidget.analysis.axes import name_axes

        name_axes(self.value_for(target), names, labels)

    def cost_of(self, part: Graph | Cluster | Node) -> Cost:
        from graphwidget.analysis.costs import costs_of_graph

        return costs_of_graph(self).of(part)

    @property
    def cost(self) -> Cost:
        """Its `flops`, `parameters`, `saved_bytes`, `seconds` and `backward_seconds`."""
        return self.cost_of(self)

    def summary(self, depth: int | None = None) -> Summary:
        """A table of modules and their costs: `depth` levels, or as many as fit on a screen."""
        from graphwidget.analysis.costs import summarize

        return summarize(self, depth)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each value: where it is, its statistics, and its op's cost."""
        from graphwidget.analysis.costs.frame import graph_frame

        return graph_frame(self)

    def find_nonfinite(self) -> Finding | None:
        """Where the first NaN or Inf that reaches an output or a leaf's gradient was born."""
        from graphwidget.analysis.blame import find_nonfinite

        return find_nonfinite(self)

    def diagnose(
        self, *, probe: bool = False, causal: bool = False, ignore: Iterable[str] = ()
    ) -> Findings:
        """What is wrong and where: a list of findings, the gravest first.

        Its `unchecked` says which rules could not be checked on this graph, and why.

        Args:
            probe: Run the traced call again, to see whether one sample's input changes another's
                result. The graph keeps what that finds.
            causal: With `probe`, also check that no token sees a later one.
            ignore: The rules to leave out.
        """
        from graphwidget.analysis.diagnoses import diagnose

        if probe:
            call_of(self)  # Raises if there is none to run again.
        return diagnose(self, self.rerun if probe else None, causal, ignore)

    def recompute(self, *targets: Target) -> None:
        """Run the traced call again, to fill in these values and their gradients.

        It raises, and changes nothing, if the second run is not the same as the first.
        """
        call = call_of(self)
        if not targets:
            raise InvalidTypeError('recompute needs a target, such as recompute("layers.3").')
        call.recompute(self, [self.value_for(target) for target in targets])

    def rerun(self, edits: Mapping[Any, Any] | None = None) -> Graph:
        """A new graph of the same call, with the same random numbers.

        `edits` maps a target to a number, an array, a `Value`, or a function from the framework's
        tensor to its replacement.
        """
        return cast(Graph, call_of(self).rerun(self, requests_for(self, edits)))

    def profile(self, repeats: int = 5) -> None:
        """Run the traced call again, `repeats` times after a warm-up, to time each op."""
        if type(repeats) is not int or repeats < 1:
            raise InvalidValueError(f"repeats must be a whole number, at least 1; got {repeats!r}.")
        call_of(self).profile(self, repeats)

    def subgraph(self, nodes: Iterable[Node | Value | int | str]) -> Graph:
        """A new graph of just these nodes. What they read from elsewhere becomes an input."""
        from graphwidget.analysis.copying import subgraph

        return cast(Graph, subgraph(self, nodes))

    def fuse(self, predicate: Callable[[Node], object]) -> Graph:
        """A new graph whose clusters are blocks of adjacent ops for which `predicate` holds."""
        from graphwidget.analysis.blocks import fuse

        return cast(Graph, fuse(self, predicate))

    def partition(self, *, by: PartitionKey = None, constants: bool = True) -> Graph:
        """A new graph whose clusters are runs of ops on one backend or, lacking that, device."""
        from graphwidget.analysis.blocks import partition

        return cast(Graph, partition(self, by, constants))

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a .gw, .html, .dot, .svg or .txt file. A failure leaves the old file whole."""
        from graphwidget.formats.saving import save

        save(self, path, options, _page_writer)

    def to_dot(
        self,
        *,
        depth: int | None = None,
        details: bool = False,
        style: str | None = None,
        constants: bool = True,
    ) -> str:
        """DOT text with `depth` levels of clusters open. `style` is "one" or "paddle"."""
        from graphwidget.formats.dot.writing import to_dot

        return to_dot(self, depth, details, style, constants)

    def to_pydot(
        self,
        *,
        depth: int | None = None,
        details: bool = False,
        style: str | None = None,
        constants: bool = True,
    ) -> pydot.Dot:
        """What `to_dot` writes, as pydot's objects."""
        from graphwidget.formats.dot.writing import to_pydot

        return to_pydot(self, depth, details, style, constants)


make_graphs_as(Graph)
