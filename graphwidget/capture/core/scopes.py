"""The calls of modules and named blocks around each op, and the clusters that they become."""

import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from graphwidget.capture.core.containers import join_path
from graphwidget.model import Cluster, Graph, Node, Value


@dataclass(eq=False, slots=True)
class ScopeCall:
    """One unbroken stay in a module or block. Each is a cluster, or folding could make a cycle."""

    name: str
    """Qualified; empty for the model itself, which has no cluster."""
    class_name: str | None
    parent: "ScopeCall | None"
    first_id: int
    end_id: int | None = None
    module: Any = None
    """Where a hook reported the call, together with its `arguments`."""
    arguments: Sequence[Value] = ()
    members: list[Node] = field(default_factory=list)
    returned: list[Value] = field(default_factory=list)
    is_body: bool = False
    key: str = ""
    """The name under which it was entered, whatever it is called later."""


@dataclass(eq=False)
class Scope:
    """An entry of a framework's own stack of modules or names."""

    label: str
    class_name: str | None = None
    key: Any = field(default_factory=object)
    """Scopes with the very same key are one call, as long as no op outside comes between."""
    call: ScopeCall | None = None
    """Set once an op has run inside."""


Where = ScopeCall | Sequence[Scope] | None
"""An op's call; the scopes around it, outermost first; or None for the call that is under way."""

Container = tuple[ScopeCall, str]
"""A module that is never called itself, by the call around it and its qualified name."""


class ScopeTree:
    """Hooks report calls with `enter` and `leave`. Other recorders give each op its scopes."""

    def __init__(self, graph: Graph) -> None:
        self.outside = self.current = ScopeCall("", None, None, 0)
        self.calls: list[ScopeCall] = []
        self.class_names: dict[str, str] = {}
        """Those of containers, by qualified name."""
        self.only_model: str | None = None
        """The name of the one model that has run so far, if none was given."""
        self.cluster_calls: dict[Cluster, ScopeCall] = {}
        self.cluster_names: dict[Cluster, str] = {}
        """The qualified name of each cluster, once they are built."""
        self._graph = graph
        self._open: list[Scope] = []
        self._entered: list[Scope] = []
        self._bodies: list[tuple[Node, Sequence[ScopeCall]]] = []

    def enter(self, name: str, class_name: str | None) -> ScopeCall:
        first_id = self._graph.editor.next_id
        self.current = ScopeCall(name, class_name, self.current, first_id, key=name)
        self.calls.append(self.current)
        return self.current

    def leave(self) -> None:
        self.current.end_id = self._graph.editor.next_id
        self.current = self.current.parent or self.outside

    def resolve(self, where: Where) -> ScopeCall:
        """Call it right before the op's node is added."""
        if where is None or isinstance(where, ScopeCall):
            return where or self.current
        if not where and not self._open:
            return self.outside
        pairs = enumerate(zip(self._open, where, strict=False))
        shared = next((i for i, (a, b) in pairs if a.key is not b.key), len(where))
        while len(self._open) > shared:
            self._open.pop()
            self.leave()
        for scope in where[len(self._open) :]:
            scope.call = self.enter(join_path(self.current.name, scope.label), scope.class_name)
            self._open.append(scope)
            self._entered.append(scope)
        return self.current

    def attach_bodies(self, node: Node, bodies: Sequence[ScopeCall]) -> None:
        if bodies:
            self._bodies.append((node, bodies))

    def build_clusters(self) -> None:
        containers = self._containers()
        clusters: dict[ScopeCall | Container, Cluster | None] = {self.outside: None}
        for call in self.calls:
            parent = call.parent or self.outside
            name, cluster = parent.name, clusters[parent]
            for container in containers[call]:
                if container not in clusters:
                    class_name = self.class_names.get(container[1])
                    clusters[container] = self._add(container[1], class_name, name, cluster)
                name, cluster = container[1], clusters[container]
            if call.name:
                cluster = self._add(call.name, call.class_name, name, cluster)
                self._graph.editor.set_returned(cluster, call.returned)
                if call.is_body:
                    cluster.is_body = True
                self.cluster_calls[cluster] = call
            clusters[call] = cluster
            for node in call.members:
                self._graph.editor.move(node, cluster)
        for container, calls in _contents(containers).items():
            # A list of layers is never called. If each feeds the next, its result is the last's.
            if all(_feeds(before, after) for before, after in pairwise(calls)):
                cluster = clusters[container]
                assert cluster is not None
                self._graph.editor.set_returned(cluster, calls[-1].returned[:1])
                self.cluster_calls[cluster] = calls[-1]
        for node, bodies in self._bodies:
            self._graph.editor.attach_bodies(node, [*filter(None, map(clusters.get, bodies))])
        # A scope may live on in a compiler's cache, where it must not hold the graph.
        for scope in self._entered:
            scope.call = None
        self._open.clear()

    def place_leaves_beside_readers(self) -> None:
        """Put each weight and constant in the cluster of the first op that reads it."""
        for node in self._graph.nodes:
            if node.kind in ("parameter", "constant") and node.output.readers:
                cluster = next(iter(node.output.readers)).cluster
                # An op reads what its bodies read, so that belongs outside them.
                for around in cluster.lineage() if cluster else ():
                    cluster = around.parent if around.is_body else cluster
                self._graph.editor.move(node, cluster)

    def _add(
        self, name: str, class_name: str | None, outer_name: str, outer: Cluster | None
    ) -> Cluster:
        label, path = label_and_path(name, outer_name, outer)
        cluster = self._graph.editor.add_cluster(path, label, outer, class_name)
        self.cluster_names[cluster] = name
        return cluster

    def _containers(self) -> dict[ScopeCall, list[Container]]:
        """Those that get a cluster, such as `layers` for `layers.0` and `layers.1`."""
        around = {call: containers_of(call) for call in self.calls}
        contents = _contents(around)
        taken = {(scope.call.parent, scope.call.name) for scope in self._entered if scope.call}
        kept = {c for c, calls in contents.items() if c not in taken and self._can_fold(calls)}
        return {call: [c for c in containers if c in kept] for call, containers in around.items()}

    def _can_fold(self, calls: list[ScopeCall]) -> bool:
        """Not if an op between the calls reads from them, since that could make a cycle."""
        graph = self._graph
        starts = [call.first_id for call in calls]
        ends = [graph.editor.next_id if call.end_id is None else call.end_id for call in calls]

        def is_inside(node: Node) -> bool:
            index = bisect_right(starts, node.id) - 1
            return node.kind == "op" and index >= 0 and node.id < ends[index]

        gaps = (range(ends[before], starts[after]) for before, after in pairwise(range(len(calls))))
        between = (graph[node_id] for gap in gaps for node_id in gap if node_id in graph)
        return not any(is_inside(value.producer) for node in between for value in node.inputs)


def _contents(around: dict[ScopeCall, list[Container]]) -> dict[Container, list[ScopeCall]]:
    contents: dict[Container, list[ScopeCall]] = {}
    for call, containers in around.items():
        for container in containers:
            contents.setdefault(container, []).append(call)
    return contents


def _feeds(before: ScopeCall, after: ScopeCall) -> bool:
    if not before.returned:
        return False
    inside, result = range(after.first_id, after.end_id or sys.maxsize), before.returned[0]
    return result in after.returned or any(reader.id in inside for reader in result.readers)


def label_and_path(name: str, outer_name: str, outer: Cluster | None) -> tuple[str, str]:
    if not outer_name or not name.startswith(f"{outer_name}."):
        return name, name
    label = name[len(outer_name) + 1 :]
    return label, join_path(outer.path if outer else outer_name, label)


def containers_of(call: ScopeCall) -> list[Container]:
    parent = call.parent
    is_inside = parent is not None and (not parent.name or call.name.startswith(f"{parent.name}."))
    if parent is None or not is_inside or call.class_name is None or call.is_body:
        return []
    containers, dot = [], len(parent.name)
    while (dot := call.name.find(".", dot + 1)) != -1:
        containers.append((parent, call.name[:dot]))
    return containers
