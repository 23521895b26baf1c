"""What holds for every graph, whoever built or edited it. Tests call `check` after each change."""

from collections.abc import Iterator
from typing import Any, get_args

from graphwidget.model.annotations import Position, as_json
from graphwidget.model.part import Part
from graphwidget.model.parts import Cluster, Kind, Node, Value
from graphwidget.model.shapes import shapes_agree
from graphwidget.model.store import GraphStore


def check(graph: GraphStore) -> None:
    """Raise an `AssertionError` that lists what is broken."""
    broken = [
        f"{part!r}: {rule}"
        for part in (graph, *graph.editor.parts())
        for rule, holds in _rules(graph, part)
        if not holds
    ]
    if broken:
        raise AssertionError("\n".join(broken[:20]))


def _rules(graph: GraphStore, part: Part) -> Iterator[tuple[str, bool]]:
    if isinstance(part, Node):
        yield from _node_rules(graph, part)
    elif isinstance(part, Value):
        yield from _value_rules(graph, part)
    elif isinstance(part, Cluster):
        yield from _cluster_rules(graph, part)
    else:
        yield from _graph_rules(graph)
    leaves: list[Any] = []
    as_json(dict(part.annotations or {}), leaves.append)
    inputs = part.inputs if isinstance(part, Node) else ()
    referred = [leaf for leaf in leaves if isinstance(leaf, Node | Value | Cluster)]
    positions = [leaf for leaf in leaves if isinstance(leaf, Position)]
    yield "annotations refer to this graph", all(_has(graph, other) for other in referred)
    yield "annotations refer to its inputs", all(at in range(len(inputs)) for at in positions)


def _graph_rules(graph: GraphStore) -> Iterator[tuple[str, bool]]:
    editor, ids = graph.editor, [node.id for node in graph.nodes]
    places = {cluster: place for place, cluster in enumerate(editor.by_path.values())}
    yield "ids rise", ids == sorted(set(ids)) == list(editor.by_id)
    yield "no id is given out twice", max(ids, default=-1) < editor.next_id
    yield "each node has one name", len(editor.by_name) == len(ids)
    yield "outputs are its own", all(value in graph for value in graph.outputs)
    yield "the failed op is its own", graph.error is None or graph.error.node in graph
    yield "parents come first", all(places.get(c.parent or c, 0) <= at for c, at in places.items())


def _node_rules(graph: GraphStore, node: Node) -> Iterator[tuple[str, bool]]:
    cluster = node.cluster
    yield "is found by name", graph.editor.by_name.get(node.name) is node
    yield "knows its graph", node.editor is graph.editor
    yield "has a kind", node.kind in get_args(Kind)
    yield "has an output", bool(node.outputs)
    yield "reads this graph", all(v in graph and node in v.readers for v in node.inputs)
    yield "overwrites an input", node.overwrites in (None, *range(len(node.inputs)))
    yield "is in its cluster", cluster is None or (_has(graph, cluster) and node in cluster.members)
    yield "runs bodies", all(_has(graph, body) and body.is_body for body in node.bodies)


def _value_rules(graph: GraphStore, value: Value) -> Iterator[tuple[str, bool]]:
    gradient = None if value.grad_tensor is None else value.grad_tensor.description.shape
    yield "is its producer's", value.producer.outputs[value.index] is value
    yield "is read by its readers", all(r in graph and value in r.inputs for r in value.readers)
    yield "has its gradient's shape", shapes_agree(value.shape, gradient)


def _cluster_rules(graph: GraphStore, cluster: Cluster) -> Iterator[tuple[str, bool]]:
    parent, owner = cluster.parent, cluster.owner
    yield "is found by path", _has(graph, cluster)
    yield "is in its parent", parent is None or (_has(graph, parent) and cluster in parent.nested)
    yield "holds its children", all(child.parent is cluster for child in cluster.nested)
    yield "holds its members", all(n in graph and n.cluster is cluster for n in cluster.members)
    yield "returns values of this graph", all(value in graph for value in cluster.returned)
    yield "is run by its owner", owner is None or (owner in graph and cluster in owner.bodies)


def _has(graph: GraphStore, part: Node | Value | Cluster) -> bool:
    return graph.clusters.get(part.path) is part if isinstance(part, Cluster) else part in graph
