"""The one place where a graph changes, and so the owner of what `check` asserts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, get_args

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model.annotations import GONE, carry, may_refer
from graphwidget.model.arguments import check_attribute, checked_text
from graphwidget.model.changes import Changes, Notes
from graphwidget.model.facts import TEXT_ATTRS
from graphwidget.model.making import new_node
from graphwidget.model.naming import unique_name
from graphwidget.model.part import Part, write
from graphwidget.model.parts import Cluster, Failure, Kind, Node, Owner, Source, Value
from graphwidget.tensors import Description, Tensor

PLACEHOLDER = Tensor(Description())

_FEW_READERS = 8
_NUMBERS = frozenset({"tensor", "grad_tensor"})
_WIRING = {
    Node: {"graph", "id", "inputs", "outputs"},
    Value: {"index", "producer", "readers"},
    Cluster: {"graph", "members", "nested"},
}


class Editor(Changes):
    """Holds the lookup tables, which others only read.

    `assign` and the attribute methods serve users: they check, and tell views. The others serve
    recorders and readers: they trust their arguments, and the caller tells views when it is done.
    """

    def __init__(self, graph: Owner) -> None:
        super().__init__()
        self.graph = graph
        self.by_id: dict[int, Node] = {}
        self.by_name: dict[str, Node] = {}
        self.by_path: dict[str, Cluster] = {}
        self.outputs: list[tuple[str, Value]] = []
        self.next_id = 0
        self.held_call: Any = None
        """See `HeldCall`."""
        self._referring: dict[Part, None] = {}
        self._name_repeats: dict[str, int] = {}
        self._path_repeats: dict[str, int] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "held_call": None}

    def add_node(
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
        source: Source | None = None,
    ) -> Node:
        """Add a node with one output per tensor. A given `id` must exceed all earlier ones."""
        name = unique_name(op if name is None else name, "_", 1, self.by_name, self._name_repeats)
        id = self.next_id if id is None else id
        inputs, tensors = tuple(inputs), tensors or (PLACEHOLDER,)
        node = new_node(
            self.graph, id, name, op, kind, inputs, tensors, cluster, attrs or {}, source
        )
        for value in node.inputs:
            _add_reader(value, node)
        if cluster is not None:
            cluster.members[node] = None
        self.next_id = id + 1
        self.by_id[id] = self.by_name[name] = node
        self._cache.clear()
        return node

    def remove_nodes(self, nodes: Iterable[Node]) -> None:
        """Remove nodes that no other reads, and all that refers to them. Their ids stay taken."""
        doomed = dict.fromkeys(nodes)
        if not doomed:
            return

        def follow(part: Any) -> Any:
            return GONE if getattr(part, "producer", part) in doomed else part

        with self.batch():
            for node in doomed:
                for value in node.inputs:
                    _remove_reader(value, node)
                if node.cluster is not None:
                    del node.cluster.members[node]
                del self.by_id[node.id], self.by_name[node.name]
            self.outputs = [entry for entry in self.outputs if entry[1].producer not in doomed]
            for cluster in self.by_path.values():
                left = tuple(value for value in cluster.returned if value.producer not in doomed)
                write(cluster, "returned", left)
                if cluster.owner in doomed:
                    runners = (node for node in self.by_id.values() if cluster in node.bodies)
                    cluster.owner = next(runners, None)
            graph: Any = self.graph
            if graph.error and graph.error.node in doomed:
                graph.error = None
            for part in list(self._referring):
                carry(part, part, follow)

    def connect(self, edges: Iterable[tuple[Value, Node]]) -> None:
        """Append inputs to existing nodes, which is how cycles are made."""
        added: dict[Node, list[Value]] = {}
        for value, node in edges:
            added.setdefault(node, []).append(value)
            _add_reader(value, node)
        for node, values in added.items():
            write(node, "inputs", (*node.inputs, *values))
        self._cache.clear()

    def set_inputs(self, node: Node, values: Iterable[Value]) -> None:
        """For a node that has none yet."""
        write(node, "inputs", tuple(values))
        for value in node.inputs:
            _add_reader(value, node)
        self._cache.clear()

    def set_returned(self, cluster: Cluster, values: Iterable[Value]) -> None:
        write(cluster, "returned", tuple(values))
        self._cache.clear()

    def copy_fields(self, like: Node, node: Node) -> None:
        """Those that `add_node` does not take, but for bodies, to a node with as many outputs."""
        for field in ("backend", "marked", "overwrites"):
            write(node, field, getattr(like, field))
        parts: list[tuple[Part, Part]] = [
            (like, node),
            *zip(like.outputs, node.outputs, strict=True),
        ]
        for source, target in parts:
            write(target, "annotations", source.annotations)
            if source in self._referring:
                self._referring[target] = None
        self._cache.clear()

    def reorder(self, part: Value | Cluster, nodes: Iterable[Node]) -> None:
        """Give the same readers of a value, or members of a cluster, another order."""
        if isinstance(part, Value):
            _set_readers(part, tuple(nodes))
        else:
            write(part, "members", dict.fromkeys(nodes))

    def move(self, node: Node, cluster: Cluster | None) -> None:
        if node.cluster is not None:
            del node.cluster.members[node]
        write(node, "cluster", cluster)
        if cluster is not None:
            cluster.members[node] = None
        self._cache.clear()

    @contextmanager
    def seemingly_in(self, node: Node, cluster: Cluster | None) -> Iterator[None]:
        """Show a node of an unfinished recording in the cluster that it will be in."""
        write(node, "cluster", cluster)
        try:
            yield
        finally:
            write(node, "cluster", None)

    def add_cluster(
        self, path: str, label: str, parent: Cluster | None, class_name: str | None = None
    ) -> Cluster:
        """Add a cluster. A path that is taken gets `#2`, `#3` and so on, as does its label."""
        unique = unique_name(path, "#", 2, self.by_path, self._path_repeats)
        cluster = Cluster(self.graph, unique, label + unique[len(path) :], parent, class_name)
        if parent is not None:
            parent.nested.append(cluster)
        self.by_path[unique] = cluster
        self._cache.clear()
        return cluster

    def child_cluster(self, parent: Cluster | None, label: str) -> Cluster:
        """The cluster of this label inside `parent`, added if need be."""
        path = path_under(parent, label)
        return self.by_path.get(path) or self.add_cluster(path, label, parent)

    def attach_bodies(self, node: Node, bodies: Sequence[Cluster]) -> None:
        """Let `node` run these clusters. Each one's `returned` stands for its return."""
        write(node, "bodies", tuple(bodies))
        around = node.cluster.lineage() if node.cluster and bodies else []
        for body in bodies:
            write(body, "is_body", True)
            if body.owner is None and body not in around:
                write(body, "owner", node)
        self._cache.clear()

    def add_output(self, value: Value, name: str | None = None) -> None:
        self.outputs.append((value.name if name is None else name, value))
        self._cache.clear()

    def set_outputs(self, outputs: Iterable[tuple[str, Value]]) -> None:
        self.outputs = list(outputs)
        self._cache.clear()

    def reserve_ids(self, count: int) -> None:
        """Keep ids below `count` from being given out, as those of deleted nodes are."""
        self.next_id = max(self.next_id, count)

    def update_attributes(self, node: Node, attrs: Mapping[str, Any]) -> None:
        write(node, "raw_attrs", {**node.raw_attrs, **attrs})
        self._cache.clear()

    def set_attribute(self, node: Node, name: str, value: Any) -> None:
        texts = TEXT_ATTRS.of(node) or ()
        holds_text = check_attribute(node, name, value, name in texts)
        with self.batch():
            if holds_text and name not in texts:
                TEXT_ATTRS.set(node, (*texts, name))
            node.raw_attrs[name] = value

    def delete_attribute(self, node: Node, name: str) -> None:
        with self.batch():
            del node.raw_attrs[name]
            TEXT_ATTRS.set(node, tuple(n for n in TEXT_ATTRS.of(node) or () if n != name) or None)

    def parts(self) -> list[Part]:
        nodes = self.by_id.values()
        return [*self.by_path.values(), *nodes, *(v for node in nodes for v in node.outputs)]

    def assign(self, part: Part, field: str, value: Any) -> None:
        """What `part.field = value` does."""
        if field in _NUMBERS or field[0] == "_":
            return write(part, field, value)
        if field in _WIRING.get(type(part), ()):
            raise AttributeError(f"{type(part).__name__}.{field} is read-only.")
        if (setter := self._SETTERS.get((type(part), field))) and self._is_listed(part):
            setter(self, part, value)
        elif field == "annotations":
            write(part, field, value)
            if value and may_refer(value):
                self._referring[part] = None
        elif field == "marked":
            write(part, field, bool(value))
        elif field == "notes" and not isinstance(part, Cluster):
            write(part, field, Notes(value, self))
        elif field == "error" and value is not None and not isinstance(part, Cluster):
            write(part, field, Failure(self._own(value[0], Node), str(value[1])))
        else:
            write(part, field, value)
        self.changed()

    def _is_listed(self, part: Part) -> bool:
        if isinstance(part, Cluster):
            return self.by_path.get(part.path) is part
        return part in self.graph

    def _own(self, part: Any, kind: type[Node | Cluster]) -> Any:
        if not isinstance(part, kind):
            raise InvalidTypeError(f"Expected a {kind.__name__}, got {part!r}.")
        if not self._is_listed(part):
            raise InvalidValueError(f"{part!r} is no part of graph {self.graph.name!r}.")
        return part

    def _rename(self, node: Node, name: str) -> None:
        if self.by_name.get(checked_text(name, "A node's name"), node) is not node:
            raise InvalidValueError(f"Graph {self.graph.name!r} already has a node named {name!r}.")
        for value in node.outputs:
            if value.name in (node.name, f"{node.name}:{value.index}"):
                write(value, "name", name + value.name.removeprefix(node.name))
        self.by_name[name] = self.by_name.pop(node.name)
        write(node, "name", name)

    def _set_kind(self, node: Node, kind: str) -> None:
        if kind not in get_args(Kind):
            raise InvalidValueError(f"kind must be one of {get_args(Kind)}, got {kind!r}.")
        write(node, "kind", kind)

    def _set_cluster(self, node: Node, cluster: Cluster | None) -> None:
        self.move(node, cluster and self._own(cluster, Cluster))

    def _set_bodies(self, node: Node, bodies: Iterable[Cluster]) -> None:
        before = node.bodies
        self.attach_bodies(node, [self._own(body, Cluster) for body in bodies])
        for body in before:
            if body.owner is node and body not in node.bodies:
                runners = (other for other in self.by_id.values() if body in other.bodies)
                write(body, "owner", next(runners, None))

    def _set_path(self, cluster: Cluster, path: str) -> None:
        if self.by_path.get(checked_text(path, "A cluster's path"), cluster) is not cluster:
            raise InvalidValueError(f"Graph {self.graph.name!r} already has a cluster {path!r}.")
        write(cluster, "path", path)
        self.by_path = {other.path: other for other in self.by_path.values()}

    def _set_parent(self, cluster: Cluster, parent: Cluster | None) -> None:
        if parent is not None and cluster in self._own(parent, Cluster).lineage():
            raise InvalidValueError(f"Cluster {cluster.path!r} cannot lie inside itself.")
        if cluster.parent is not None:
            cluster.parent.nested.remove(cluster)
        write(cluster, "parent", parent)
        if parent is not None:
            parent.nested.append(cluster)
        # Parents stay ahead of their children.
        ordered = (outer for other in self.by_path.values() for outer in other.lineage()[::-1])
        self.by_path = {other.path: other for other in ordered}

    _SETTERS: ClassVar[dict[tuple[type, str], Callable[..., None]]] = {
        (Node, "name"): _rename,
        (Node, "kind"): _set_kind,
        (Node, "cluster"): _set_cluster,
        (Node, "bodies"): _set_bodies,
        (Cluster, "path"): _set_path,
        (Cluster, "parent"): _set_parent,
    }


def _set_readers(value: Value, readers: tuple[Node, ...]) -> None:
    write(value, "readers", readers if len(readers) <= _FEW_READERS else dict.fromkeys(readers))


def _add_reader(value: Value, node: Node) -> None:
    readers = value.readers
    if isinstance(readers, dict):
        readers[node] = None
    elif node not in readers:
        _set_readers(value, (*readers, node))


def _remove_reader(value: Value, node: Node) -> None:
    if isinstance(value.readers, dict):
        value.readers.pop(node, None)
    else:
        write(value, "readers", tuple(reader for reader in value.readers if reader is not node))


def path_under(parent: Cluster | None, label: str) -> str:
    return label if parent is None else f"{parent.path}.{label}"
