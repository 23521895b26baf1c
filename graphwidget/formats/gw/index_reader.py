"""Reading a graph from `index.json`. The first part of each form is checked, the rest copied."""

import copy
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from graphwidget.formats.gw import GRAPH_MEMBER
from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.arrays import array_loader
from graphwidget.formats.gw.columns import (
    INDEX_MEMBER,
    INDEX_VERSION,
    NONE,
    WIDTHS,
    Columns,
    Record,
)
from graphwidget.formats.gw.fields import Fields, damaged
from graphwidget.formats.gw.index_tensors import read_tensors
from graphwidget.formats.gw.records import RecordReader
from graphwidget.input_limits import check_limit
from graphwidget.model import Cluster, Graph, Node, Value
from graphwidget.model.shapes import shapes_agree
from graphwidget.progress import Progress

# A form with one of these is about one node alone.
_OWN_FIELDS = frozenset(("bodies", "name", "consumers"))
_BARE_FIELDS = frozenset(("op", "kind", "inputs", "outputs", "attrs", "source"))


def read_index(archive: Archive) -> Graph | None:
    """None if there is none for this `graph.json`, which another program may have rewritten."""
    if not archive.has(INDEX_MEMBER):
        return None
    try:
        index = Fields(json.loads(archive.text(INDEX_MEMBER)), "the index")
    except (ValueError, RecursionError) as error:
        raise damaged(f"{INDEX_MEMBER} is no valid JSON ({error})") from error
    is_current = index.get("of", list, None) == archive.fingerprint(GRAPH_MEMBER)
    if not is_current or index.get("version", int) != INDEX_VERSION:
        return None
    return _IndexReader(index, archive).graph


class _IndexReader:
    def __init__(self, index: Fields, archive: Archive) -> None:
        self._index = index
        self._columns = columns = _columns_of(index, archive)
        check_limit("nodes", len(columns.nodes))
        check_limit("edges", len(columns.inputs))
        document = index.part("graph") or Fields(None, "the index's graph")
        self._tensors = read_tensors(self._forms("tensors"), columns, archive)
        self._records = RecordReader(document, archive, self._tensors)
        self.graph = self._records.graph
        self._editor = self.graph.editor
        self._values: list[Value] = []
        clusters = self._add_clusters()
        with Progress("Loading", "nodes", len(columns.nodes)) as self._progress:
            self._link_nodes(self._add_nodes([cluster for cluster, _, _ in clusters]))
        self._add_facts()
        returned = self._values_in("returned", sum(count for _, count, _ in clusters))
        for cluster, count, record in clusters:
            if record is not None:
                self._records.link_cluster(cluster, record)
            self._editor.set_returned(cluster, islice(returned, count))
        self._records.finish()

    def _forms(self, name: str) -> list[Record]:
        forms: list[Record] = self._index.list_of(name, dict)
        self._within(name, getattr(self._columns, name)[:, 0], 0, len(forms))
        return forms

    def _within(self, name: str, column: Any, low: int, end: int) -> None:
        if column.size and not low <= column.min() <= column.max() < end:
            raise self._index.wrong(name)

    def _texts(self, name: str, count: int) -> list[str]:
        texts: list[str] = self._index.get(name, list)
        if len(texts) != count or not {str}.issuperset(map(type, texts)):
            raise self._index.wrong(name)
        return texts

    def _values_in(self, name: str, count: int) -> Iterator[Value]:
        column = getattr(self._columns, name)
        self._within(name, column, 0, len(self._values) if len(column) == count else 0)
        if len(column) != count:
            raise self._index.wrong(name)
        return map(self._values.__getitem__, column.ravel().tolist())

    def _add_clusters(self) -> list[tuple[Cluster, int, Fields | None]]:
        """Each with how many values it returns, and its record unless it is a plain one."""
        forms, rows = self._forms("clusters"), self._columns.clusters.tolist()
        paths, labels = self._texts("paths", len(rows)), self._texts("labels", len(rows))
        fields = [Fields(form, "a cluster") for form in forms]
        counts = [form.get("returned", int) for form in fields]
        class_names = [form.get("class_name", str, None) for form in fields]
        are_plain = [form.keys() <= {"class_name", "returned"} for form in forms]
        found: list[tuple[Cluster, int, Fields | None]] = []
        for path, label, (form, at) in zip(paths, labels, rows, strict=True):
            if not NONE <= at < len(found):
                raise self._index.wrong("clusters")
            parent, record = None if at == NONE else found[at][0], None
            cluster = self._records.add_cluster(path, label, parent, class_names[form])
            if not are_plain[form]:
                record = Fields({**forms[form], "returned": None}, f"the cluster {path[:80]!r}")
            found.append((cluster, counts[form], record))
            if record is not None:
                self._records.fill_cluster(cluster, record)
        return found

    def _add_nodes(self, clusters: list[Cluster]) -> list[tuple[Node, int, Fields | Node | None]]:
        """Each with its number of inputs, and the record or the node that has its other fields."""
        forms, rows, values = self._forms("nodes"), self._columns.nodes, self._columns.values
        fields = [Fields(form, "a node") for form in forms]
        counts = [form.get("inputs", int) for form in fields]
        outputs = [form.list_of("outputs", dict) for form in fields]
        self._within("nodes", rows[:, 1], 0, 1 << 31)
        self._within("nodes", np.diff(rows[:, 1]), 1, 1 << 31)
        self._within("nodes", rows[:, 2], NONE, len(clusters))
        self._within("values", values[:, 0], 0, len(self._tensors))
        self._within("values", values[:, 1], NONE, len(self._tensors))
        if np.array([*map(len, outputs)], int)[rows[:, 0]].sum() != len(values):
            raise self._index.wrong("values")
        numbers, grads = values.T.tolist()
        tensors = [self._tensors[number] for number in numbers]
        homes: list[Cluster | None] = [*clusters, None]
        firsts: dict[int, tuple[Node, Node | None, bool]] = {}
        found: list[tuple[Node, int, Fields | Node | None]] = []
        for name, form, node_id, at in zip(
            self._texts("names", len(rows)), *rows.T[:3].tolist(), strict=True
        ):
            start, cluster = len(self._values), homes[at]
            end = start + len(outputs[form])
            rest: Fields | Node | None
            if form in firsts:
                like, rest, has_lists = firsts[form]
                attrs = copy.deepcopy(like.raw_attrs) if has_lists else dict(like.raw_attrs)
                node = self._editor.add_node(
                    like.kind,
                    like.op,
                    (),
                    tensors[start:end],
                    name=name,
                    cluster=cluster,
                    attrs=attrs,
                    id=node_id,
                    source=like.source,
                )
                if node.name != name:
                    raise self._index.wrong("names")
            else:
                parts = [
                    {**part, "tensor": n}
                    for part, n in zip(outputs[form], numbers[start:end], strict=True)
                ]
                own = {"id": node_id, "name": name, "cluster": cluster and cluster.path}
                rest = Fields(
                    {**forms[form], **own, "inputs": None, "outputs": parts},
                    f"the node {name[:80]!r}",
                )
                node = self._records.add_node(rest)
                if all(_OWN_FIELDS.isdisjoint(part) for part in (forms[form], *outputs[form])):
                    is_bare = forms[form].keys() <= _BARE_FIELDS and not any(outputs[form])
                    has_lists = any(
                        isinstance(a, list | dict | set) for a in node.raw_attrs.values()
                    )
                    firsts[form] = node, None if is_bare else node, has_lists
            self._values += node.outputs
            found.append((node, counts[form], rest))
            self._progress.advance()
        for value, number in zip(self._values, grads, strict=True):
            if number != NONE:
                value.grad_tensor = self._tensors[number]
                if not shapes_agree(value.shape, value.grad_tensor.description.shape):
                    raise self._index.wrong("values")
        return found

    def _link_nodes(self, nodes: list[tuple[Node, int, Fields | Node | None]]) -> None:
        inputs = self._values_in("inputs", sum(count for _, count, _ in nodes))
        for node, count, _ in nodes:
            self._editor.set_inputs(node, islice(inputs, count))
        for node, _, rest in nodes:
            if isinstance(rest, Fields):
                self._records.link_node(node, rest)
                self._records.link_values(node, rest)
            elif rest is not None:
                self._editor.copy_fields(rest, node)

    def _add_facts(self) -> None:
        forms, column = self._index.list_of("facts", dict), self._columns.nodes[:, 3]
        self._within("facts", column, NONE, len(forms))
        # A fact may name one of its node's inputs.
        firsts: dict[tuple[int, int], Node] = {}
        for node, form in zip(self.graph.nodes, column.tolist(), strict=True):
            if form == NONE:
                continue
            if (like := firsts.setdefault((form, len(node.inputs)), node)) is node:
                self._records.annotate(node, Fields(forms[form], f"the node {node.name[:80]!r}"))
            else:
                node.annotations = like.annotations


def _columns_of(index: Fields, archive: Archive) -> Columns:
    records = index.part("columns") or Fields(None, "the index's columns")
    columns = []
    for name, width in zip(Columns._fields, WIDTHS, strict=True):
        column = array_loader(Fields(records.get(name, dict), "a column"), archive)()
        kind = "f" if name == "moments" else "i"
        if (column.shape[1:], column.dtype.kind, column.itemsize) != ((width,), kind, 8):
            raise index.wrong(name)
        columns.append(column)
    if (Columns(*columns).tensors < NONE).any():
        raise index.wrong("tensors")
    return Columns(*columns)
