"""Small questions about a graph's structure that several analyses ask."""

from collections.abc import Iterable

from graphwidget.analysis.walks import pre_order
from graphwidget.errors import InvalidTypeError
from graphwidget.model import Cluster, Graph, Node, Value, graph_of

Root = Node | Value | Cluster | Graph | None

LEAF_KINDS = ("input", "parameter", "constant")


def is_leaf(node: Node) -> bool:
    return node.kind in LEAF_KINDS and not node.inputs


def enclosing_body(cluster: Cluster | None) -> Cluster | None:
    """The innermost body that is or holds `cluster`; None for the graph's own level."""
    while cluster is not None and not cluster.is_body:
        cluster = cluster.parent
    return cluster


def returned_by_bodies(node: Node) -> list[Value]:
    return [value for body in node.bodies for value in body.returned]


def captured_by(node: Node) -> list[Value]:
    """The outer values that a node's bodies read or return, with those of the bodies they run."""
    bodies = list(pre_order(node.bodies, lambda body: (b for n in body.nodes for b in n.bodies)))
    inside = dict.fromkeys(member for body in bodies for member in body.nodes)
    read = [value for member in inside for value in member.inputs]
    returned = [value for body in bodies for value in body.returned]
    return [value for value in dict.fromkeys([*read, *returned]) if value.producer not in inside]


def producers(values: Iterable[Value]) -> list[Node]:
    return [value.producer for value in values]


def root_values(roots: Iterable[Root]) -> list[Value]:
    """The values that a user means by nodes, clusters or graphs to start from."""
    values: list[Value] = []
    for root in roots:
        if isinstance(root, Value | Node):
            node = root.producer if isinstance(root, Value) else root
            graph_of(node).node_for(node)  # Raises for a deleted one.
            values.extend([root] if isinstance(root, Value) else node.outputs)
        elif isinstance(root, Cluster):
            values.extend(root.returned if root.is_body else root.outputs)
        elif isinstance(root, Graph):
            values.extend(results_of(root))
        elif root is not None:
            hint = " Unpack it with *." if isinstance(root, list | tuple) else ""
            raise InvalidTypeError(
                f"Expected a value, node, cluster or graph, got a {type(root).__name__}.{hint}"
            )
    return values


def results_of(graph: Graph) -> tuple[Value, ...]:
    """The declared outputs or, where there are none, the values of ops that nothing reads."""
    return graph.outputs or tuple(
        value
        for node in graph.nodes
        if not is_leaf(node) and enclosing_body(node.cluster) is None
        for value in node.outputs
        if not value.readers
    )


def plain_name(node: Node) -> str:
    """An op's name without the decoration of its framework: `aten.Exp_.default` is `exp`."""
    name = node.op.removeprefix("aten.").removesuffix(".default").removesuffix(".Tensor")
    return name.rpartition(".")[2].strip("_").lower()
