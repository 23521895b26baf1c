"""New graphs that share another's tensors, ids and names."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from graphwidget.analysis.structure import returned_by_bodies
from graphwidget.model import Cluster, Failure, Graph, Node, Position, Value, facts, new_graph
from graphwidget.model.annotations import GONE, carry
from graphwidget.model.part import Part


class GraphCopy:
    """Add clusters first, then call `fill` once."""

    def __init__(self, original: Graph) -> None:
        self.original = original
        self.graph = new_graph(original.name)
        self.graph.notes = original.notes
        self.clusters: dict[Cluster | None, Cluster | None] = {None: None}
        self.values: dict[Value, Value] = {}
        self._editor = self.graph.editor

    def copy_cluster(self, cluster: Cluster, parent: Cluster | None) -> None:
        twin = self._editor.add_cluster(cluster.path, cluster.label, parent, cluster.class_name)
        twin.backend, twin.is_body = cluster.backend, cluster.is_body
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
            if node in stand_ins:
                self._carry(node, self.graph[node.id], {})
            else:
                self._wire(node)
        for value, twin in self.values.items():
            self._carry(value, twin, {})
        self._copy_graph_fields()

    def _add_node(self, node: Node, cluster: Cluster | None, stands_in: bool) -> None:
        demoted = stands_in and node.kind in ("op", "statement")
        twin = self._editor.add_node(
            "input" if demoted else node.kind,
            "input" if demoted else node.op,
            tensors=[value.tensor for value in node.outputs],
            name=node.name,
            cluster=cluster,
            attrs=dict(node.raw_attrs),
            id=node.id,
        )
        twin.source, twin.backend, twin.marked = node.source, node.backend, node.marked
        for value, new in zip(node.outputs, twin.outputs, strict=True):
            new.name, new.grad_tensor = value.name, value.grad_tensor
            self.values[value] = new

    def _wire(self, node: Node) -> None:
        twin = self.graph[node.id]
        copied = [at for at, value in enumerate(node.inputs) if value in self.values]
        self._editor.connect((self.values[node.inputs[at]], twin) for at in copied)
        positions: dict[int | None, int] = {at: new for new, at in enumerate(copied)}
        twin.overwrites = positions.get(node.overwrites)
        if node.bodies:
            self._editor.attach_bodies(twin, [*filter(None, map(self.clusters.get, node.bodies))])
        self._carry(node, twin, positions)

    def _carry(self, part: Part, twin: Part, positions: Mapping[int | None, int]) -> None:
        def follow(other: Any) -> Any:
            if isinstance(other, Position):
                return Position(positions[other]) if other in positions else GONE
            if isinstance(other, Node):
                return self._editor.by_id.get(other.id, GONE)
            return self.values.get(other) or self.clusters.get(other) or GONE

        carry(part, twin, follow)

    def _copy_graph_fields(self) -> None:
        original, graph, values = self.original, self.graph, self.values
        self._editor.reserve_ids(original.editor.next_id)
        self._editor.set_outputs((n, values[v]) for n, v in original.editor.outputs if v in values)
        for cluster, twin in self.clusters.items():
            if cluster is not None and twin is not None:
                twin.returned = tuple(values[v] for v in cluster.returned if v in values)
                owner = self._editor.by_id.get(cluster.owner.id) if cluster.owner else None
                twin.owner = owner if owner and twin in owner.bodies else None
                self._carry(cluster, twin, {})
        if original.error is not None and original.error.node.id in graph:
            graph.error = Failure(graph[original.error.node.id], original.error.message)
        self._carry(original, graph, {})


def subgraph(graph: Graph, nodes: Iterable[Node | Value | int | str]) -> Graph:
    """Just these nodes, in their clusters. What they read from elsewhere becomes an input."""
    chosen = dict.fromkeys(graph.nodes_for(nodes))
    needed: set[Cluster] = set()
    for node in chosen:
        if node.cluster is not None and node.cluster not in needed:
            needed.update(node.cluster.lineage())
    copy = GraphCopy(graph)
    for cluster in graph.clusters.values():
        if cluster in needed:
            copy.copy_cluster(cluster, copy.clusters[cluster.parent])
    outside = {v.producer for node in chosen for v in node.inputs if v.producer not in chosen}
    copy.fill(chosen, lambda node: copy.clusters[node.cluster], outside)

    part = copy.graph
    if any(node.kind == "op" and "int" in (node.output.dtype or "") for node in outside):
        # Positions that have become inputs would pass for token ids.
        facts.VOCABULARY.set(part, None)
        facts.INPUT_TOKENS.set(part, None)
    part.editor.set_outputs(o for o in part.editor.outputs if graph[o[1].producer.id] in chosen)
    accounted = {*part.outputs, *(v for node in part.nodes for v in returned_by_bodies(node))}
    for value, twin in copy.values.items():
        leaves = not twin.readers or len(twin.readers) < len(value.readers)
        if leaves and twin not in accounted and value.producer in chosen and twin.producer.inputs:
            part.editor.add_output(twin)
    return part
