"""Writing a graph as a .gw file."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from graphwidget.collector import paused_collector
from graphwidget.formats.gw import FORMAT_NAME, GRAPH_MEMBER, VERSION, annotations, literals
from graphwidget.formats.gw.annotations import reference
from graphwidget.formats.gw.arrays import ArrayWriter, member_info
from graphwidget.formats.gw.tensors import TensorWriter
from graphwidget.home_folder import without_home
from graphwidget.input_limits import Limits
from graphwidget.model import Cluster, Graph, Node, Source, Value
from graphwidget.model.part import Part
from graphwidget.progress import Progress

Record = dict[str, Any]


@paused_collector()
def write(graph: Graph, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        document = _Writer(archive).document(graph)
        text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode("ascii")
        # Text so repetitive that it would be taken for a zip bomb is stored as it is.
        is_suspect = len(text) > len(zlib.compress(text, 1)) * Limits().packing_ratio // 4
        method = zipfile.ZIP_STORED if is_suspect else zipfile.ZIP_DEFLATED
        archive.writestr(member_info(GRAPH_MEMBER, len(text)), text, method, compresslevel=1)


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._elements = ArrayWriter(archive, "arrays")
        self._small = ArrayWriter(archive, "previews")
        self._tensors = TensorWriter(self._elements, self._small)

    def document(self, graph: Graph) -> Record:
        nodes = []
        with Progress("Saving", "nodes", len(graph)) as progress:
            for node in graph.nodes:
                nodes.append(self._node(node))
                progress.advance()
        document = _without_blanks(
            format=FORMAT_NAME,
            version=VERSION,
            name=graph.name,
            notes=[without_home(str(note)) for note in graph.notes] or None,
            next_id=graph.editor.next_id,
            clusters=[self._cluster(cluster) for cluster in graph.clusters.values()],
            nodes=nodes,
            outputs=[
                {"name": name, "value": reference(value)} for name, value in graph.editor.outputs
            ],
            error=graph.error
            and {"node": graph.error.node.id, "message": without_home(graph.error.message)},
            **self._annotations(graph, Part),
            tensors=self._tensors.records,
        )
        self._elements.flush()
        self._small.flush()
        return document

    def _node(self, node: Node) -> Record:
        return _without_blanks(
            id=node.id,
            name=node.name,
            op=node.op,
            kind=node.kind,
            cluster=node.cluster and node.cluster.path,
            inputs=[reference(value) for value in node.inputs] or None,
            outputs=[self._value(value) for value in node.outputs],
            attrs=self._attrs(node.raw_attrs or None),
            overwrites=node.overwrites,
            marked=node.marked or None,
            source=_source(node.source),
            backend=node.backend,
            bodies=[body.path for body in node.bodies] or None,
            **self._annotations(node, Node),
        )

    def _value(self, value: Value) -> Record:
        gradient = value.grad_tensor
        return _without_blanks(
            name=value.name if value.name != value.producer.name else None,
            tensor=self._tensors.number_of(value.tensor),
            grad=None if gradient is None else self._tensors.number_of(gradient),
            consumers=_unusual_order(value.readers),
            **self._annotations(value, Value),
        )

    def _cluster(self, cluster: Cluster) -> Record:
        return _without_blanks(
            path=cluster.path,
            label=cluster.label,
            parent=cluster.parent and cluster.parent.path,
            class_name=cluster.class_name,
            backend=cluster.backend,
            is_body=cluster.is_body or None,
            owner=cluster.owner and cluster.owner.id,
            returned=[reference(value) for value in cluster.returned] or None,
            members=_unusual_order(cluster.members),
            **self._annotations(cluster, Cluster),
        )

    def _annotations(self, part: Part, on: type[Part]) -> Record:
        return annotations.encode(part, on, self._literal) if part.annotations else {}

    def _attrs(self, attrs: Mapping[str, Any] | None) -> Record | None:
        if attrs is None:
            return None
        return {name: self._literal(value) for name, value in attrs.items()}

    def _literal(self, value: Any) -> Any:
        return literals.encode(value, self._small.store)


def _without_blanks(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value is not None}


def _source(source: Source | None) -> Record | None:
    return None if source is None else {**source._asdict(), "file": without_home(source.file)}


def _unusual_order(nodes: Iterable[Node]) -> list[int] | None:
    ids = [node.id for node in nodes]
    return None if ids == sorted(ids) else ids
