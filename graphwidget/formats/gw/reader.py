"""Reading a .gw file, and trusting nothing in it."""

import json
from pathlib import Path
from typing import Any, get_args

from numpy.typing import NDArray

from graphwidget.collector import paused_collector
from graphwidget.errors import GraphWidgetError
from graphwidget.formats.gw import FORMAT_NAME, GRAPH_MEMBER, VERSION, literals
from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.arrays import array_loader
from graphwidget.formats.gw.fields import Fields, damaged
from graphwidget.formats.gw.tensors import read_tensor
from graphwidget.input_limits import check_limit
from graphwidget.model import (
    Cause,
    Cluster,
    DotAttrs,
    DotGroup,
    DotStyle,
    Failure,
    Graph,
    Kind,
    Node,
    Source,
    Value,
)
from graphwidget.model.value import shapes_agree
from graphwidget.tensors import Tensor

_KINDS = get_args(Kind)


@paused_collector()
def read(path: Path) -> Graph:
    archive = Archive(path)
    try:
        document = Fields(json.loads(archive.graph_text()), "the graph")
    except (ValueError, RecursionError) as error:
        raise damaged(f"{GRAPH_MEMBER} is no valid JSON ({error})") from error
    if document.get("format", object, None) != FORMAT_NAME:
        raise GraphWidgetError(f"its {GRAPH_MEMBER} is another program's.")
    version = document.get("version", int)
    if version != VERSION:
        raise GraphWidgetError(
            f"it is in .gw format {version}, and this release reads format {VERSION}. "
            "Upgrade graphwidget."
        )
    check_limit("nodes", len(document.get("nodes", list, ())))
    return _Reader(document, archive).graph


def _source(record: Fields) -> Source | None:
    if (source := record.part("source")) is None:
        return None
    return Source(source.get("file", str), source.get("line", int), source.get("text", str, ""))


class _Reader:
    def __init__(self, document: Fields, archive: Archive) -> None:
        self._archive = archive
        self.graph = Graph(document.get("name", str))
        self._tensors = [read_tensor(record, archive) for record in document.parts("tensors")]
        cluster_records, node_records = document.parts("clusters"), document.parts("nodes")
        check_limit("edges", sum(len(record.get("inputs", list, ())) for record in node_records))

        # Everything first exists, and is then linked: an edge may point to a later node.
        depths: dict[Cluster | None, int] = {None: 0}
        clusters = [self._add_cluster(record, depths) for record in cluster_records]
        nodes = [self._add_node(record) for record in node_records]
        for node, record in zip(nodes, node_records, strict=True):
            self._link_node(node, record)
        for node, record in zip(nodes, node_records, strict=True):
            for value, part in zip(node.outputs, record.parts("outputs"), strict=True):
                value._consumers = self._reordered(value._consumers, part, "consumers")
        for cluster, record in zip(clusters, cluster_records, strict=True):
            self._link_cluster(cluster, record)
        self._finish(document)

    def _add_cluster(self, record: Fields, depths: dict[Cluster | None, int]) -> Cluster:
        path = record.get("path", str)
        if path in self.graph._clusters:
            raise record.wrong("path")
        parent = self._cluster(record, "parent")
        cluster = self.graph._add_cluster(
            path, record.get("label", str), parent, record.get("class_name", str, None)
        )
        depths[cluster] = depths[parent] + 1
        check_limit("nesting", depths[cluster])
        cluster.backend = record.get("backend", str, None)
        cluster._is_body = record.get("is_body", bool, False)
        cluster._dot_attrs = self._dot_attrs(record)
        return cluster

    def _link_cluster(self, cluster: Cluster, record: Fields) -> None:
        if (owner := record.get("owner", int, None)) is not None:
            cluster.owner = self._node(owner, record, "owner")
        returned = record.get("returned", list, ())
        cluster._returned = [self._value(reference, record, "returned") for reference in returned]
        cluster._members = self._reordered(cluster._members, record, "members")

    def _add_node(self, record: Fields) -> Node:
        node_id, name = record.get("id", int), record.get("name", str)
        kind, outputs = record.get("kind", str), record.parts("outputs")
        for field, is_wrong in (
            ("id", not self.graph._next_id <= node_id < 1 << 31),
            ("name", name in self.graph._by_name),
            ("kind", kind not in _KINDS),
            ("outputs", not outputs),
        ):
            if is_wrong:
                raise record.wrong(field)
        node = self.graph._add_node(
            kind,
            record.get("op", str),
            tensors=[self._tensor(part, "tensor") for part in outputs],
            name=name,
            cluster=self._cluster(record, "cluster"),
            attrs=self._attrs(record, "attrs"),
            id=node_id,
        )
        node._attr_types = dict.fromkeys(record.list_of("text_attrs", str), str) or None
        node._marked = record.get("marked", bool, False)
        node.backend = record.get("backend", str, None)
        node._dot_attrs = self._dot_attrs(record)
        node.source = _source(record)
        for value, part in zip(node.outputs, outputs, strict=True):
            self._fill_value(value, part)
        return node

    def _fill_value(self, value: Value, record: Fields) -> None:
        value.name = record.get("name", str, value.producer.name)
        value._inferred = record.get("inferred", bool, False)
        if record.get("grad", int, None) is not None:
            value._grad_tensor = self._tensor(record, "grad")
            if not shapes_agree(value.shape, value._grad_tensor.description.shape):
                raise record.wrong("grad")
        if (ratio := record.get("update_ratio", str, None)) is not None:
            try:
                value._update_ratio = float(ratio)
            except ValueError:
                raise record.wrong("update_ratio") from None

    def _link_node(self, node: Node, record: Fields) -> None:
        for reference in record.get("inputs", list, ()):
            self.graph._connect(self._value(reference, record, "inputs"), node)
        node.overwrites = record.get("overwrites", int, None)
        sent = record.list_of("nonfinite_grads", int, None)
        node._nonfinite_grads = None if sent is None else tuple(sent)
        edges = {e.get("position", int): self._dot_attrs(e) or {} for e in record.parts("edges")}
        node._edge_attrs = edges or None
        if any(p >= len(node._inputs) for p in (*edges, *(sent or ()), node.overwrites or -1)):
            raise record.wrong("input position")
        if node.overwrites is not None and not node._inputs:
            raise record.wrong("overwrites")
        bodies = [self.graph._clusters.get(path) for path in record.list_of("bodies", str)]
        node.bodies = tuple(body for body in bodies if body is not None and body._is_body)
        if len(node.bodies) != len(bodies):
            raise record.wrong("bodies")

    def _finish(self, document: Fields) -> None:
        graph = self.graph
        graph.notes = list(document.list_of("notes", str))
        graph._next_id = max(graph._next_id, document.get("next_id", int, 0))
        for output in document.parts("outputs"):
            value = self._value(output.get("value", list), output, "value")
            graph._add_output(value, output.get("name", str))
        if (error := document.part("error")) is not None:
            node = self._node(error.get("node", int), error, "node")
            graph.error = Failure(node, error.get("message", str))
        graph._causes = [self._cause(record) for record in document.parts("causes")]
        if (style := document.part("dot")) is not None:
            groups = [
                DotGroup(
                    self._dot_attrs(group) or {},
                    [self._node(i, group, "nodes").id for i in group.list_of("nodes", int)],
                )
                for group in style.parts("groups")
            ]
            directed, strict = style.get("directed", bool), style.get("strict", bool)
            graph._dot = DotStyle(directed, strict, self._dot_attrs(style) or {}, groups)

    def _cause(self, record: Fields) -> Cause:
        phase, reference = record.get("phase", str), record.get("value", list, None)
        if phase not in ("forward", "backward", "update"):
            raise record.wrong("phase")
        node = self._node(record.get("node", int), record, "node")
        value = None if reference is None else self._value(reference, record, "value")
        return Cause(node, phase, record.get("message", str), _source(record), value)

    def _tensor(self, record: Fields, field: str) -> Tensor:
        number: int = record.get(field, int)
        if number >= len(self._tensors):
            raise record.wrong(field)
        return self._tensors[number]

    def _cluster(self, record: Fields, field: str) -> Cluster | None:
        path = record.get(field, str, None)
        if path is not None and path not in self.graph._clusters:
            raise record.wrong(field)
        return self.graph._clusters.get(path)

    def _node(self, node_id: int, record: Fields, field: str) -> Node:
        if node_id not in self.graph._nodes:
            raise record.wrong(field)
        return self.graph._nodes[node_id]

    def _value(self, reference: object, record: Fields, field: str) -> Value:
        match reference:
            case [int(node_id), int(index)]:
                outputs = self._node(node_id, record, field).outputs
                if 0 <= index < len(outputs):
                    return outputs[index]
        raise record.wrong(field)

    def _reordered(self, nodes: dict[Node, None], record: Fields, field: str) -> dict[Node, None]:
        ids = record.list_of(field, int, None)
        if ids is None:
            return nodes
        ordered = dict.fromkeys(self._node(node_id, record, field) for node_id in ids)
        if ordered != nodes:
            raise record.wrong(field)
        return ordered

    def _attrs(self, record: Fields, field: str) -> dict[str, Any] | None:
        attrs = record.get(field, dict, None)
        if attrs is None:
            return None
        return {name: literals.decode(data, self._array) for name, data in attrs.items()}

    def _dot_attrs(self, record: Fields) -> DotAttrs | None:
        attrs = self._attrs(record, "dot")
        if attrs and not all(isinstance(text, str) for text in attrs.values()):
            raise record.wrong("dot")
        return attrs

    def _array(self, record: object) -> NDArray[Any]:
        return array_loader(Fields(record, "an attribute's array"), self._archive)()
