"""The error at each module's result, and how much of it that module added."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphwidget.analysis.structure import is_leaf
from graphwidget.analysis.tables.levels import MOST_LINES, outline, result_of, start_of
from graphwidget.analysis.tables.table import Column, Table
from graphwidget.model import Cluster, Graph, Node, Value

_COLUMNS = (
    *map(Column, ("Module", "Class")),
    *(Column(title, is_number=True) for title in ("Error in", "Error out", "Added")),
    Column("Differs in"),
)
_LEGEND = (
    "Errors are relative. Added is the error of the result less the largest of the inputs'. "
    "A module that differs in nothing only magnifies the error that it is given."
)
_MOST_NAMED = 3

Part = Cluster | Node


class ModuleError(NamedTuple):
    part: Part
    """A cluster of `b`, or an op that lies outside all."""
    input_error: float | None
    error: float | None
    added: float | None
    differences: tuple[str, ...]
    """How it is unlike the other run's. With none, it only magnifies what it is given."""


class ErrorSummary(Table):
    """Prints as text, and shows as HTML in a notebook."""

    def __init__(self, rows: list[tuple[int, ModuleError]], title: str, notes: list[str]) -> None:
        self.rows = [row for _, row in rows]
        lines = [
            ["  " * level + _label(part), _class(part), *map(_number, errors), ", ".join(unlike)]
            for level, (part, *errors, unlike) in rows
        ]
        super().__init__(_COLUMNS, lines, None, notes, title)


def summarize_errors(
    b: Graph, errors: Mapping[Value, float], differences: Mapping[Node, str], depth: int | None
) -> ErrorSummary:
    """`errors` has the values that were measured against the other run."""
    carried = _carried(b, errors)
    loose = [n for n in b.nodes if n.cluster is None and n.inputs and n.output in errors]
    parts: list[Part] = [*b.clusters.values(), *loose]
    found = {part: _measured(part, errors, carried, differences) for part in parts}
    # Of the ops outside modules, those that matter.
    loose = [node for node in loose if found[node].differences or not b.clusters]
    loose = sorted(loose, key=lambda node: -(found[node].added or 0))[: MOST_LINES // 3]
    top: list[Part] = [cluster for cluster in b.clusters.values() if cluster.parent is None]
    lines, is_cut = outline(sorted([*top, *loose], key=start_of), _children, depth)
    notes = [_LEGEND]
    if any(found[part].error is None for _, part in lines):
        notes.append("? marks a result that was not compared.")
    if is_cut:
        notes.append(f"depth={max(level for level, _ in lines) + 2} shows the next level.")
    return ErrorSummary([(level, found[part]) for level, part in lines], _verdict(found), notes)


def _carried(b: Graph, errors: Mapping[Value, float]) -> dict[Value, float | None]:
    """A value without a partner carries the error of the nearest ones that it was made from."""
    carried: dict[Value, float | None] = dict(errors)
    for node in b.nodes:
        for value in node.outputs:
            if value not in carried:
                carried[value] = _largest([v for v in node.inputs if not _is_weight(v)], carried)
    return carried


def _measured(
    part: Part,
    errors: Mapping[Value, float],
    carried: Mapping[Value, float | None],
    differences: Mapping[Node, str],
) -> ModuleError:
    nodes, result = (
        ((part,), part.output) if isinstance(part, Node) else (part.nodes, result_of(part))
    )
    error = None if result is None else errors.get(result)
    given = [value for value in part.inputs if not _is_weight(value)]
    if result is not None and result.producer not in nodes:  # As a dropout that is switched off.
        given = [result]
    before = _largest(given, carried) if given else 0.0
    is_known = error is not None and before is not None and before < math.inf
    added = max((error or 0.0) - (before or 0.0), 0.0) if is_known else None
    unlike = {differences[node] for node in nodes if node in differences and node.kind == "op"}
    if added and not before and not unlike:
        unlike = {"result"}
    return ModuleError(part, before, error, added, tuple(sorted(unlike)))


def _largest(values: Sequence[Value], carried: Mapping[Value, float | None]) -> float | None:
    return max(
        (error for value in values if (error := carried.get(value)) is not None), default=None
    )


def _is_weight(value: Value) -> bool:
    return is_leaf(value.producer) and value.producer.kind != "input"


def _verdict(found: Mapping[Part, ModuleError]) -> str:
    """A module is passed over if one inside it accounts for half of what it adds."""
    inner: dict[Part | None, float] = {}
    for part, row in reversed([*found.items()]):
        if isinstance(part, Cluster):
            most = max((row.added or 0.0) * bool(row.differences), inner.get(part, 0.0))
            inner[part.parent] = max(inner.get(part.parent, 0.0), most)
    own = [r for r in found.values() if r.added and inner.get(r.part, 0.0) < r.added / 2]
    own = [row for row in own if row.differences]
    own.sort(key=lambda row: -(row.added or 0.0))
    named = [f"{_name(row.part)} ({_number(row.added)})" for row in own[:_MOST_NAMED]]
    if named:
        return f"Most error is added by {', then '.join(named)}."
    is_measured = any(row.added is not None for row in found.values())
    return (
        "No module that was compared adds an error of its own."
        if is_measured
        else "No module was compared."
    )


def _children(part: Part) -> Sequence[Part]:
    return part.nested if isinstance(part, Cluster) else ()


def _label(part: Part) -> str:
    return part.label if isinstance(part, Cluster) else part.name


def _name(part: Part) -> str:
    return part.path if isinstance(part, Cluster) else part.name


def _class(part: Part) -> str:
    return part.class_name or "" if isinstance(part, Cluster) else "op"


def _number(error: float | None) -> str:
    return "?" if error is None else f"{error:.2g}"
