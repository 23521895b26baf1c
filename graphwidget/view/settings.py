"""The traits that Python and the page share. js/src/protocol/settings.ts is the mirror."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import traitlets

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Cluster, Graph, Node, Value, facts, new_graph
from graphwidget.view.similarity import same_nodes, similarity
from graphwidget.view.sync import SyncedWidget

COLOR_SCALES = (
    *("op", "device", "backend", "dtype"),
    *("value", "grad", "update", "zeros", "bytes", "error"),
    *("flops", "time", "saved"),
)
DIRECTIONS = ("TB", "LR", "BT", "RL")
DEFAULT_HEIGHT = 600

_serials = itertools.count(1)


class InvalidSettingError(GraphWidgetError, traitlets.TraitError):
    """A value that a view's trait cannot take."""


class _Validated(traitlets.Any):
    """traitlets calls no validator for None unless a trait forbids it."""

    allow_none = False


def own_direction(graph: Graph) -> str | None:
    """The direction that a DOT file's author chose."""
    style = facts.DOT_STYLE.of(graph)
    direction = style.dot.get("rankdir", "").upper() if style else ""
    return direction if direction in DIRECTIONS else None


def _color_to_json(color_by: object, _: object) -> object:
    return color_by if isinstance(color_by, str) else "custom"


class ViewSettings(SyncedWidget):
    """Where the user is in the graph, and how it is drawn."""

    graph = _Validated(help="The graph that is shown.")
    selected = traitlets.Any(None, help="The selected node's id.").tag(sync=True)
    selected_output = traitlets.Int(0, min=0, help="Which of its outputs.").tag(sync=True)
    selected_cluster = traitlets.Any(None, help="The selected cluster's path.").tag(sync=True)
    expanded = _Validated(help="Ids of the nodes that show their table.").tag(sync=True)
    open_clusters = _Validated(help="Paths of the open clusters.").tag(sync=True)
    color_by = _Validated("op", help="A scale's name, a mapping or a function.").tag(
        sync=True, to_json=_color_to_json
    )
    direction = _Validated("TB", help="TB, LR, BT or RL.").tag(sync=True)
    height = traitlets.Int(DEFAULT_HEIGHT, min=120, help="In pixels.").tag(sync=True)
    show_values = traitlets.Bool(False, help="Draw values as nodes.").tag(sync=True)
    show_constants = traitlets.Bool(True, help="Draw constants and weights.").tag(sync=True)
    show_shape_ops = traitlets.Bool(False, help="Draw reshapes as boxes.").tag(sync=True)
    step = traitlets.Int(None, allow_none=True, help="None follows the latest.").tag(sync=True)
    _opening = traitlets.Any(None).tag(sync=True)
    _focus = traitlets.Any(None).tag(sync=True)
    _custom_colors = traitlets.Any(None).tag(sync=True)

    _shared = (
        ("selected", "selected_output", "selected_cluster"),
        ("open_clusters", "_opening", "_focus"),
        *((name,) for name in ("expanded", "color_by", "direction", "step")),
        *((name,) for name in ("show_values", "show_constants", "show_shape_ops")),
    )
    _colouring: Any = None
    _wanted_output = 0

    def toggle(self, path: str | Cluster) -> None:
        """Fold a cluster that shows open; otherwise open it together with those around it."""
        target = self._cluster(path)
        if not all(around.path in self.open_clusters for around in target.lineage()):
            self._assign(**self._revealing(target))
            return
        self._assign(
            open_clusters=[other for other in self.open_clusters if other != target.path],
            _opening=self._opening and _opening([*self._opening["folded"], target.path]),
            _focus=None,
        )

    def focus(self, target: Node | Value | Cluster | int | str) -> None:
        """Unfold to a node or a cluster, select it, and bring it into view."""
        node = cluster = None
        with self.hold_sync():
            self._go_to_step_of(target)
            clusters = self._shown_graph().clusters
            if isinstance(target, Cluster) or (isinstance(target, str) and target in clusters):
                found = self._cluster(target)
                cluster, around = found.path, found.parent
            else:
                op = self._node(target)
                node, around = op.id, op.cluster
            self._assign(
                selected=node,
                selected_output=target.index if isinstance(target, Value) else 0,
                selected_cluster=cluster,
                _focus={"node": node, "cluster": cluster, "serial": next(_serials)},
                **self._revealing(around),
            )

    def _shown_graph(self) -> Graph:
        """The graph that ids and paths refer to: in a history, that of the step on show."""
        graph: Graph = self.graph
        return graph

    def _is_step(self, graph: object) -> bool:
        """Whether `graph` is a step of the history, whose names hold in the other steps too."""
        return False

    def _go_to_step_of(self, target: object) -> None:
        """Show the step that `focus` needs."""

    def _color_with(self, colouring: Any) -> None:
        """Work out the colours of a mapping or a function. Raises if it does not fit."""
        raise NotImplementedError

    def _node(self, key: Node | Value | int | str) -> Node:
        node = key.producer if isinstance(key, Value) else key
        if isinstance(node, Node) and self._is_step(node.graph):
            key = node.name
        return self._shown_graph().node_for(key)

    def _cluster(self, key: Cluster | str) -> Cluster:
        if isinstance(key, Cluster) and self._is_step(key.graph):
            key = key.path
        return self._shown_graph().cluster_for(key)

    def _revealing(self, cluster: Cluster | None) -> dict[str, Any]:
        paths = [around.path for around in reversed(cluster.lineage())] if cluster else []
        opening = self._opening
        return {
            "open_clusters": list(dict.fromkeys([*self.open_clusters, *paths])),
            "_opening": opening and _opening(p for p in opening["folded"] if p not in paths),
        }

    def _same_selection(self, old: Graph, new: Graph) -> dict[str, Any]:
        """The selection and the expanded nodes, moved to the nodes of the same names."""
        selected = next(iter(same_nodes([self.selected], old, new)), None)
        outputs = 0 if selected is None else len(new[selected].outputs)
        cluster = self.selected_cluster
        return {
            "selected": selected,
            "selected_output": self.selected_output if self.selected_output < outputs else 0,
            "selected_cluster": cluster if cluster in new.clusters else None,
            "expanded": same_nodes(self.expanded, old, new),
        }

    def _keep_place(self, old: Graph, **more: Any) -> None:
        """An edited or like graph shows the same place. Any other opens as in a new view."""
        graph: Graph = self.graph
        related, same_modules = similarity(old, graph)
        place = self._same_selection(old, graph if related else new_graph())
        place["open_clusters"] = [p for p in self.open_clusters if related and p in graph.clusters]
        if not same_modules:
            place["_opening"] = _opening([])
        if old is not graph:
            place["_focus"] = None
            direction = own_direction(graph)
            if direction != own_direction(old) or (direction and not related):
                place["direction"] = direction or "TB"
        self._assign(**place, **more)
        if not related or _has_moved(old, graph):
            # Changes that are still on their way from the page name things in the old graph.
            self._resend("selected", "expanded", *(() if same_modules else ("open_clusters",)))

    def _accept(self, changes: dict[str, Any]) -> dict[str, Any]:
        accepted = dict(changes)
        if "expanded" in changes:
            accepted["expanded"] = _distinct(int, changes["expanded"])
        if "open_clusters" in changes:
            paths = _distinct(str, changes["open_clusters"])
            # Another step of a history may have clusters that this one lacks.
            lenient = self._is_step(self.graph)
            accepted["open_clusters"] = [p for p in paths if lenient or p in self.graph.clusters]
        if changes.get("color_by") == "custom" and self._colouring is None:
            accepted["color_by"] = "op"
        return accepted

    @traitlets.default("expanded")
    def _none_expanded(self) -> list[int]:
        return []

    @traitlets.default("open_clusters")
    def _none_open(self) -> list[str]:
        return []

    @traitlets.validate("selected")
    def _node_id(self, proposal: Any) -> int | None:
        key = proposal["value"]
        if key is None or (self._is_checked("selected", key) and type(key) is int):
            return key
        with _as_setting("selected"):
            node_id = self._node(key).id
        self._wanted_output = key.index if isinstance(key, Value) else 0
        if isinstance(key, Value) and node_id == self.selected:
            self.selected_output = key.index
        return node_id

    @traitlets.validate("selected_output")
    def _output_position(self, proposal: Any) -> int:
        position: int = proposal["value"]
        if not position or self._is_checked("selected_output", position):
            return position
        if self.selected in self._shown_graph():
            node = self._node(self.selected)
            if position >= len(node.outputs):
                raise InvalidSettingError(
                    f"selected_output: {node.name!r} has {len(node.outputs)} output(s), "
                    f"so there is none at position {position}."
                )
        return position

    @traitlets.validate("selected_cluster")
    def _cluster_path(self, proposal: Any) -> str | None:
        key = proposal["value"]
        if key is None or (self._is_checked("selected_cluster", key) and isinstance(key, str)):
            return key
        with _as_setting("selected_cluster"):
            return self._cluster(key).path

    @traitlets.validate("expanded")
    def _node_ids(self, proposal: Any) -> Any:
        keys = proposal["value"]
        if self._is_checked("expanded", keys):
            return keys
        keys = _listed("expanded", keys)
        with _as_setting("expanded"):
            return list(dict.fromkeys(self._node(key).id for key in keys))

    @traitlets.validate("open_clusters")
    def _cluster_paths(self, proposal: Any) -> Any:
        keys = proposal["value"]
        if self._is_checked("open_clusters", keys):
            return keys
        listed, known = _listed("open_clusters", keys), set(self.open_clusters)
        with _as_setting("open_clusters"):
            lenient = self._is_step(self.graph)
            paths = [
                key
                if lenient and isinstance(key, str) and key in known
                else self._cluster(key).path
                for key in listed
            ]
        # The user has chosen, even if the list is the same as before.
        self._opening = _opening([]) if keys is None else None
        self._focus = None
        return list(dict.fromkeys(paths))

    @traitlets.validate("color_by")
    def _color_scale(self, proposal: Any) -> Any:
        color_by = "op" if proposal["value"] is None else proposal["value"]
        if self._is_checked("color_by", color_by) and color_by == "custom":
            return self._colouring  # The page's name for it.
        if isinstance(color_by, Mapping) or callable(color_by):
            with _as_setting("color_by"):
                self._color_with(color_by)
        elif not isinstance(color_by, str) or color_by not in COLOR_SCALES:
            raise InvalidSettingError(
                f"color_by must be one of {', '.join(COLOR_SCALES)}, a mapping or a function; "
                f"got {color_by!r}."
            )
        return color_by

    @traitlets.validate("direction")
    def _direction(self, proposal: Any) -> str:
        if proposal["value"] is None:
            return own_direction(self.graph) or "TB"
        direction = str(proposal["value"]).upper()
        if direction not in DIRECTIONS:
            raise InvalidSettingError(
                f"direction must be one of {', '.join(DIRECTIONS)}; got {proposal['value']!r}."
            )
        return direction

    @traitlets.observe("selected", "selected_cluster")
    def _select_one_thing(self, change: Any) -> None:
        if change["new"] != getattr(self, change["name"]):
            return  # An observer has already chosen something else.
        if change["name"] == "selected" and not self._is_checked("selected", change["new"]):
            self.selected_output = 0 if change["new"] is None else self._wanted_output
        if change["new"] is not None:
            setattr(self, "selected_cluster" if change["name"] == "selected" else "selected", None)


def _opening(folded: Iterable[str]) -> dict[str, Any]:
    return {"folded": list(folded), "serial": next(_serials)}


def _has_moved(old: Graph, new: Graph) -> bool:
    """Whether some id stands for another node now."""
    return old is not new and any(n.id in new and new[n.id].name != n.name for n in old.nodes)


def _distinct(kind: type, items: object) -> list[Any]:
    listed = items if isinstance(items, list) else []
    return list(dict.fromkeys(item for item in listed if type(item) is kind))


def _listed(name: str, value: object) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise InvalidSettingError(f"{name} must be a list, got {value!r}.")
    return list(value)


@contextmanager
def _as_setting(name: str) -> Iterator[None]:
    try:
        yield
    except GraphWidgetError as error:
        raise InvalidSettingError(f"{name}: {error}") from None
