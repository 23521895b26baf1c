"""Holds a graph's parts, looks them up, and tells views when they change."""

from __future__ import annotations

import numbers
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from graphwidget.errors import InvalidTypeError, InvalidValueError, UnknownNameError, suggestion
from graphwidget.model.cluster import Cluster, ClustersByPath
from graphwidget.model.dot_style import DotAttrs, DotStyle
from graphwidget.model.node import Kind, Node, Source
from graphwidget.model.pickling import fields_of, set_fields
from graphwidget.model.value import Value
from graphwidget.tensors import Description, Tensor

PLACEHOLDER = Tensor(Description())


class Failure(NamedTuple):
    """The op that raised, and what it said."""

    node: Node
    message: str


class Cause(NamedTuple):
    """A source of NaN or Inf that a recorder saw, and that no op of the graph stands for."""

    node: Node
    """The node to show for it."""
    phase: Literal["forward", "backward", "update"]
    """Something before the recording; a hook or a custom backward; an optimizer's step."""
    message: str
    source: Source | None = None
    value: Value | None = None
    """In the backward pass, the value whose gradient it spoiled."""


class GraphStore:
    """The underscored methods trust their arguments: recorders and readers build with them."""

    def __init__(self, name: str = "graph") -> None:
        self.name = str(name)
        self.error: Failure | None = None
        # Limits of the source that the view shows, such as "values per module only".
        self.notes: list[str] = []
        self._causes: list[Cause] = []
        self._nodes: dict[int, Node] = {}
        self._node_tuple: tuple[Node, ...] | None = None
        self._next_id = 0
        self._by_name: dict[str, Node] = {}
        self._name_repeats: dict[str, int] = {}
        self._clusters: dict[str, Cluster] = {}
        self._path_repeats: dict[str, int] = {}
        self._outputs: list[tuple[str, Value]] = []
        self._dot: DotStyle | None = None
        self._listeners: list[weakref.WeakMethod[Callable[[], None]]] = []
        self._open_batches = 0

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Every node, in creation order."""
        if self._node_tuple is None:
            self._node_tuple = tuple(self._nodes.values())
        return self._node_tuple

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        """Every cluster by its path, parents before their children."""
        return ClustersByPath(self)

    @property
    def inputs(self) -> tuple[Value, ...]:
        return tuple(
            node.output
            for node in self._nodes.values()
            if node.kind == "input"
            and not (node.cluster and any(c._is_body for c in node.cluster._lineage()))
        )

    @property
    def outputs(self) -> tuple[Value, ...]:
        return tuple(value for _, value in self._outputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        """Where each of `outputs` stood in the result, such as `logits` or `1.0`."""
        return tuple(name for name, _ in self._outputs)

    def __getitem__(self, key: int | str) -> Node:
        if isinstance(key, str):
            if key in self._by_name:
                return self._by_name[key]
            raise UnknownNameError(
                f"Graph {self.name!r} has no node named {key!r}.{suggestion(key, self._by_name)}"
            )
        if isinstance(key, bool) or not isinstance(key, numbers.Integral):
            raise InvalidTypeError(f"Nodes are looked up by id or name, got {key!r}.")
        if key in self._nodes:
            return self._nodes[key]
        if 0 <= key < self._next_id:
            raise UnknownNameError(f"Node {key} of graph {self.name!r} was deleted.")
        known = f"ids run from 0 to {self._next_id - 1}" if self._next_id else "it is empty"
        raise UnknownNameError(f"Graph {self.name!r} has no node with id {key}: {known}.")

    def __contains__(self, item: object) -> bool:
        if isinstance(item, Value):
            item = item.producer
        if isinstance(item, Node):
            return self._nodes.get(item.id) is item
        return isinstance(item, str | numbers.Integral) and (
            item in self._by_name or item in self._nodes
        )

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        values = (value for node in self.nodes for value in node.outputs)
        parts = [*self._clusters.values(), *self.nodes, *values]
        return {**vars(self), "_listeners": [], "_parts": [(p, fields_of(p)) for p in parts]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of earlier releases have neither causes nor a list of parts.
        vars(self).update({"_causes": [], **state})
        for part, fields in vars(self).pop("_parts", ()):
            set_fields(part, fields)

    def __repr__(self) -> str:
        failed = f", failed at {self.error.node.name!r}" if self.error else ""
        return (
            f"<Graph {self.name!r}: {len(self):,} nodes, {len(self._clusters):,} clusters, "
            f"{len(self.inputs)} in, {len(self._outputs)} out{failed}>"
        )

    def find(self, op: str | None = None, cluster: str | Cluster | None = None) -> list[Node]:
        """The nodes with this op, inside this cluster at any depth, in creation order."""
        nodes = self.nodes if cluster is None else self._cluster(cluster).nodes
        return [node for node in nodes if op is None or node.op == op]

    def _node(self, key: Node | Value | int | str) -> Node:
        """The node that a user means, checked to be a living part of this graph."""
        node = key.producer if isinstance(key, Value) else key
        if not isinstance(node, Node):
            return self[node]
        if node._graph is not self:
            raise InvalidValueError(
                f"{node.name!r} belongs to another graph ({node._graph.name!r}), "
                f"not to {self.name!r}."
            )
        if node not in self:
            raise InvalidValueError(f"Node {node.id} ({node.name!r}) was deleted.")
        return node

    def _nodes_of(self, keys: Iterable[Node | Value | int | str]) -> list[Node]:
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            raise InvalidTypeError(f"Expected a list of nodes, ids or names, got {keys!r}.")
        return [self._node(key) for key in keys]

    def _cluster(self, key: Cluster | str) -> Cluster:
        if isinstance(key, Cluster):
            if key._graph is not self:
                raise InvalidValueError(f"Cluster {key.path!r} belongs to another graph.")
            return key
        if not isinstance(key, str):
            raise InvalidTypeError(f"Expected a cluster or its path, got {key!r}.")
        return self.clusters[key]

    def _add_node(
        self,
        kind: Kind,
        op: str,
        inputs: Iterable[Value] = (),
        tensors: Sequence[Tensor] = (),
        *,
        name: str | None = None,
        cluster: Cluster | None = None,
        attrs: dict[str, Any] | None = None,
        id: int | None = None,
    ) -> Node:
        """Add a node with one output per tensor. A given `id` must exceed all earlier ones."""
        name = _unique(op if name is None else name, "_", 1, self._by_name, self._name_repeats)
        node = Node(self, self._next_id if id is None else id, name, op, kind)
        if len(tensors) > 1:
            node.outputs = tuple(Value(node, i, f"{name}:{i}", t) for i, t in enumerate(tensors))
        else:
            node.outputs = (Value(node, 0, name, tensors[0] if tensors else PLACEHOLDER),)
        for value in inputs:
            node._inputs.append(value)
            value._consumers[node] = None
        if attrs:
            node._attrs = attrs
        if cluster is not None:
            node.cluster = cluster
            cluster._members[node] = None
        self._next_id = node.id + 1
        self._nodes[node.id] = self._by_name[name] = node
        self._node_tuple = None
        return node

    def _remove_node(self, node: Node) -> None:
        for value in node._inputs:
            value._consumers.pop(node, None)
        if node.cluster is not None:
            del node.cluster._members[node]
        del self._nodes[node.id], self._by_name[node.name]
        self._node_tuple = None
        if self._causes:
            self._causes = [
                cause
                for cause in self._causes
                if node is not cause.node and cause.value not in node.outputs
            ]

    def _connect(self, value: Value, node: Node, attrs: DotAttrs | None = None) -> None:
        """Append an input to an existing node, which is how cycles are made."""
        if attrs:
            node._edge_attrs = node._edge_attrs or {}
            node._edge_attrs[len(node._inputs)] = attrs
        node._inputs.append(value)
        value._consumers[node] = None

    def _move(self, node: Node, cluster: Cluster | None) -> None:
        if node.cluster is not None:
            del node.cluster._members[node]
        node.cluster = cluster
        if cluster is not None:
            cluster._members[node] = None

    def _add_cluster(
        self, path: str, label: str, parent: Cluster | None, class_name: str | None = None
    ) -> Cluster:
        """Add a cluster. A path that is taken gets `#2`, `#3` and so on, as does its label."""
        unique = _unique(path, "#", 2, self._clusters, self._path_repeats)
        cluster = Cluster(self, unique, label + unique[len(path) :], parent)
        cluster.class_name = class_name
        if parent is not None:
            parent._children.append(cluster)
        self._clusters[unique] = cluster
        return cluster

    def _attach_bodies(self, node: Node, bodies: Sequence[Cluster]) -> None:
        """Let `node` run these clusters. Each one's `_returned` stands for its return."""
        node.bodies = tuple(bodies)
        around = node.cluster._lineage() if node.cluster and bodies else []
        for body in bodies:
            body._is_body = True
            if body.owner is None and body not in around:
                body.owner = node

    def _add_output(self, value: Value, name: str | None = None) -> None:
        self._outputs.append((value.name if name is None else name, value))

    def _listen(self, method: Callable[[], None]) -> None:
        self._listeners.append(weakref.WeakMethod(method))

    def _unlisten(self, method: Callable[[], None]) -> None:
        self._listeners = [ref for ref in self._listeners if ref() not in (None, method)]

    def _changed(self) -> None:
        if self._listeners and not self._open_batches:
            for ref in tuple(self._listeners):
                if (listener := ref()) is not None:
                    listener()

    @contextmanager
    def _batch(self) -> Iterator[None]:
        """Keep views from reading the graph until the block ends, then tell them once."""
        self._open_batches += 1
        try:
            yield
        finally:
            self._open_batches -= 1
            self._changed()


def _unique(
    wanted: str, separator: str, first: int, taken: Mapping[str, object], repeats: dict[str, int]
) -> str:
    if wanted not in taken:
        return wanted
    number = repeats.get(wanted, first)
    while f"{wanted}{separator}{number}" in taken:
        number += 1
    repeats[wanted] = number + 1
    return f"{wanted}{separator}{number}"
