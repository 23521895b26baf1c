"""The user's own colouring, worked out per node."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from graphwidget.errors import InvalidTypeError
from graphwidget.model import Graph, Node, Value
from graphwidget.view.wire.packet import wire_float

Colouring = Mapping[Any, Any] | Callable[[Node], Any]


def custom_colors(graph: Graph, colouring: Colouring, *, strict: bool) -> dict[str, float | str]:
    """Numbers or category names by node id. A key that names nothing raises if `strict`."""
    if isinstance(colouring, Mapping):
        chosen = _from_mapping(graph, colouring, strict)
    else:
        chosen = {node: colouring(node) for node in graph.nodes}
    colors = {str(node.id): _plain(choice, node) for node, choice in chosen.items()}
    return {node_id: color for node_id, color in colors.items() if color is not None}


def _from_mapping(graph: Graph, mapping: Mapping[Any, Any], strict: bool) -> dict[Node, Any]:
    """A node's own entry wins over its cluster's, and an inner cluster's over an outer one's."""
    by_cluster, by_node = [], {}
    for key, choice in mapping.items():
        path = getattr(key, "path", key)
        if path in graph.clusters and key not in graph:
            by_cluster.append((graph.clusters[path], choice))
        elif strict or key in graph:
            by_node[graph.node_for(key)] = choice
        elif isinstance(key, Node | Value) and key.name in graph:
            by_node[graph[key.name]] = choice
    by_cluster.sort(key=lambda entry: len(entry[0].lineage()))
    return {node: choice for cluster, choice in by_cluster for node in cluster.nodes} | by_node


def _plain(choice: Any, node: Node) -> float | str | None:
    if choice is None or isinstance(choice, str):
        return choice
    if isinstance(choice, bool | np.bool_):
        return str(bool(choice))
    if isinstance(choice, numbers.Real) or getattr(choice, "shape", None) == ():
        return wire_float(float(choice))
    raise InvalidTypeError(
        f"color_by gave a {type(choice).__name__} for node {node.name!r}; "
        "it must give a number, a string or None."
    )
