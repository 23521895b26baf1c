"""Encodes the facts that are declared as `shown`. js/src/protocol/annotations.ts is the mirror."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphwidget.home_folder import without_home
from graphwidget.model import Cluster, Node, Value
from graphwidget.model.annotations import as_json, declared_on
from graphwidget.model.part import Part
from graphwidget.model.store import GraphStore
from graphwidget.view.wire.packet import wire_float


def encode_annotations(graph: GraphStore, values: Sequence[Value]) -> dict[str, Any]:
    """Facts by name and part. A node is its id, a value its row, a cluster its path."""
    rows = functools.cache(lambda: {value: row for row, value in enumerate(values)})

    def leaf(has_paths: bool, item: Any) -> Any:
        if isinstance(item, Value):
            return rows()[item]
        if isinstance(item, Node | Cluster):
            return item.id if isinstance(item, Node) else item.path
        if isinstance(item, np.ndarray | np.generic):
            return as_json(item.tolist(), functools.partial(leaf, has_paths))
        if isinstance(item, float):
            return wire_float(item)
        return without_home(item) if has_paths and isinstance(item, str) else item

    def columns(on: type[Part], parts: Mapping[Any, Part]) -> dict[str, Any]:
        found: dict[str, dict[Any, Any]] = {}
        for annotation in (annotation for annotation in declared_on(on) if annotation.shown):
            convert = functools.partial(leaf, annotation.has_paths)
            for key, part in parts.items():
                if part.annotations and (fact := annotation.of(part)) is not None:
                    found.setdefault(annotation.name, {})[key] = as_json(fact, convert)
        return found

    return {
        "graph": columns(Part, {"": graph}),
        "cluster": columns(Cluster, graph.editor.by_path),
        "node": columns(Node, graph.editor.by_id),
        "value": columns(Value, dict(enumerate(values))),
    }
