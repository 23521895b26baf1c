"""Writing a graph as a .gw file."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from graphwidget.collector import paused_collector
from graphwidget.formats.gw import (
    FORMAT_NAME,
    GRAPH_MEMBER,
    VERSION,
    annotations,
    columns,
    literals,
)
from graphwidget.formats.gw.annotations import reference
from graphwidget.formats.gw.arrays import ArrayWriter, member_info
from graphwidget.formats.gw.columns import Record
from graphwidget.formats.gw.index_writer import IndexWriter
from graphwidget.formats.gw.tensors import TensorWriter
from graphwidget.home_folder import without_home
from graphwidget.input_limits import Limits
from graphwidget.model import Cluster, Graph, Node, Source, Value
from graphwidget.model.part import Part
from graphwidget.progress import Progress

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_CHUNK_BYTES = 1 << 20
_SPOOLED_BYTES = 16 << 20


@paused_collector()
def write(graph: Graph, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive, ExitStack() as files:
        index = IndexWriter(graph) if len(graph) >= columns.LEAST_NODES else None
        lists = {
            name: _RecordList(files, getattr(index, f"add_{name[:-1]}", None))
            for name in ("clusters", "nodes", "tensors")
        }
        rest = _Writer(archive, lists).write(graph)

        def text() -> Iterator[bytes]:
            yield _encode(rest)[:-1].encode()
            for name, records in lists.items():
                yield f',"{name}":['.encode()
                yield from records.chunks()
                yield b"]"
            yield b"}"

        member = _write_text(archive, GRAPH_MEMBER, text)
        if index is not None:
            arrays = ArrayWriter(archive, "columns")
            document = _encode(index.document(rest, [member.CRC, member.file_size], arrays.store))
            arrays.flush()
            _write_text(archive, columns.INDEX_MEMBER, lambda: [document.encode()])


def _write_text(
    archive: zipfile.ZipFile, name: str, chunks: Callable[[], Iterable[bytes]]
) -> zipfile.ZipInfo:
    """Text so repetitive that it would be taken for a zip bomb is stored as it is."""
    packer, size, packed = zlib.compressobj(1), 0, 0
    for chunk in chunks():
        size, packed = size + len(chunk), packed + len(packer.compress(chunk))
    is_suspect = size > (packed + len(packer.flush())) * Limits().packing_ratio // 4
    info = member_info(name, size)
    info.compress_type = zipfile.ZIP_STORED if is_suspect else zipfile.ZIP_DEFLATED
    with archive.open(info, "w") as member:
        for chunk in chunks():
            member.write(chunk)
    return info


class _RecordList:
    """The text of a JSON list's entries. All of a long run's would not fit in memory twice."""

    def __init__(self, files: ExitStack, then: Callable[[Record], None] | None) -> None:
        self._file = files.enter_context(tempfile.SpooledTemporaryFile(_SPOOLED_BYTES))  # noqa: SIM115
        self._then, self._comma = then, ""

    def add(self, record: Record) -> None:
        self._file.write(f"{self._comma}{_encode(record)}".encode())
        self._comma = ","
        if self._then is not None:
            self._then(record)

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(partial(self._file.read, _CHUNK_BYTES), b"")


class _Writer:
    def __init__(self, archive: zipfile.ZipFile, lists: Mapping[str, _RecordList]) -> None:
        self._lists = lists
        self._source = cache(_source)
        self._elements = ArrayWriter(archive, "arrays")
        self._small = ArrayWriter(archive, "previews")
        self._tensors = TensorWriter(self._elements, self._small, lists["tensors"].add)

    def write(self, graph: Graph) -> Record:
        """Returns the graph's record, without its lists."""
        with Progress("Saving", "nodes", len(graph)) as progress:
            for node in graph.nodes:
                self._lists["nodes"].add(self._node(node))
                progress.advance()
        for cluster in graph.clusters.values():
            self._lists["clusters"].add(self._cluster(cluster))
        rest = _without_blanks(
            format=FORMAT_NAME,
            version=VERSION,
            name=graph.name,
            notes=[without_home(str(note)) for note in graph.notes] or None,
            next_id=graph.editor.next_id,
            outputs=[
                {"name": name, "value": reference(value)} for name, value in graph.editor.outputs
            ],
            error=graph.error
            and {"node": graph.error.node.id, "message": without_home(graph.error.message)},
            **self._annotations(graph, Part),
        )
        self._elements.flush()
        self._small.flush()
        return rest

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
            source=self._source(node.source),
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
