"""New graphs that share another's tensors, ids and names."""

import dataclasses
from collections.abc import Callable, Collection, Iterable

from graphwidget.analysis.structure import returned_by_bodies
from graphwidget.model import Cluster, DotGroup, Failure, Graph, Node, Value


class GraphCopy:
    """Add clusters first, then call `fill` once."""

    def __init__(self, original: Graph) -> None:
        self.original = original
        self.graph = Graph(original.name)
        self.graph.notes = list(original.notes)
        self.clusters: dict[Cluster | None, Cluster | None] = {None: None}
        self.values: dict[Value, Value] = {}

    def copy_cluster(self, cluster: Cluster, parent: Cluster | None) -> None:
        twin = self.graph._add_cluster(cluster.path, cluster.label, parent, cluster.class_name)
        twin.backend, twin._is_body = cluster.backend, cluster._is_body
        twin._dot_attrs = None if cluster._dot_attrs is None else dict(cluster._dot_attrs)
        self.clusters[cluster] = twin

    def fill(
        self,
        nodes: Iterable[Node],
        place: Callable[[Node], Cluster | None],
        stand_ins: Collection[Node] = (),
    ) -> None:
        """Copy `nodes`, and the edges among them. `stand_ins` become inputs of the copy."""
        ordered = sorted({*nodes, *stand_ins}, key=lambda node: node.id)
        for node in ordered:
            self._add_node(node, None if node in stand_ins else place(node), node in stand_ins)
        for node in ordered:
            if node not in stand_ins:
                self._wire(node)
        self._copy_graph_fields()

    def _add_node(self, node: Node, cluster: Cluster | None, stands_in: bool) -> None:
        demoted = stands_in and node.kind in ("op", "statement")
        twin = self.graph._add_node(
            "input" if demoted else node.kind,
            "input" if demoted else node.op,
            tensors=[value._tensor for value in node.outputs],
            name=node.name,
            cluster=cluster,
            attrs=dict(node._attrs),
            id=node.id,
        )
        twin.source, twin.backend, twin._marked = node.source, node.backend, node._marked
        twin._attr_types = None if node._attr_types is None else dict(node._attr_types)
        twin._dot_attrs = None if node._dot_attrs is None else dict(node._dot_attrs)
        for value, new in zip(node.outputs, twin.outputs, strict=True):
            new.name, new._grad_tensor = value.name, value._grad_tensor
            new._inferred, new._update_ratio = value._inferred, value._update_ratio
            self.values[value] = new

    def _wire(self, node: Node) -> None:
        twin = self.graph[node.id]
        positions: dict[int | None, int] = {}
        for position, value in enumerate(node._inputs):
            if value in self.values:
                positions[position] = len(twin._inputs)
                attrs = (node._edge_attrs or {}).get(position)
                self.graph._connect(self.values[value], twin, dict(attrs) if attrs else None)
        twin.overwrites = positions.get(node.overwrites)
        if node._nonfinite_grads is not None:
            twin._nonfinite_grads = tuple(
                positions[position] for position in node._nonfinite_grads if position in positions
            )
        twin.bodies = tuple(filter(None, map(self.clusters.get, node.bodies)))

    def _copy_graph_fields(self) -> None:
        original, graph = self.original, self.graph
        graph._next_id = original._next_id
        graph._outputs = [(n, self.values[v]) for n, v in original._outputs if v in self.values]
        for cluster, twin in self.clusters.items():
            if cluster is not None and twin is not None:
                twin._returned = [self.values[v] for v in cluster._returned if v in self.values]
                owner = graph._nodes.get(cluster.owner.id) if cluster.owner else None
                twin.owner = owner if owner and twin in owner.bodies else None
        if original.error is not None and original.error.node.id in graph:
            graph.error = Failure(graph[original.error.node.id], original.error.message)
        graph._causes = [
            cause._replace(
                node=graph[cause.node.id], value=cause.value and self.values[cause.value]
            )
            for cause in original._causes
            if cause.node.id in graph and (cause.value is None or cause.value in self.values)
        ]
        if (style := original._dot) is not None:
            groups = [
                DotGroup(dict(group.attrs), ids)
                for group in style.groups
                if (ids := [node_id for node_id in group.node_ids if node_id in graph])
            ]
            graph._dot = dataclasses.replace(style, attrs=dict(style.attrs), groups=groups)


def subgraph(graph: Graph, nodes: Iterable[Node | Value | int | str]) -> Graph:
    """Just these nodes, in their clusters. What they read from elsewhere becomes an input."""
    chosen = dict.fromkeys(graph._nodes_of(nodes))
    needed: set[Cluster] = set()
    for node in chosen:
        if node.cluster is not None and node.cluster not in needed:
            needed.update(node.cluster._lineage())
    copy = GraphCopy(graph)
    for cluster in graph.clusters.values():
        if cluster in needed:
            copy.copy_cluster(cluster, copy.clusters[cluster.parent])
    outside = {v.producer for node in chosen for v in node._inputs if v.producer not in chosen}
    copy.fill(chosen, lambda node: copy.clusters[node.cluster], outside)

    part = copy.graph
    part._outputs = [(n, v) for n, v in part._outputs if graph[v.producer.id] in chosen]
    accounted = {*part.outputs, *(v for node in part.nodes for v in returned_by_bodies(node))}
    for value, twin in copy.values.items():
        leaves = not twin._consumers or len(twin._consumers) < len(value._consumers)
        if leaves and twin not in accounted and value.producer in chosen and twin.producer._inputs:
            part._add_output(twin)
    return part
