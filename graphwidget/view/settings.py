"""The traits that Python and the page share. js/src/protocol/settings.ts is the mirror."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import anywidget
import traitlets

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Cluster, Graph, Node, Value
from graphwidget.view.colors import custom_colors

COLOR_SCALES = ("op", "device", "backend", "dtype", "value", "grad", "zeros", "bytes", "error")
DIRECTIONS = ("TB", "LR", "BT", "RL")
DEFAULT_HEIGHT = 600

_serials = itertools.count(1)


class InvalidSettingError(GraphWidgetError, traitlets.TraitError):
    """A value that a view's trait cannot take."""


def _color_to_json(color_by: object, _: object) -> object:
    return color_by if isinstance(color_by, str) else "custom"


def _color_from_json(name: object, view: ViewSettings) -> object:
    return (view._colouring or "op") if name == "custom" else name


class ViewSettings(anywidget.AnyWidget):
    """Where the user is in the graph, and how it is drawn."""

    graph = traitlets.Any(help="The graph that is shown.")
    selected = traitlets.Any(None, help="The selected node's id.").tag(sync=True)
    selected_output = traitlets.Int(0, min=0, help="Which of its outputs.").tag(sync=True)
    selected_cluster = traitlets.Any(None, help="The selected cluster's path.").tag(sync=True)
    expanded = traitlets.Any(help="Ids of the nodes that show their table.").tag(sync=True)
    open_clusters = traitlets.Any(help="Paths of the open clusters.").tag(sync=True)
    color_by = traitlets.Any("op", help="A scale's name, a mapping or a function.").tag(
        sync=True, to_json=_color_to_json, from_json=_color_from_json
    )
    direction = traitlets.Any("TB", help="TB, LR, BT or RL.").tag(sync=True)
    height = traitlets.Int(DEFAULT_HEIGHT, min=120, help="In pixels.").tag(sync=True)
    show_values = traitlets.Bool(False, help="Draw values as nodes.").tag(sync=True)
    show_constants = traitlets.Bool(True, help="Draw constants and weights.").tag(sync=True)
    step = traitlets.Int(None, allow_none=True, help="None follows the latest.").tag(sync=True)
    _opening = traitlets.Any(None).tag(sync=True)
    _focus = traitlets.Any(None).tag(sync=True)
    _custom_colors = traitlets.Any(None).tag(sync=True)

    _colouring: Any = None
    _wanted_output = 0

    def toggle(self, path: str | Cluster) -> None:
        """Fold an open cluster, or open a folded one together with those around it."""
        target = self.graph._cluster(path)
        if target.path not in self.open_clusters:
            self._reveal(target)
            return
        opening = self._opening
        with self.hold_sync():
            self.open_clusters = [other for other in self.open_clusters if other != target.path]
            self._opening = opening and _opening([*opening["folded"], target.path])

    def focus(self, target: Node | Value | Cluster | int | str) -> None:
        """Unfold to a node or a cluster, select it, and bring it into view."""
        graph: Graph = self.graph
        cluster = None
        if isinstance(target, Cluster) or (isinstance(target, str) and target in graph.clusters):
            cluster = graph._cluster(target)
        with self.hold_sync():
            if cluster is not None:
                self._reveal(cluster.parent)
                self.selected_cluster = cluster.path
            else:
                assert not isinstance(target, Cluster)
                self._reveal(graph._node(target).cluster)
                self.selected = target
            place = {"node": self.selected, "cluster": self.selected_cluster}
            self._focus = {**place, "serial": next(_serials)}

    def _reveal(self, cluster: Cluster | None) -> None:
        paths = [around.path for around in reversed(cluster._lineage())] if cluster else []
        opening = self._opening
        with self.hold_sync():
            self.open_clusters = [*self.open_clusters, *paths]
            self._opening = opening and _opening(p for p in opening["folded"] if p not in paths)

    def _choose_opening(self) -> None:
        self._opening = _opening([])

    def _keep_place(self, old: Graph) -> None:
        """After a new or edited graph, stay on the nodes and clusters of the same names."""
        graph: Graph = self.graph

        def carried(ids: Iterable[int | None]) -> list[int]:
            names = [old[i].name for i in ids if i is not None and i in old]
            return [graph[name].id for name in names if name in graph]

        opening, output = self._opening, self.selected_output
        self.selected = next(iter(carried([self.selected])), None)
        if self.selected is not None and output < len(graph[self.selected].outputs):
            self.selected_output = output
        self.expanded = carried(self.expanded)
        if self.selected_cluster not in graph.clusters:
            self.selected_cluster = None
        if not graph.clusters.keys() >= set(self.open_clusters):
            self.open_clusters = [path for path in self.open_clusters if path in graph.clusters]
            self._opening = opening
        if old is not graph:
            self._focus = None
            if old.clusters.keys().isdisjoint(graph.clusters) and not self.open_clusters:
                self._choose_opening()

    def _refresh_colors(self) -> None:
        if self._colouring is not None:
            self._custom_colors = custom_colors(self.graph, self._colouring, strict=False)

    def _from_page(self, name: str) -> bool:
        """The page may speak of an older graph, so its ids and paths are not looked up."""
        return name in self._property_lock

    @traitlets.default("expanded")
    def _none_expanded(self) -> list[int]:
        return []

    @traitlets.default("open_clusters")
    def _none_open(self) -> list[str]:
        return []

    @traitlets.validate("selected")
    def _node_id(self, proposal: Any) -> int | None:
        key = proposal["value"]
        if key is None or (self._from_page("selected") and type(key) is int):
            return key
        with _as_setting("selected"):
            node_id: int = self.graph._node(key).id
        self._wanted_output = key.index if isinstance(key, Value) else 0
        if isinstance(key, Value) and node_id == self.selected:
            self.selected_output = key.index
        return node_id

    @traitlets.validate("selected_output")
    def _output_position(self, proposal: Any) -> int:
        position: int = proposal["value"]
        if position and not self._from_page("selected_output") and self.selected in self.graph:
            node = self.graph[self.selected]
            if position >= len(node.outputs):
                raise InvalidSettingError(
                    f"selected_output: {node.name!r} has {len(node.outputs)} output(s), "
                    f"so there is none at position {position}."
                )
        return position

    @traitlets.validate("selected_cluster")
    def _cluster_path(self, proposal: Any) -> str | None:
        key = proposal["value"]
        if key is None or (self._from_page("selected_cluster") and isinstance(key, str)):
            return key
        with _as_setting("selected_cluster"):
            return str(self.graph._cluster(key).path)

    @traitlets.validate("expanded")
    def _node_ids(self, proposal: Any) -> list[int]:
        keys = _listed("expanded", proposal["value"])
        if self._from_page("expanded"):
            return [key for key in keys if type(key) is int]
        with _as_setting("expanded"):
            return list(dict.fromkeys(self.graph._node(key).id for key in keys))

    @traitlets.validate("open_clusters")
    def _cluster_paths(self, proposal: Any) -> list[str]:
        keys = _listed("open_clusters", proposal["value"])
        if self._from_page("open_clusters"):
            return [key for key in keys if isinstance(key, str)]
        with _as_setting("open_clusters"):
            paths = list(dict.fromkeys(self.graph._cluster(key).path for key in keys))
        # The user has chosen, even if the list is the same as before.
        self._opening = None
        return paths

    @traitlets.validate("color_by")
    def _color_scale(self, proposal: Any) -> Any:
        color_by = proposal["value"]
        if isinstance(color_by, Mapping) or callable(color_by):
            strict = not self._from_page("color_by")
            with _as_setting("color_by"):
                self._custom_colors = custom_colors(self.graph, color_by, strict=strict)
            self._colouring = color_by
        elif not isinstance(color_by, str) or color_by not in COLOR_SCALES:
            raise InvalidSettingError(
                f"color_by must be one of {', '.join(COLOR_SCALES)}, a mapping or a function; "
                f"got {color_by!r}."
            )
        return color_by

    @traitlets.validate("direction")
    def _direction(self, proposal: Any) -> str:
        direction = str(proposal["value"]).upper()
        if direction not in DIRECTIONS:
            raise InvalidSettingError(
                f"direction must be one of {', '.join(DIRECTIONS)}; got {proposal['value']!r}."
            )
        return direction

    @traitlets.observe("selected", "selected_cluster")
    def _select_one_thing(self, change: Any) -> None:
        if self._from_page(change["name"]):
            return
        if change["name"] == "selected":
            self.selected_output = 0 if change["new"] is None else self._wanted_output
        if change["new"] is not None:
            setattr(self, "selected_cluster" if change["name"] == "selected" else "selected", None)


def _opening(folded: Iterable[str]) -> dict[str, Any]:
    return {"folded": list(folded), "serial": next(_serials)}


def _listed(name: str, value: object) -> list[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise InvalidSettingError(f"{name} must be a list, got {value!r}.")
    return list(value)


@contextmanager
def _as_setting(name: str) -> Iterator[None]:
    try:
        yield
    except GraphWidgetError as error:
        raise InvalidSettingError(f"{name}: {error}") from None
