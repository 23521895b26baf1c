"""Makes the parts of a graph from their records, and checks each field."""

from collections.abc import Iterable
from typing import Any, get_args

from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.gw import FORMAT_NAME, GRAPH_MEMBER, VERSION, literals
from graphwidget.formats.gw.annotations import AnnotationReader
from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.arrays import array_loader
from graphwidget.formats.gw.fields import Fields
from graphwidget.input_limits import check_limit
from graphwidget.model import Cluster, Failure, Kind, Node, Source, Value, new_graph
from graphwidget.model.part import Part
from graphwidget.model.shapes import shapes_agree
from graphwidget.tensors import Tensor

_KINDS = get_args(Kind)


def check_format(document: Fields) -> None:
    if document.get("format", object, None) != FORMAT_NAME:
        raise GraphWidgetError(f"its {GRAPH_MEMBER} is another program's.")
    version = document.get("version", int)
    if version != VERSION:
        raise GraphWidgetError(
            f"it is in .gw format {version}, and this release reads format {VERSION}. "
            "Upgrade graphwidget."
        )


def _source(record: Fields) -> Source | None:
    if (source := record.part("source")) is None:
        return None
    return Source(source.get("file", str), source.get("line", int), source.get("text", str, ""))


class RecordReader:
    def __init__(self, document: Fields, archive: Archive, tensors: list[Tensor]) -> None:
        check_format(document)
        self._archive = archive
        self.graph = new_graph(document.get("name", str))
        self._editor = editor = self.graph.editor
        self._annotations = AnnotationReader(
            {
                Node: editor.by_id.__getitem__,
                Value: self._find_value,
                Cluster: editor.by_path.__getitem__,
            },
            self._literal,
        )
        self._document, self._tensors = document, tensors
        self._depths: dict[Cluster | None, int] = {None: 0}

    def read_cluster(self, record: Fields) -> Cluster:
        path, label = record.get("path", str), record.get("label", str)
        if path in self._editor.by_path:
            raise record.wrong("path")
        parent = self._cluster(record, "parent")
        cluster = self.add_cluster(path, label, parent, record.get("class_name", str, None))
        self.fill_cluster(cluster, record)
        return cluster

    def add_cluster(
        self, path: str, label: str, parent: Cluster | None, class_name: str | None
    ) -> Cluster:
        cluster = self._editor.add_cluster(path, label, parent, class_name)
        self._depths[cluster] = self._depths[parent] + 1
        check_limit("nesting", self._depths[cluster])
        return cluster

    def fill_cluster(self, cluster: Cluster, record: Fields) -> None:
        cluster.backend = record.get("backend", str, None)
        cluster.is_body = record.get("is_body", bool, False)

    def link_cluster(self, cluster: Cluster, record: Fields) -> None:
        owner = record.get("owner", int, None)
        cluster.owner = None if owner is None else self._node(owner, record, "owner")
        returned = record.get("returned", list, ())
        cluster.returned = tuple(self._value(entry, record, "returned") for entry in returned)
        self._reorder(cluster, cluster.members, record, "members")
        self._annotations.read(cluster, Cluster, record)

    def add_node(self, record: Fields) -> Node:
        node_id, name = record.get("id", int), record.get("name", str)
        kind, outputs = record.get("kind", str), record.parts("outputs")
        for field, is_wrong in (
            ("id", not self._editor.next_id <= node_id < 1 << 31),
            ("name", name in self._editor.by_name),
            ("kind", kind not in _KINDS),
            ("outputs", not outputs),
        ):
            if is_wrong:
                raise record.wrong(field)
        node = self._editor.add_node(
            kind,
            record.get("op", str),
            tensors=[self._tensor(part, "tensor") for part in outputs],
            name=name,
            cluster=self._cluster(record, "cluster"),
            attrs=self._attrs(record, "attrs"),
            id=node_id,
            source=_source(record),
        )
        node.marked = record.get("marked", bool, False)
        node.backend = record.get("backend", str, None)
        for value, part in zip(node.outputs, outputs, strict=True):
            self._fill_value(value, part)
        return node

    def _fill_value(self, value: Value, record: Fields) -> None:
        value.name = record.get("name", str, value.producer.name)
        if record.get("grad", int, None) is not None:
            value.grad_tensor = self._tensor(record, "grad")
            if not shapes_agree(value.shape, value.grad_tensor.description.shape):
                raise record.wrong("grad")

    def link_node(self, node: Node, record: Fields) -> None:
        references = record.get("inputs", list, ())
        self._editor.connect((self._value(entry, record, "inputs"), node) for entry in references)
        node.overwrites = record.get("overwrites", int, None)
        if node.overwrites is not None and node.overwrites >= len(node.inputs):
            raise record.wrong("input position" if node.inputs else "overwrites")
        bodies = [self._editor.by_path.get(path) for path in record.list_of("bodies", str)]
        if not all(body and body.is_body for body in bodies):
            raise record.wrong("bodies")
        if bodies:
            self._editor.attach_bodies(node, [*filter(None, bodies)])
        self.annotate(node, record)

    def annotate(self, node: Node, record: Fields) -> None:
        self._annotations.read(node, Node, record)

    def link_values(self, node: Node, record: Fields) -> None:
        """Call when every node has its inputs."""
        for value, part in zip(node.outputs, record.parts("outputs"), strict=True):
            self._reorder(value, value.readers, part, "consumers")
            self._annotations.read(value, Value, part)

    def finish(self) -> None:
        graph, document = self.graph, self._document
        graph.notes = list(document.list_of("notes", str))
        self._editor.reserve_ids(document.get("next_id", int, 0))
        for output in document.parts("outputs"):
            value = self._value(output.get("value", list), output, "value")
            graph.editor.add_output(value, output.get("name", str))
        if (error := document.part("error")) is not None:
            node = self._node(error.get("node", int), error, "node")
            graph.error = Failure(node, error.get("message", str))
        self._annotations.read(graph, Part, document)

    def _tensor(self, record: Fields, field: str) -> Tensor:
        number: int = record.get(field, int)
        if number >= len(self._tensors):
            raise record.wrong(field)
        return self._tensors[number]

    def _cluster(self, record: Fields, field: str) -> Cluster | None:
        path = record.get(field, str, None)
        if path is not None and path not in self._editor.by_path:
            raise record.wrong(field)
        return self._editor.by_path.get(path)

    def _node(self, node_id: int, record: Fields, field: str) -> Node:
        if node_id not in self._editor.by_id:
            raise record.wrong(field)
        return self._editor.by_id[node_id]

    def _value(self, reference: object, record: Fields, field: str) -> Value:
        try:
            return self._find_value(reference)
        except LookupError:
            raise record.wrong(field) from None

    def _find_value(self, reference: object) -> Value:
        match reference:
            case [int(node_id), int(index)] if index >= 0:
                return self._editor.by_id[node_id].outputs[index]
        raise LookupError

    def _reorder(
        self, part: Value | Cluster, nodes: Iterable[Node], record: Fields, field: str
    ) -> None:
        if (ids := record.list_of(field, int, None)) is not None:
            ordered = dict.fromkeys(self._node(node_id, record, field) for node_id in ids)
            if ordered.keys() != set(nodes):
                raise record.wrong(field)
            self._editor.reorder(part, ordered)

    def _attrs(self, record: Fields, field: str) -> dict[str, Any] | None:
        attrs = record.get(field, dict, None)
        if attrs is None:
            return None
        return {name: self._literal(data) for name, data in attrs.items()}

    def _literal(self, data: Any) -> Any:
        return literals.decode(data, self._array)

    def _array(self, record: object) -> NDArray[Any]:
        return array_loader(Fields(record, "an attribute's array"), self._archive)()
