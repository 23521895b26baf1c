"""Writing `index.json`, from the records as they go by."""

from array import array
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.formats.gw.columns import (
    COUNTS,
    INDEX_VERSION,
    MOMENTS,
    NONE,
    WIDTHS,
    Columns,
    Record,
)
from graphwidget.model import Graph, Node
from graphwidget.model.annotations import declared_on


class _Forms:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self._numbers: dict[str, int] = {}

    def number_of(self, form: Record) -> int:
        # By its text, since 1, 1.0 and True are equal.
        number = self._numbers.setdefault(repr(form), len(self.records))
        if number == len(self.records):
            self.records.append(form)
        return number


class IndexWriter:
    """Its methods take their records apart."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._columns = Columns(*(array("d" if c == "moments" else "q") for c in Columns._fields))
        self._nodes, self._clusters, self._tensors = _Forms(), _Forms(), _Forms()
        self._facts = _Forms()
        self._fact_names = {annotation.name for annotation in declared_on(Node)}
        firsts = accumulate((len(node.outputs) for node in graph.nodes), initial=0)
        self._first_value = dict(zip((node.id for node in graph.nodes), firsts, strict=False))
        self._cluster_at = {path: position for position, path in enumerate(graph.clusters)}

    def add_node(self, form: Record) -> None:
        del form["name"]
        node_id, cluster = form.pop("id"), self._cluster_at.get(form.pop("cluster", None), NONE)
        form["inputs"] = self._add_values(self._columns.inputs, form.get("inputs", ()))
        for value in form["outputs"]:
            self._columns.values.extend((value.pop("tensor"), value.pop("grad", NONE)))
        facts = {name: form.pop(name) for name in list(form) if name in self._fact_names}
        number = self._facts.number_of(facts) if facts else NONE
        self._columns.nodes.extend((self._nodes.number_of(form), node_id, cluster, number))

    def add_cluster(self, form: Record) -> None:
        del form["path"], form["label"]
        parent = self._cluster_at.get(form.pop("parent", None), NONE)
        form["returned"] = self._add_values(self._columns.returned, form.get("returned", ()))
        self._columns.clusters.extend((self._clusters.number_of(form), parent))

    def add_tensor(self, form: Record) -> None:
        places = [_take_small(form, "address"), _take_small(form, "storage")]
        places += [_take_small(form.get(part, {}), "offset") for part in ("data", "preview")]
        stats = form.get("stats", {})
        moments, counts = [stats.get(name) for name in MOMENTS], [NONE] * len(COUNTS)
        if all(type(moment) is float for moment in moments):
            counts = [stats[name] for name in COUNTS]
            del form["stats"]
        self._columns.moments.extend([0.0] * len(MOMENTS) if counts[0] == NONE else moments)
        self._columns.tensors.extend((self._tensors.number_of(form), *places, *counts))

    def document(self, rest: Record, of: list[int], store: Callable[[NDArray[Any]], Any]) -> Record:
        """`of` is the checksum and the size of the `graph.json` that it stands for."""
        clusters = self._graph.clusters.values()
        return {
            "version": INDEX_VERSION,
            "of": of,
            "graph": rest,
            "names": [node.name for node in self._graph.nodes],
            "paths": [cluster.path for cluster in clusters],
            "labels": [cluster.label for cluster in clusters],
            "nodes": self._nodes.records,
            "facts": self._facts.records,
            "clusters": self._clusters.records,
            "tensors": self._tensors.records,
            "columns": {
                name: store(np.frombuffer(column, column.typecode).reshape(-1, width))
                for name, column, width in zip(Columns._fields, self._columns, WIDTHS, strict=True)
            },
        }

    def _add_values(self, column: Any, references: Iterable[list[int]]) -> int:
        before = len(column)
        column.extend(self._first_value[node_id] + index for node_id, index in references)
        return len(column) - before


def _take_small(record: Record, field: str) -> int:
    """A number that no column can hold stays in the form."""
    return int(record.pop(field)) if 0 <= record.get(field, NONE) < 1 << 63 else NONE
