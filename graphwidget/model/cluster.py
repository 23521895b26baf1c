"""A group of nodes that folds into one box."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from graphwidget.errors import UnknownNameError, suggestion
from graphwidget.model.pickling import shallow_copy

if TYPE_CHECKING:
    from graphwidget.model.dot_style import DotAttrs
    from graphwidget.model.node import Node
    from graphwidget.model.store import GraphStore
    from graphwidget.model.value import Value


class Cluster:
    """One call of a module, a scope, or the body of an op such as `If` or `scan`."""

    def __init__(self, graph: GraphStore, path: str, label: str, parent: Cluster | None) -> None:
        self._graph = graph
        self.path = path
        self.label = label
        self.parent = parent
        self.class_name: str | None = None
        self.backend: str | None = None
        # The first op outside this body that runs it.
        self.owner: Node | None = None
        self._is_body = False
        self._children: list[Cluster] = []
        self._members: dict[Node, None] = {}
        self._returned: list[Value] = []
        self._dot_attrs: DotAttrs | None = None

    @property
    def children(self) -> tuple[Cluster, ...]:
        return tuple(self._children)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes at any depth, in creation order."""
        found: list[Node] = []
        pending = [self]
        while pending:
            cluster = pending.pop()
            found.extend(cluster._members)
            pending.extend(cluster._children)
        return tuple(sorted(found, key=lambda node: node.id))

    @property
    def inputs(self) -> tuple[Value, ...]:
        """A body's own arguments, then the values read inside but made outside."""
        inside = dict.fromkeys(self.nodes)
        arguments = [n.output for n in self._members if self._is_body and n.kind == "input"]
        read = (v for node in inside for v in node._inputs if v.producer not in inside)
        return tuple(dict.fromkeys([*arguments, *read]))

    @property
    def outputs(self) -> tuple[Value, ...]:
        """What the module or body returned, then any other value that leaves the cluster."""
        inside = dict.fromkeys(self.nodes)
        results = set(self._graph.outputs)
        leaving = (
            value
            for node in inside
            if node.kind != "parameter"
            for value in node.outputs
            if value in results or any(reader not in inside for reader in value._consumers)
        )
        return tuple(dict.fromkeys([*self._returned, *leaving]))

    def _lineage(self) -> list[Cluster]:
        """This cluster, then its ancestors outwards."""
        lineage = [self]
        while (parent := lineage[-1].parent) is not None:
            lineage.append(parent)
        return lineage

    __copy__ = shallow_copy

    def __getstate__(self) -> dict[str, Any]:
        is_listed = self._graph._clusters.get(self.path) is self
        return {"_graph": self._graph} if is_listed else vars(self)

    def __repr__(self) -> str:
        class_name = f" ({self.class_name})" if self.class_name else ""
        return f"<Cluster {self.path!r}{class_name}: {len(self.nodes)} nodes>"


class ClustersByPath(Mapping[str, Cluster]):
    """A read-only view of a graph's clusters, which answers a typo with the nearest paths."""

    def __init__(self, graph: GraphStore) -> None:
        self._graph = graph

    def __getitem__(self, path: str) -> Cluster:
        clusters = self._graph._clusters
        if path not in clusters:
            raise UnknownNameError(
                f"Graph {self._graph.name!r} has no cluster {path!r}."
                f"{suggestion(str(path), clusters)}"
            )
        return clusters[path]

    def get(self, path: str, default: Any = None) -> Any:
        return self._graph._clusters.get(path, default)

    def copy(self) -> dict[str, Cluster]:
        return dict(self._graph._clusters)

    def __contains__(self, path: object) -> bool:
        return path in self._graph._clusters

    def __iter__(self) -> Iterator[str]:
        return iter(self._graph._clusters)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._graph._clusters)

    def __len__(self) -> int:
        return len(self._graph._clusters)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __repr__(self) -> str:
        return repr(self._graph._clusters)
