"""Clusters from the stack of modules and named scopes around each op."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from graphwidget.capture.containers import join_path
from graphwidget.model import Cluster, Graph


@dataclass(eq=False)
class Scope:
    """One call of a module, or one pass through a named block."""

    label: str
    class_name: str | None = None
    key: Any = field(default_factory=object)
    """Scopes with the very same key are one, as long as no op outside comes between."""
    cluster: Cluster | None = None
    """Set once an op has run inside."""


class ScopeClusters:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._open: list[Scope] = []
        self._entered: list[Scope] = []

    def cluster_for(self, scopes: Sequence[Scope]) -> Cluster | None:
        """The cluster of an op inside `scopes`, outermost first.

        Entering a scope again makes a new cluster, or folding could turn the graph into a cycle.
        """
        pairs = zip(self._open, scopes, strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0].key is pair[1].key, pairs))
        del self._open[shared:]
        parent = self._open[-1].cluster if self._open else None
        for scope in scopes[shared:]:
            path = join_path(parent.path if parent else "", scope.label)
            parent = self._graph._add_cluster(path, scope.label, parent, scope.class_name)
            scope.cluster = parent
            self._open.append(scope)
            self._entered.append(scope)
        return parent

    def release(self) -> None:
        """A scope may live on in a compiler's cache, where it must not hold the graph."""
        for scope in self._entered:
            scope.cluster = None
        self._entered.clear()
        self._open.clear()

    def finish(self) -> None:
        """Gather modules such as `layers.0` and `layers.1` in a cluster for their container."""
        self.release()
        graph = self._graph
        ranks: dict[Cluster, list[int]] = {}
        for rank, node in enumerate(node for node in graph.nodes if node.kind == "op"):
            for cluster in node.cluster._lineage() if node.cluster else ():
                ranks.setdefault(cluster, []).append(rank)
        roots = [cluster for cluster in graph._clusters.values() if cluster.parent is None]
        ordered = {}
        pending = self._gathered(roots, ranks)[::-1]
        while pending:
            cluster = pending.pop()
            ordered[cluster.path] = cluster
            cluster._children = self._gathered(cluster._children, ranks)
            pending.extend(reversed(cluster._children))
        graph._clusters = ordered

    def _gathered(self, siblings: list[Cluster], ranks: dict[Cluster, list[int]]) -> list[Cluster]:
        groups: dict[str, list[Cluster]] = {}
        for cluster in siblings:
            if cluster.class_name and "." in cluster.label:
                groups.setdefault(cluster.label.partition(".")[0], []).append(cluster)
        containers = {}
        for label, members in groups.items():
            parent = members[0].parent
            path = members[0].path.removesuffix(members[0].label) + label
            inside = [rank for member in members for rank in ranks.get(member, ())]
            interleaved = inside and max(inside) - min(inside) >= len(inside)
            if interleaved or path in self._graph._clusters:
                continue
            container = Cluster(self._graph, path, label, parent)
            container._children = members
            for member in members:
                member.parent, member.label = container, member.label.partition(".")[2]
                containers[member] = container
        return list(dict.fromkeys(containers.get(cluster, cluster) for cluster in siblings))
