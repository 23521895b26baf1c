"""Any DOT document as a graph that keeps its author's look."""

from graphwidget.formats.dot.document import Document, Subgraph
from graphwidget.formats.dot.labels import MAX_LABEL, label_lines
from graphwidget.model import (
    Cluster,
    DotAttrs,
    DotGroup,
    DotStyle,
    EdgeLook,
    Graph,
    Position,
    facts,
    new_graph,
)
from graphwidget.progress import Progress

MAX_TITLE = 100


def graph_as_written(document: Document) -> Graph:
    graph = new_graph(document.root.name or "graph")
    homes = add_clusters(graph, document, styled=True)
    nodes = {}
    with Progress("Building the graph", "nodes and edges") as progress:
        for name, attrs in document.nodes.items():
            op = _title(name, attrs, r"\N") or name[:MAX_TITLE] or "node"
            node = graph.editor.add_node(
                "op", op, name=name, cluster=homes.get(name), attrs=dict(attrs)
            )
            facts.NODE_LOOK.set(node, attrs)
            nodes[name] = node
            progress.advance()
        graph.editor.connect((nodes[edge.tail].output, nodes[edge.head]) for edge in document.edges)
        arriving: dict[str, list[DotAttrs]] = {}
        for edge in document.edges:
            arriving.setdefault(edge.head, []).append(edge.attrs)
            progress.advance()
    for name, edges in arriving.items():
        looks = tuple(EdgeLook(Position(at), attrs) for at, attrs in enumerate(edges) if attrs)
        facts.EDGE_LOOKS.set(nodes[name], looks or None)
    attrs, groups = _graph_attrs(document.root), _rank_groups(graph, document.root)
    facts.DOT_STYLE.set(graph, DotStyle(document.directed, document.strict, attrs, tuple(groups)))
    return graph


def add_clusters(graph: Graph, document: Document, *, styled: bool) -> dict[str, Cluster]:
    """Add the document's clusters, and say where each node belongs.

    A `styled` one keeps its look and has its DOT name as its path; any other has its label.
    A node that several clusters name goes where `dot` draws it: deepest into the first.
    """
    homes: dict[str, Cluster] = {}
    # The open clusters. Each claims its nodes as it closes, after the clusters within it.
    around: list[tuple[Cluster, list[str]]] = []
    for subgraph, entering in document.root.walk():
        is_cluster = subgraph.is_cluster and subgraph is not document.root
        if entering and is_cluster:
            parent = around[-1][0] if around else None
            around.append((_add_cluster(graph, subgraph, parent, styled), []))
        if entering and around:
            around[-1][1].extend(subgraph.members)
        elif is_cluster:
            cluster, names = around.pop()
            for name in names:
                homes.setdefault(name, cluster)
    return homes


def _add_cluster(graph: Graph, subgraph: Subgraph, parent: Cluster | None, styled: bool) -> Cluster:
    name = str(subgraph.name) or "cluster"
    short_name = name[7:].lstrip("_") if name.lower().startswith("cluster") else name
    title = _title(name, subgraph.attrs, "", MAX_LABEL if styled else MAX_TITLE)
    label = title or short_name or name
    cluster = graph.editor.add_cluster(name if styled else label, label, parent)
    cluster.label = label
    facts.CLUSTER_LOOK.set(cluster, _graph_attrs(subgraph) if styled else None)
    return cluster


def _title(name: str, attrs: DotAttrs, default: str, most: int = MAX_TITLE) -> str:
    title = " ".join(label_lines(name, attrs, default))
    return title if len(title) <= most else title[: most - 1] + "…"


def _graph_attrs(subgraph: Subgraph) -> DotAttrs:
    """An empty value only cancels an inherited one, and the text has been decoded by now."""
    return {key: value for key, value in subgraph.attrs.items() if value and key != "charset"}


def _rank_groups(graph: Graph, root: Subgraph) -> list[DotGroup]:
    """As in `dot`, only the outermost of nested rank constraints counts."""
    groups = []
    pending = root.children[::-1]
    while pending:
        subgraph = pending.pop()
        rank = subgraph.attrs.get("rank")
        if not rank or subgraph.is_cluster:
            pending.extend(reversed(subgraph.children))
        elif ids := sorted({graph[name].id for name in subgraph.mentions()}):
            groups.append(DotGroup({"rank": rank}, tuple(graph[id] for id in ids)))
    return groups
