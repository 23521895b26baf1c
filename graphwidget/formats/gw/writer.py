"""Writing a graph as a .gw file."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from graphwidget.collector import paused_collector
from graphwidget.formats.gw import FORMAT_NAME, GRAPH_MEMBER, VERSION, literals
from graphwidget.formats.gw.arrays import ArrayWriter, member_info
from graphwidget.formats.gw.tensors import TensorWriter
from graphwidget.home_folder import without_home
from graphwidget.input_limits import Limits
from graphwidget.model import Cause, Cluster, DotStyle, Graph, Node, Source, Value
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
            next_id=graph._next_id,
            clusters=[self._cluster(cluster) for cluster in graph.clusters.values()],
            nodes=nodes,
            outputs=[{"name": name, "value": _reference(value)} for name, value in graph._outputs],
            error=graph.error
            and {"node": graph.error.node.id, "message": without_home(graph.error.message)},
            causes=[_cause(cause) for cause in graph._causes] or None,
            dot=graph._dot and self._style(graph._dot, graph),
            tensors=self._tensors.records,
        )
        self._elements.flush()
        self._small.flush()
        return document

    def _node(self, node: Node) -> Record:
        types = node._attr_types or {}
        return _without_blanks(
            id=node.id,
            name=node.name,
            op=node.op,
            kind=node.kind,
            cluster=node.cluster and node.cluster.path,
            inputs=[_reference(value) for value in node._inputs] or None,
            outputs=[self._value(value) for value in node.outputs],
            attrs=self._attrs(node._attrs or None),
            text_attrs=[name for name, kind in types.items() if kind is str] or None,
            overwrites=node.overwrites,
            marked=node._marked or None,
            source=_source(node.source),
            backend=node.backend,
            bodies=[body.path for body in node.bodies] or None,
            nonfinite_grads=node._nonfinite_grads,
            dot=self._attrs(node._dot_attrs),
            edges=[
                {"position": position, "dot": self._attrs(attrs)}
                for position, attrs in (node._edge_attrs or {}).items()
            ]
            or None,
        )

    def _value(self, value: Value) -> Record:
        gradient = value._grad_tensor
        return _without_blanks(
            name=value.name if value.name != value.producer.name else None,
            tensor=self._tensors.number_of(value._tensor),
            grad=None if gradient is None else self._tensors.number_of(gradient),
            inferred=value._inferred or None,
            update_ratio=None if value._update_ratio is None else repr(float(value._update_ratio)),
            consumers=_unusual_order(value._consumers),
        )

    def _cluster(self, cluster: Cluster) -> Record:
        return _without_blanks(
            path=cluster.path,
            label=cluster.label,
            parent=cluster.parent and cluster.parent.path,
            class_name=cluster.class_name,
            backend=cluster.backend,
            is_body=cluster._is_body or None,
            owner=cluster.owner and cluster.owner.id,
            returned=[_reference(value) for value in cluster._returned] or None,
            members=_unusual_order(cluster._members),
            dot=self._attrs(cluster._dot_attrs),
        )

    def _style(self, style: DotStyle, graph: Graph) -> Record:
        return {
            "directed": style.directed,
            "strict": style.strict,
            "dot": self._attrs(style.attrs),
            "groups": [
                {
                    "dot": self._attrs(group.attrs),
                    "nodes": [i for i in group.node_ids if i in graph],
                }
                for group in style.groups
            ],
        }

    def _attrs(self, attrs: Mapping[str, Any] | None) -> Record | None:
        if attrs is None:
            return None
        return {name: literals.encode(value, self._small.store) for name, value in attrs.items()}


def _without_blanks(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value is not None}


def _cause(cause: Cause) -> Record:
    return _without_blanks(
        node=cause.node.id,
        phase=cause.phase,
        message=without_home(cause.message),
        source=_source(cause.source),
        value=cause.value and _reference(cause.value),
    )


def _source(source: Source | None) -> Record | None:
    return None if source is None else {**source._asdict(), "file": without_home(source.file)}


def _reference(value: Value) -> list[int]:
    return [value.producer.id, value.index]


def _unusual_order(nodes: Iterable[Node]) -> list[int] | None:
    ids = [node.id for node in nodes]
    return None if ids == sorted(ids) else ids
