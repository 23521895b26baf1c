"""`fuse` and `partition`: new graphs whose clusters are groups of adjacent ops."""

from collections.abc import Callable, Hashable, Mapping
from typing import Literal

from graphwidget.analysis.copying import GraphCopy
from graphwidget.analysis.grouping import acyclic_groups
from graphwidget.analysis.structure import enclosing_body, is_leaf
from graphwidget.analysis.walks import cycle_error, post_order
from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model import Cluster, Graph, Node

# A body counts as the op beside it that runs it or, if there is none, as itself.
Vertex = Node | Cluster
PartitionKey = Literal["backend", "device"] | Callable[[Node], str | None] | None


def fuse(graph: Graph, predicate: Callable[[Node], object]) -> Graph:
    if not callable(predicate):
        raise InvalidTypeError(f"fuse takes a function of a node, got {predicate!r}.")
    chosen = {node: True for node in graph.nodes if not is_leaf(node) and predicate(node)}
    groups = _groups(graph, chosen)
    return _regrouped(graph, {f"block-{n}": nodes for n, nodes in enumerate(groups)}, set())


def partition(graph: Graph, by: PartitionKey, constants: bool) -> Graph:
    backend_of = _backend_function(by)
    backends = {n: str(found) for n in graph.nodes if not is_leaf(n) and (found := backend_of(n))}
    if not backends:
        raise InvalidValueError(
            f"No op of {graph.name!r} has a {by if isinstance(by, str) else 'backend or device'}. "
            "Pass by= a function that names each op's backend."
        )
    groups = _groups(graph, backends)
    group_of = {node: nodes for nodes in groups for node in nodes}
    results = {*graph.outputs, *(v for c in graph.clusters.values() for v in c.returned)}
    hidden = set()
    for node in graph.nodes:
        if is_leaf(node) and node.kind != "input" and node.output not in results:
            homes = {id(group_of.get(reader)): reader for reader in node.output.readers}
            if not constants:
                hidden.add(node)
            elif len(homes) == 1 and (reader := homes.popitem()[1]) in group_of:
                group_of[reader].append(node)

    labelled = {f"{n} [{backends[nodes[0]]}]": nodes for n, nodes in enumerate(groups)}
    result = _regrouped(graph, labelled, hidden)
    for nodes in groups:
        for node in nodes:
            twin = result[node.id]
            assert twin.cluster is not None
            twin.backend = twin.cluster.backend = backends[nodes[0]]
    return result


def _backend_function(by: PartitionKey) -> Callable[[Node], str | None]:
    if callable(by):
        return by
    if by not in ("backend", "device", None):
        raise InvalidValueError(f"by must be 'backend', 'device' or a function, got {by!r}.")

    def backend_of(node: Node) -> str | None:
        devices = (value.device for value in (*node.outputs, *node.inputs))
        device = next(filter(None, devices), None)
        return node.backend if by == "backend" or (by is None and node.backend) else device

    return backend_of


def _groups(graph: Graph, colours: Mapping[Node, Hashable]) -> list[list[Node]]:
    """The coloured ops in groups, ordered by their first op. None spans two bodies."""
    operands: dict[Vertex, list[Vertex]] = {node: [] for node in graph.nodes}
    for node in graph.nodes:
        for value in node.inputs:
            _add_edge(operands, _standing_for(value.producer), _standing_for(node))
    for body in graph.clusters.values():
        for value in body.returned if body.is_body else ():
            _add_edge(operands, _standing_for(value.producer), _standing_for(_body_vertex(body)))

    def refuse(cycle: list[Vertex]) -> None:
        names = [vertex.name if isinstance(vertex, Node) else vertex.path for vertex in cycle]
        raise cycle_error(names, "Only a graph without cycles can be grouped.")

    order = list(post_order(operands, lambda vertex: operands.get(vertex, ()), refuse))
    numbers = {vertex: number for number, vertex in enumerate(order)}
    leaders = acyclic_groups(
        [[numbers[operand] for operand in operands.get(vertex, ())] for vertex in order],
        [colours.get(vertex) if isinstance(vertex, Node) else None for vertex in order],
    )
    groups: dict[int, list[Node]] = {}
    for node in graph.nodes:
        if node in colours:
            groups.setdefault(leaders[numbers[node]], []).append(node)
    return list(groups.values())


def _body_vertex(body: Cluster) -> Vertex:
    owner = body.owner
    is_beside = owner is not None and enclosing_body(owner.cluster) is enclosing_body(body.parent)
    return owner if owner is not None and is_beside else body


def _standing_for(vertex: Vertex) -> dict[Cluster | None, Vertex]:
    """For each scope around a vertex, from the inside out, the vertex there that holds it."""
    scope = enclosing_body(vertex.cluster if isinstance(vertex, Node) else vertex.parent)
    found = {scope: vertex}
    while scope is not None:
        vertex, scope = _body_vertex(scope), enclosing_body(scope.parent)
        found[scope] = vertex
    return found


def _add_edge(
    operands: dict[Vertex, list[Vertex]],
    tails: dict[Cluster | None, Vertex],
    heads: dict[Cluster | None, Vertex],
) -> None:
    scope = next(scope for scope in heads if scope in tails)
    if tails[scope] is not heads[scope]:
        operands.setdefault(heads[scope], []).append(tails[scope])


def _regrouped(graph: Graph, groups: dict[str, list[Node]], hidden: set[Node]) -> Graph:
    """A copy with these groups for its clusters. Of the old clusters only the bodies stay."""
    copy = GraphCopy(graph)
    by_scope: dict[Cluster | None, list[str]] = {}
    for label, nodes in groups.items():
        by_scope.setdefault(enclosing_body(nodes[0].cluster), []).append(label)
    homes: dict[Vertex, Cluster] = {}

    def place(vertex: Vertex) -> Cluster | None:
        around = vertex.cluster if isinstance(vertex, Node) else vertex.parent
        return homes.get(vertex) or copy.clusters[enclosing_body(around)]

    for scope in (None, *(cluster for cluster in graph.clusters.values() if cluster.is_body)):
        if scope is not None:
            copy.copy_cluster(scope, place(_body_vertex(scope)))
        for label in by_scope.get(scope, ()):
            block = copy.graph.editor.add_cluster(label, label, copy.clusters[scope])
            homes.update(dict.fromkeys(groups[label], block))
    copy.fill((node for node in graph.nodes if node not in hidden), place)
    return copy.graph
