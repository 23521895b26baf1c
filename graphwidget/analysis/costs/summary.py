"""The table of a graph's modules, with like blocks on one line."""

from collections.abc import Callable
from typing import Any, NamedTuple

from graphwidget.analysis.costs.flops import Kind, kind_of
from graphwidget.analysis.costs.like_blocks import Group, LikeBlocks
from graphwidget.analysis.costs.totals import Cost, GraphCosts, costs_of_graph
from graphwidget.analysis.tables.levels import outline, result_of, start_of
from graphwidget.analysis.tables.table import Column, Table, scaled
from graphwidget.model import Cluster, Node, Value
from graphwidget.model.facts.costs import SAVED
from graphwidget.model.store import GraphStore

_FIELDS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "parameters": ("Parameters", "{:,}".format),
    "trainable": ("Trainable", "{:,}".format),
    "flops": ("FLOPs", lambda n: scaled(n, ("", "k", "M", "G", "T", "P", "E"))),
    "saved_bytes": ("Saved", lambda n: scaled(n, ("B", "KiB", "MiB", "GiB", "TiB"), 1024)),
    "seconds": ("Forward", lambda s: scaled(s * 1e6, ("us", "ms", "s"))),
    "backward_seconds": ("Backward", lambda s: scaled(s * 1e6, ("us", "ms", "s"))),
}


class SummaryRow(NamedTuple):
    parts: tuple[Cluster, ...] | tuple[Node, ...]
    """Like modules, or the ops of one kind that lie outside every module."""
    level: int
    label: str
    class_name: str
    """With their number, if there are several parts."""
    output: str
    cost: Cost
    """Of all parts together."""


class Summary(Table):
    """Prints as text, and shows as HTML in a notebook."""

    def __init__(self, name: str, rows: list[SummaryRow], total: Cost, notes: list[str]) -> None:
        self.rows, self.total, self.notes = rows, total, notes
        fields = [
            field
            for field in _FIELDS
            if (field in ("parameters", "flops") or getattr(total, field) is not None)
            and not (field == "trainable" and total.trainable == total.parameters)
        ]
        columns = [*map(Column, ("Module", "Class", "Output"))]
        columns += [Column(_FIELDS[field][0], is_number=True) for field in fields]
        lines = [
            ["  " * row.level + row.label, row.class_name, row.output, *_cells(row.cost, fields)]
            for row in rows
        ]
        footer = ["Total", name, "", *_cells(total, fields)]
        self.fields, self.columns, self.lines, self.footer = fields, columns, lines, footer
        super().__init__(columns, lines, footer, notes)


def summarize(graph: GraphStore, depth: int | None = None) -> Summary:
    costs = costs_of_graph(graph)
    blocks = LikeBlocks(costs)
    roots = blocks.groups([c for c in graph.editor.by_path.values() if c.parent is None])
    if loose := _loose_ops(graph):
        roots = sorted([*roots, *loose], key=lambda group: start_of(group.parts[0]))
    lines, is_cut = outline(roots, blocks.children, depth)
    rows = [_row(costs, level, group) for level, group in lines]
    total = costs.of(graph)
    return Summary(graph.name, rows, total, _notes(graph, rows, total, is_cut))


def _loose_ops(graph: GraphStore) -> list[Group]:
    """Those outside every module that cost something, such as a loss."""
    by_op: dict[str, list[Node]] = {}
    for node in graph.nodes:
        if node.cluster is None and node.kind == "op":
            by_op.setdefault(node.op, []).append(node)
    return [
        Group(op, tuple(nodes))
        for op, nodes in by_op.items()
        if not graph.clusters or kind_of(op) is not Kind.FREE or any(map(_holds_memory, nodes))
    ]


def _holds_memory(node: Node) -> bool:
    return bool(SAVED.of(node)) or any(v.producer.kind == "parameter" for v in node.inputs)


def _row(costs: GraphCosts, level: int, group: Group) -> SummaryRow:
    parts, last = group.parts, group.parts[-1]
    if isinstance(last, Node):
        name, shapes = "op", {_shape(node.output) for node in parts}
        output = shapes.pop() if len(shapes) == 1 else ""
    else:
        name = last.class_name or ""
        output = _shape(result) if (result := result_of(last)) else ""
    name = f"{len(parts):,} × {name}".rstrip() if len(parts) > 1 else name
    return SummaryRow(parts, level, group.label, name, output, costs.of(*parts))


def _shape(value: Value) -> str:
    return "?" if value.shape is None else value.type_text().removeprefix(value.dtype or "")


def _cells(cost: Cost, fields: list[str]) -> list[str]:
    cells = []
    for field in fields:
        if (number := getattr(cost, field)) is None:
            cells.append("" if field.endswith("seconds") else "?")
        else:
            is_partial = field == "flops" and bool(cost.not_counted)
            cells.append(">= " * is_partial + (_FIELDS[field][1](number) if number else "0"))
    return cells


def _notes(graph: GraphStore, rows: list[SummaryRow], total: Cost, is_cut: bool) -> list[str]:
    notes = []
    if total.parameters and total.trainable is not None:
        frozen = total.parameters - total.trainable
        notes.append(f"Parameters: {total.trainable:,} trainable, {frozen:,} frozen.")
    if any(len(row.parts) > 1 for row in rows):
        notes.append("A line with × has the sum of that many.")
    if total.not_counted:
        notes.append(f"FLOPs not counted: {total.not_counted_text()}.")
    if total.flops is None and any(type(n) is not int for v in graph.inputs for n in v.shape or ()):
        notes.append(
            "Some sizes are not fixed. For an ONNX file, load(path, inputs=...) fixes them."
        )
    if graph.error:
        notes.append(f"The run ended at {graph.error.node.name!r}, which raised.")
    if is_cut:
        notes.append(f"depth={max(row.level for row in rows) + 2} shows the next level.")
    return notes
