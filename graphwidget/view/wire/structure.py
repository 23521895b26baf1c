"""Encodes a graph without its numbers. js/src/protocol/decode-structure.ts is the mirror."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from graphwidget.home_folder import without_home
from graphwidget.model import Cluster, DotAttrs, Graph, Html, Node, Value, facts
from graphwidget.model.unkept import NOTE_START
from graphwidget.tensors import Shape
from graphwidget.view.wire.packet import Table, pack
from graphwidget.view.wire.shape_ops import is_shape_op

LONGEST_ATTRIBUTE = 2_000
LARGEST_EXACT_DOUBLE = 2**53


class Structure(NamedTuple):
    key: str
    """Equal for equal structures, so that new numbers cause no layout."""
    packet: bytes


def values_in_row_order(graph: Graph) -> list[Value]:
    return [value for node in graph.nodes for value in node.outputs]


def encode_structure(graph: Graph) -> Structure:
    """Columns of small relative numbers: a repeated block compresses to almost nothing."""
    nodes = graph.nodes
    values = values_in_row_order(graph)
    row_of = {value: row for row, value in enumerate(values)}
    cluster_numbers: dict[Cluster | None, int] = {None: -1}
    cluster_numbers.update((cluster, i) for i, cluster in enumerate(graph.clusters.values()))

    forms: Table[tuple[Any, ...]] = Table()
    types: Table[tuple[Any, ...]] = Table()
    inputs: list[int] = []
    for node in nodes:
        first_row = row_of[node.outputs[0]]
        inputs.extend([first_row - row_of[value] for value in node.inputs])

    header = {
        "name": graph.name,
        # The page counts what was not kept by itself, from the numbers of the step on show.
        "notes": [without_home(n) for n in map(str, graph.notes) if not n.startswith(NOTE_START)],
        "idSteps": _steps([node.id for node in nodes]),
        "names": _names(nodes),
        "clusterSteps": _steps([cluster_numbers[node.cluster] for node in nodes]),
        "nodeForms": [forms.add(_form(node)) for node in nodes],
        "forms": [_shareable(form) for form in forms.items()],
        "inputs": inputs,
        "valueTypes": [types.add(_type(value)) for value in values],
        "types": types.items(),
        "valueNames": {row: v.name for row, v in enumerate(values) if v.name != _usual_name(v)},
        "extras": {
            position: _extras(node, cluster_numbers)
            for position, node in enumerate(nodes)
            if node.bodies or facts.NODE_LOOK.of(node) is not None or facts.EDGE_LOOKS.of(node)
        },
        "clusters": [_cluster(c, cluster_numbers, row_of) for c in graph.clusters.values()],
        "outputs": [[name, row_of[value]] for name, value in graph.editor.outputs],
        "error": graph.error and [graph.error.node.id, without_home(graph.error.message)],
        "dot": _dot_style(graph),
    }
    packet = pack(header)
    return Structure(hashlib.sha256(packet).hexdigest()[:16], packet)


def wire_shape(shape: Shape | None) -> tuple[int | str | None, ...] | None:
    if shape is None:
        return None
    return tuple(
        size
        if size is None or isinstance(size, str)
        else int(size)
        if size <= LARGEST_EXACT_DOUBLE
        else str(size)
        for size in shape
    )


def _steps(numbers: list[int]) -> list[int]:
    return [number - previous for previous, number in zip([0, *numbers], numbers, strict=False)]


def _names(nodes: Iterable[Node]) -> list[str | int]:
    """The nth node of an op is mostly called `op_n`, counted from 0. That is sent as a 0."""
    counts: dict[str, int] = {}
    names: list[str | int] = []
    for node in nodes:
        count = counts[node.op] = counts.get(node.op, -1) + 1
        names.append(0 if node.name == f"{node.op}_{count}" else node.name)
    return names


def _form(node: Node) -> tuple[Any, ...]:
    """All that nodes at the same place of like blocks have in common."""
    attrs = tuple([(name, _attribute_text(value)) for name, value in node.raw_attrs.items()])
    counts = len(node.inputs), len(node.outputs)
    marks = node.overwrites, node.marked, node.backend
    return node.op, node.kind, *counts, *marks, node.source, attrs, is_shape_op(node)


def _shareable(form: tuple[Any, ...]) -> tuple[Any, ...]:
    *rest, source, attrs, folds = form
    return *rest, source and source._replace(file=without_home(source.file)), attrs, folds


def _attribute_text(value: object) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= LONGEST_ATTRIBUTE else text[:LONGEST_ATTRIBUTE] + "…"


def _type(value: Value) -> tuple[Any, ...]:
    shape, dtype, device, _, _, placement = value.tensor.description[:6]
    return wire_shape(shape), dtype, device, placement, bool(facts.INFERRED.of(value))


def _usual_name(value: Value) -> str:
    node = value.producer
    return node.name if len(node.outputs) == 1 else f"{node.name}:{value.index}"


def _extras(node: Node, cluster_numbers: dict[Cluster | None, int]) -> dict[str, Any]:
    edges = facts.EDGE_LOOKS.of(node)
    return {
        "bodies": [cluster_numbers[body] for body in node.bodies],
        "dot": _dot_attrs(facts.NODE_LOOK.of(node)),
        "edgeAttrs": {at: _dot_attrs(attrs) for at, attrs in edges} if edges else None,
    }


def _cluster(
    cluster: Cluster, numbers: dict[Cluster | None, int], row_of: dict[Value, int]
) -> list[Any]:
    return [
        cluster.path,
        cluster.label,
        cluster.class_name,
        cluster.backend,
        numbers[cluster.parent],
        [row_of[value] for value in cluster.returned],
        cluster.is_body,
        _dot_attrs(facts.CLUSTER_LOOK.of(cluster)),
    ]


def _dot_style(graph: Graph) -> dict[str, Any] | None:
    style = facts.DOT_STYLE.of(graph)
    if style is None:
        return None
    groups = [
        [_dot_attrs(group.dot), [node.id for node in group.nodes]]
        for group in style.groups
        if group.nodes
    ]
    return {"directed": style.directed, "attrs": _dot_attrs(style.dot), "groups": groups}


def _dot_attrs(attrs: DotAttrs | None) -> dict[str, Any] | None:
    if attrs is None:
        return None
    return {k: {"html": str(v)} if isinstance(v, Html) else v for k, v in attrs.items()}
