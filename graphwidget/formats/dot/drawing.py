"""Decides which boxes, edges and frames a picture of a graph has."""

from collections import Counter
from collections.abc import Iterable

from graphwidget.formats.dot.document import Document, Edge, Subgraph
from graphwidget.formats.dot.looks import AuthorsLook, Look
from graphwidget.formats.dot.quoting import Identifiers
from graphwidget.model import Cluster, DotAttrs, DotStyle, Graph, Node, Value, facts

Box = Node | Value | Cluster
"""A node, a value where those are drawn, or a folded cluster."""

_LEAF_KINDS = ("input", "parameter", "constant")


def draw(graph: Graph, look: Look, *, depth: int | None, constants: bool) -> Document:
    return _Drawing(graph, look, depth, constants).document


class _Drawing:
    def __init__(self, graph: Graph, look: Look, depth: int | None, constants: bool) -> None:
        self._look = look
        self._style = facts.DOT_STYLE.of(graph) if isinstance(look, AuthorsLook) else None
        self.document = Document(Subgraph(look.identifier(graph.name), look.root()))
        if self._style:
            self.document.directed, self.document.strict = self._style.directed, self._style.strict
        self._frames: dict[Cluster | None, Subgraph] = {None: self.document.root}
        self._depths: dict[Cluster | None, int] = {None: 0}
        self._folded_into: dict[Cluster | None, Cluster] = {}
        self._kinds: dict[Cluster, Counter[str]] = {}
        self._identifiers = Identifiers()
        self._names: dict[Box, str] = {}
        self._boxes: dict[Node | Value, Box] = {}
        self._merged: set[tuple[Box, Box, Value | None]] = set()

        self._add_frames(graph.clusters.values(), depth)
        shown = [node for node in graph.nodes if constants or not self._is_constant(node)]
        self._add_boxes(shown)
        for node in shown:
            self._add_edges(node)
        if self._style:
            self._add_rank_groups(self._style)
        else:
            # Only an author's order of nodes is worth declaring each of them twice.
            nodes = self.document.nodes
            self.document.nodes = {name: nodes[name] for name in self.document.root.mentions()}

    def _is_constant(self, node: Node) -> bool:
        """Weights count as constants, as they do in ONE and in the view."""
        return node.kind in ("constant", "parameter") and node.output not in self._look.output_names

    def _add_frames(self, clusters: Iterable[Cluster], depth: int | None) -> None:
        identifiers = Identifiers()
        for cluster in clusters:
            self._depths[cluster] = self._depths[cluster.parent] + 1
            if depth is not None and self._depths[cluster] > depth:
                self._folded_into[cluster] = self._folded_into.get(cluster.parent, cluster)
                continue
            frame = Subgraph(self._look.identifier(cluster.path), self._look.cluster(cluster))
            if facts.CLUSTER_LOOK.of(cluster) is None or not frame.is_cluster:
                frame.name = f"cluster_{frame.name}"
            frame.name = identifiers.claim(frame.name)
            self._frames[cluster] = frame
            self._frames[cluster.parent].children.append(frame)

    def _add_boxes(self, nodes: list[Node]) -> None:
        for node in nodes:
            if folded := self._folded_into.get(node.cluster):
                self._kinds.setdefault(folded, Counter())[node.kind] += 1
        for node in nodes:
            if not self._look.draws_values:
                self._place(node, node.name, node.cluster)
                continue
            is_leaf = node.kind in _LEAF_KINDS and not node.inputs
            if not is_leaf:
                self._place(node, f"{node.op}({node.id})", node.cluster)
            for value in node.outputs:
                self._place(value, value.name, node.cluster if is_leaf else self._home(value))

    def _home(self, value: Value) -> Cluster | None:
        """A cluster holds its inner values; those that leave it lie outside."""
        if value in self._look.output_names:
            return None
        return self._common([value.producer, *value.readers])

    def _common(self, nodes: list[Node]) -> Cluster | None:
        common = nodes[0].cluster
        for cluster in {node.cluster for node in nodes}:
            while common is not cluster and common is not None:
                if cluster is None or self._depths[common] >= self._depths[cluster]:
                    common = common.parent
                else:
                    cluster = cluster.parent
        return common

    def _place(self, part: Node | Value, name: str, cluster: Cluster | None) -> None:
        box = self._boxes[part] = self._folded_into.get(cluster, part)
        if box in self._names:
            return
        if isinstance(box, Cluster):
            # Were it named as a node is, that node would lose its name.
            name, cluster = f"{box.path} (folded)", box.parent
            attrs = self._look.folded(box, self._kinds[box])
        else:
            attrs = self._look.node(box) if isinstance(box, Node) else self._look.value(box)
        name = self._names[box] = self._identifiers.claim(self._look.identifier(name))
        self.document.nodes[name] = attrs
        self._frames[cluster].members[name] = None

    def _add_edges(self, node: Node) -> None:
        look = self._look
        for position, value in enumerate(node.inputs):
            self._add_edge(self._source(value), node, value, look.edge(node, position))
        for body in node.bodies:
            for value in body.returned:
                dashed = {**look.plain_edge(), "style": "dashed"}
                self._add_edge(self._source(value), node, value, dashed)
        if look.draws_values and node in self._boxes:
            for value in node.outputs:
                self._add_edge(node, value, value, look.plain_edge())

    def _source(self, value: Value) -> Node | Value:
        return value if self._look.draws_values else value.producer

    def _add_edge(
        self, source: Node | Value, target: Node | Value, value: Value, attrs: DotAttrs
    ) -> None:
        tail, head = self._boxes.get(source), self._boxes.get(target)
        if tail is None or head is None:
            return
        if isinstance(head, Cluster):
            # A value enters a folded cluster once, however many nodes read it there.
            key = (tail, head, None if self._style else value)
            if tail is head or key in self._merged:
                return
            self._merged.add(key)
        for side, box in (("tail", tail), ("head", head)):
            attrs = self._fitted(attrs, side, box)
        self.document.edges.append(Edge(self._names[tail], self._names[head], attrs))

    def _fitted(self, attrs: DotAttrs, side: str, box: Box) -> DotAttrs:
        """A folded end has no ports, no positions and no frame to stop at."""
        if not isinstance(box, Cluster):
            return attrs
        gone = (f"{side}port", f"{side}label", f"l{side}")
        return {key: value for key, value in attrs.items() if key not in gone}

    def _add_rank_groups(self, style: DotStyle) -> None:
        for group in style.groups:
            if nodes := [node for node in group.nodes if node in self._names]:
                frame = self._frames[self._common(nodes)]
                members = dict.fromkeys(self._names[node] for node in nodes)
                frame.children.append(Subgraph("", {**frame.attrs, **group.dot}, members))
