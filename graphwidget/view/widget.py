"""`GraphView`: the public widget, which keeps the page in step with a graph."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import ipywidgets
import traitlets

from graphwidget.collector import patient_collector
from graphwidget.errors import InvalidTypeError, InvalidValueError, suggestion
from graphwidget.formats.saving import PAGE_SUFFIXES
from graphwidget.kernel import in_kernel
from graphwidget.model import Graph, Value, new_graph
from graphwidget.view import compat, page, runner
from graphwidget.view.assets import STATIC, read_asset, shared_carrier
from graphwidget.view.feed import Feed, Packets
from graphwidget.view.frame import MOST_ENDS, Frame
from graphwidget.view.notebook import NotebookView
from graphwidget.view.settings import ViewSettings
from graphwidget.view.subjects import resolve
from graphwidget.view.text_summary import summary_table, summary_text
from graphwidget.view.transport import Transport
from graphwidget.view.what_if import WhatIf

# Of a larger graph, the table of modules waits for the end of the cell.
QUICK_SUMMARY_NODES = 5000
HOT_RELOAD = os.environ.get("ANYWIDGET_HMR") == "1"


class GraphView(NotebookView):
    """Shows a graph, a comparison, a file, or DOT as text or as a pydot or graphviz object."""

    # anywidget watches a path, but then holds on to every view for good.
    _esm = STATIC / "loader.js" if HOT_RELOAD else traitlets.Unicode().tag(sync=True)
    _assets = traitlets.Any().tag(sync=True, **ipywidgets.widget_serialization)
    _comm_id = traitlets.Unicode().tag(sync=True)
    _structure = traitlets.Dict().tag(sync=True)
    _numbers = traitlets.Bytes().tag(sync=True)
    _history = traitlets.Any().tag(sync=True)

    _showed_comparison = False
    # What the selection referred to when a new graph ended the history.
    _left_step: Graph | None = None

    @patient_collector()
    def __init__(self, graph: Any = None, **traits: Any) -> None:
        # `watch` brings a feed of its own.
        self._feed = traits.pop("_feed", None) or Feed()
        self._feed.connect(self._send_packets, self._redraw)
        self._transport = Transport(self._feed, self.send, self._on_show)
        self._transport.on_notice("run", lambda message: runner.run(self, self._feed, message))
        known = [name for name in self.trait_names() if not name.startswith("_")]
        for name in traits.keys() - known:
            raise InvalidTypeError(f"GraphView has no trait {name!r}.{suggestion(name, known)}")

        # First, so that the page starts its engine while the graph is encoded.
        carrier = shared_carrier()
        self.graph = graph
        self.open_clusters = self.direction = None
        # One by one and in the order of declaration, as each may depend on those before it.
        for name in [name for name in vars(ViewSettings) if name in traits]:
            setattr(self, name, traits.pop(name))
        # Here and not in the page, which would undo the user's folds at every reload.
        if self._opening is None and (failure := self.graph.error) is not None:
            self.open_clusters = self._revealing(failure.node.cluster)["open_clusters"]
        if not HOT_RELOAD:
            self._esm = read_asset("loader.js").decode()
        super().__init__(_assets=carrier, **traits)
        self._comm_id = self.model_id
        self.on_msg(self._transport.receive)
        self._join_notebook()

    def push(self, graph: Graph, step: int | None = None) -> None:
        """Add a step to the history and show it. Steps rise; left out, they count from 0."""
        if not isinstance(graph, Graph):
            raise InvalidTypeError(f"push needs a Graph, got {type(graph).__name__}.")
        frame = Frame(graph, step=self._feed.history.checked_step(step))
        healthy = self._feed.history.first_nonfinite is None
        self._feed.add_step(frame, self._colors_of(graph))
        self.graph = graph
        self._feed.publish_steps_soon()
        if healthy and frame.finding:
            self._feed.flush_steps()
            # As if the page had chosen it: a busy kernel may not know the selection to move.
            self._assign(step=frame.step)

    def save_html(self, path: str | os.PathLike[str], *, max_bytes: int = page.PAGE_BYTES) -> None:
        """Write one file that needs no kernel, with whole tensors up to `max_bytes`."""
        name = os.fsdecode(path)
        if not name.lower().endswith(PAGE_SUFFIXES):
            raise InvalidValueError(
                f"Cannot write {name!r}: save_html writes a page, so the suffix must be .html. "
                "For other formats, use view.graph.save(path)."
            )
        page.save_page(self._page(max_bytes), path)

    def snapshot(self, *, max_bytes: int = page.SNAPSHOT_BYTES) -> page.Snapshot:
        """The same page as a cell output, which survives in a saved notebook and in nbconvert."""
        return page.Snapshot(self._page(max_bytes), self.height, repr(self))

    def close(self) -> None:
        """Remove the view from the page and let go of its graph."""
        self._feed.cancel()
        own_layout = self.layout if self.comm is not None else None
        if self.comm is not None:
            self._leave_notebook()
        super().close()
        if own_layout is not None:
            own_layout.close()
        self._let_go()

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        if key is not None:
            return dict(super().get_state(key, drop_defaults))
        self._feed.flush()
        # A page that asks for everything has seen no delta.
        return {**super().get_state(None, drop_defaults), "_history": self._feed.history.whole()}

    def __repr__(self) -> str:
        return summary_text(self._frame) if self._frame else "GraphView (closed)"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        self._feed.flush_edits()
        if self.comm is None:
            return {"text/plain": repr(self)}
        bundle = super()._repr_mimebundle_(**kwargs)
        data = bundle[0] if isinstance(bundle, tuple) else bundle
        data["text/plain"] = repr(self)
        if in_kernel():
            self._display_saved_output()
            # A viewer without widgets shows the saved output, and need not show the text too.
            data["text/html"] = "<span></span>"
        return bundle

    @property
    def _frame(self) -> Frame | None:
        """None once the view is closed."""
        return self._feed.frame

    def _summary(self, *, quickly: bool = False) -> tuple[str, str] | None:
        if self._frame is None or (quickly and len(self.graph) > QUICK_SUMMARY_NODES):
            return None
        return summary_table(self._frame, self._feed.history.first_nonfinite)

    def _on_show(self) -> Iterator[Value]:
        """The values whose numbers the inspector and the expanded boxes show."""
        graph = self.graph
        for id in (self.selected, *self.expanded):
            if id in graph:
                yield from (*graph[id].outputs, *graph[id].inputs[:MOST_ENDS])
        if (cluster := graph.clusters.get(self.selected_cluster)) is not None:
            yield from (*cluster.outputs[:MOST_ENDS], *cluster.inputs[:MOST_ENDS])

    def _let_go(self) -> None:
        if self._frame is not None:
            self.graph.editor.unlisten(self._feed.redraw_soon)
            self._feed.replace(None)
            self._colouring = None
            compat.set_silently(
                self, _numbers=b"", _structure={}, _history=None, graph=new_graph(), color_by="op"
            )

    @traitlets.validate("graph")
    def _take_graph(self, proposal: Any) -> Graph:
        """Encodes here rather than in an observer, so that a failure leaves the old graph."""
        subject: object = proposal["value"]
        frame = self._frame
        if frame and frame.step is not None and subject is frame.graph:
            return frame.graph
        what_if = subject if isinstance(subject, WhatIf) else None
        graph, comparison = resolve(what_if.comparison if what_if else subject)
        shown = Frame(graph, comparison, what_if=what_if)
        self._left_step = self._feed.history.structure_at(self.step) if self.steps else None
        self._feed.replace(shown)
        if frame and graph is frame.graph:
            self._show(frame.graph)
        return graph

    @traitlets.observe("graph")
    def _follow_graph(self, change: Any) -> None:
        old = change["old"] if isinstance(change["old"], Graph) else self.graph
        old.editor.unlisten(self._feed.redraw_soon)
        if self.steps:
            # The page carries the selection over, since a busy kernel has not heard of it.
            if len(self.steps) == 1:
                with self.hold_sync():
                    self._feed.publish_steps()
                    self._keep_place(old)
            return
        self.graph.editor.listen(self._feed.redraw_soon)
        self._show(self._left_step or old)

    def _redraw(self) -> None:
        if (old := self._frame) is not None and not self.steps:
            self._feed.replace(
                Frame(self.graph, old.comparison, None, old.edition + 1, old.what_if)
            )
            self._show(self.graph)

    def _show(self, old: Graph) -> None:
        assert self._frame is not None
        compared = self._frame.comparison is not None
        newly_compared = compared and not self._showed_comparison
        self._showed_comparison = compared
        with self.hold_sync():
            self._feed.publish()
            self._custom_colors = self._colors_of(self.graph)
            self._keep_place(old, step=None)
            if newly_compared:
                self.color_by = "error"
            elif self.color_by == "error" and not compared:
                self.color_by = "op"

    def _send_packets(self, packets: Packets) -> None:
        self._structure, self._history, self._numbers = packets
        self._summary_is_stale = True

    def _page(self, max_bytes: int) -> str:
        self._feed.flush_edits()
        if self._frame is None:
            raise InvalidValueError("This view was closed.")
        return page.page_html(
            self._frame, self._feed.history, self.get_state(page.SETTINGS), max_bytes
        )
