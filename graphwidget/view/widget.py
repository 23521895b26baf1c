"""`GraphView`: keeps the page in step with a graph, and answers its requests."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ipywidgets
import traitlets

from graphwidget.collector import patient_collector
from graphwidget.errors import GraphWidgetError, InvalidTypeError, InvalidValueError, suggestion
from graphwidget.model import Graph, Node
from graphwidget.view import page, requests
from graphwidget.view.assets import STATIC, read_asset, shared_carrier
from graphwidget.view.frame import Frame
from graphwidget.view.history import History
from graphwidget.view.settings import ViewSettings
from graphwidget.view.subjects import resolve
from graphwidget.view.summary import summary_text
from graphwidget.view.throttle import Throttle

if TYPE_CHECKING:
    from graphwidget.analysis.compare import Comparison

SUMMARIZE_SECONDS = 1.0
HOT_RELOAD = os.environ.get("ANYWIDGET_HMR") == "1"


class GraphView(ViewSettings):
    """Shows a graph, a comparison, a file, or DOT as text or as a pydot or graphviz object."""

    # anywidget watches a path, but then holds on to every view for good.
    _esm = STATIC / "loader.js" if HOT_RELOAD else traitlets.Unicode().tag(sync=True)
    _assets = traitlets.Any().tag(sync=True, **ipywidgets.widget_serialization)
    _comm_id = traitlets.Unicode().tag(sync=True)
    _structure = traitlets.Dict().tag(sync=True)
    _numbers = traitlets.Bytes().tag(sync=True)
    _history = traitlets.Any().tag(sync=True)

    _frame: Frame | None = None
    _comparison: Comparison | None = None
    _showed_comparison = False

    @patient_collector()
    def __init__(self, graph: Any = None, **traits: Any) -> None:
        self._kept = History()
        self._redraws = Throttle(self._redraw)
        self._pushes = Throttle(self._publish, on_timer=True)
        known = [name for name in self.trait_names() if not name.startswith("_")]
        for name in traits.keys() - known:
            raise InvalidTypeError(f"GraphView has no trait {name!r}.{suggestion(name, known)}")

        # First, so that the page starts its engine while the graph is encoded.
        carrier = shared_carrier()
        self.graph = Graph() if graph is None else graph
        self._choose_opening()
        self.set_trait("direction", page.own_direction(self.graph))
        if traits.get("open_clusters") is None:
            traits.pop("open_clusters", None)
        # One by one and in the order of declaration, as each may depend on those before it.
        for name in [name for name in vars(ViewSettings) if name in traits]:
            setattr(self, name, traits.pop(name))
        if not HOT_RELOAD:
            self._esm = read_asset("loader.js").decode()
        super().__init__(_assets=carrier, **traits)
        self._comm_id = self.model_id
        self.on_msg(self._on_request)

    @property
    def steps(self) -> tuple[int, ...]:
        """The steps that the history has kept."""
        return tuple(kept.step for kept in self._kept.steps)

    @property
    def first_nonfinite(self) -> Graph | None:
        """The first step of the history with a NaN or Inf, kept whole."""
        frame = self._kept.first_nonfinite
        return frame.graph if frame else None

    def on_select(self, callback: Callable[[Node | None], Any]) -> Callable[[Node | None], Any]:
        """Call `callback` with each newly selected node, or None. Works as a decorator."""
        if not callable(callback):
            raise InvalidTypeError(f"on_select needs a function, got {callback!r}.")
        self.observe(lambda _: callback(self._selected_node()), "selected")
        return callback

    def push(self, graph: Graph, step: int | None = None) -> None:
        """Add a step to the history and show it. Steps rise; left out, they count from 0."""
        if not isinstance(graph, Graph):
            raise InvalidTypeError(f"push needs a Graph, got {type(graph).__name__}.")
        frame = Frame(graph, step=self._kept.checked_step(step))
        with self._pushes.lock:
            healthy = self._kept.first_nonfinite is None
            self._kept.add(frame)
            self._frame, self._comparison = frame, None
        self.graph = graph
        self._refresh_colors()
        self._pushes.request()
        if healthy and frame.finding:
            self._pushes.flush()
            self.step = frame.step

    def save_html(self, path: str | os.PathLike[str], *, max_bytes: int = page.PAGE_BYTES) -> None:
        """Write one file that needs no kernel, with whole tensors up to `max_bytes`."""
        page.save_page(self._page(max_bytes), path)

    def snapshot(self, *, max_bytes: int = page.SNAPSHOT_BYTES) -> page.Snapshot:
        """The same page as a cell output, which survives in a saved notebook and in nbconvert."""
        return page.Snapshot(self._page(max_bytes), self.height, repr(self))

    def close(self) -> None:
        """Remove the view from the page and let go of its graph."""
        self._redraws.cancel()
        self._pushes.cancel()
        own_layout = self._trait_values.get("layout") if self.comm is not None else None
        super().close()
        if own_layout is not None:
            own_layout.close()
        if self._frame is not None:
            self.graph._unlisten(self._on_edit)
            self._frame = self._comparison = self._colouring = None
            self._kept = History()
            emptied: dict[str, Any] = {"_numbers": b"", "_structure": {}, "_history": None}
            self._trait_values.update(emptied, graph=Graph(), color_by="op")

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        if key is not None:
            return dict(super().get_state(key, drop_defaults))
        self._redraws.flush()
        self._pushes.flush()
        # A page that asks for everything has seen no delta.
        return {**super().get_state(None, drop_defaults), "_history": self._kept.whole()}

    def __repr__(self) -> str:
        return summary_text(self._frame) if self._frame else "GraphView (closed)"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        self._redraws.flush()
        bundle = super()._repr_mimebundle_(**kwargs)
        (bundle[0] if isinstance(bundle, tuple) else bundle)["text/plain"] = repr(self)
        return bundle

    @traitlets.validate("graph")
    def _take_graph(self, proposal: Any) -> Graph:
        """Encodes here rather than in an observer, so that a failure leaves the old graph."""
        subject: object = proposal["value"]
        frame = self._frame
        if frame and frame.step is not None and subject is frame.graph:
            return frame.graph
        graph, comparison = resolve(subject)
        self._frame, self._comparison = Frame(graph, comparison), comparison
        self._kept = History(self._kept.capacity)
        if frame and graph is frame.graph:
            self._show(frame.graph)
        return graph

    @traitlets.observe("graph")
    def _follow_graph(self, change: Any) -> None:
        old = change["old"] if isinstance(change["old"], Graph) else self.graph
        old._unlisten(self._on_edit)
        if self._kept.steps:
            # The page carries the selection over, since a busy kernel has not heard of it.
            if len(self._kept.steps) == 1 and not len(old) and not self.open_clusters:
                self._pushes.request()
                self._choose_opening()
            return
        self.graph._listen(self._on_edit)
        self._show(old)

    def _on_edit(self) -> None:
        self._redraws.request()

    def _redraw(self) -> None:
        if self._frame is not None and not self._kept.steps:
            self._frame = Frame(self.graph, self._comparison)
            self._show(self.graph)

    def _show(self, old: Graph) -> None:
        assert self._frame is not None
        newly_compared = self._comparison is not None and not self._showed_comparison
        self._showed_comparison = self._comparison is not None
        with self.hold_sync():
            self._publish()
            self.step = None
            self._keep_place(old)
            self._refresh_colors()
            if newly_compared:
                self.color_by = "error"
            elif self.color_by == "error" and self._comparison is None:
                self.color_by = "op"

    def _publish(self) -> None:
        with self._pushes.lock:
            if self._frame is not None:
                self._structure = self._frame.structure._asdict()
                self._history = self._kept.delta()
                self._numbers = self._frame.numbers

    def _publish_whole_history(self) -> None:
        with self._pushes.lock:
            self._pushes.flush()
            self._history = {**self._kept.whole(), "resent": not self._history.get("resent")}

    def _selected_node(self) -> Node | None:
        key = self.selected
        if self.step is not None and (kept := self._kept.at(self.step)):
            key = kept.names.get(key)
        graph: Graph = self.graph
        return graph._node(key) if key in graph else None

    def _page(self, max_bytes: int) -> str:
        self._redraws.flush()
        if self._frame is None:
            raise InvalidValueError("This view was closed.")
        return page.page_html(self._frame, self._kept, self.get_state(page.SETTINGS), max_bytes)

    def _on_request(self, _: object, request: object, buffers: object) -> None:
        if not isinstance(request, dict) or self._frame is None:
            return
        kind = request.get("type")
        if kind == "summarize":
            if not self._frame.complete:
                self._frame.summarize(SUMMARIZE_SECONDS)
                self._publish()
        elif kind == "history":
            self._publish_whole_history()
        elif isinstance(request.get("id"), str):
            content, data = self._reply(request)
            self.send({**content, "id": request["id"][:64]}, data)

    def _reply(self, request: dict[str, Any]) -> requests.Reply:
        if request.get("type") == "assets":
            return {}, [read_asset("app.js.gz"), read_asset("engine.js.gz")]
        whole = filter(None, (self._frame, self._kept.first_nonfinite))
        frame = next((frame for frame in whole if frame.step == request.get("step")), None)
        try:
            return requests.answer(frame, request)
        except requests.ChangedSinceError as error:
            if frame is not None and frame is self._frame:
                frame.summarize(0)
                self._publish()
            return {"error": str(error)}, []
        except GraphWidgetError as error:
            return {"error": str(error)}, []
        except Exception as error:
            # The page waits for every request, so even a fault must be answered.
            self.log.exception("graphwidget could not answer a request")
            return {"error": f"{type(error).__name__}: {error}"}, []
