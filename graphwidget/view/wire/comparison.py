"""Encodes a comparison. js/src/protocol/comparison.ts is the mirror."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphwidget.view.wire.packet import wire_float
from graphwidget.view.wire.structure import wire_shape

if TYPE_CHECKING:
    from graphwidget.analysis.compare import Comparison, Row


def encode_comparison(comparison: Comparison, rows: Sequence[Row | None]) -> dict[str, Any]:
    """`rows` has the comparison's row for each value of B, in the order of the wire."""
    report = comparison.report
    return {
        "outcome": report.outcome,
        "headline": report.headline,
        "reason": report.reason,
        "notes": list(report.notes),
        "addedNodeIds": [node.id for node in report.added],
        "changed": [{"nodeId": node.id, "text": text} for node, text in report.changed],
        "names": [comparison.a.name, comparison.b.name],
        "firstNodeId": comparison.first and comparison.first.id,
        "removed": [
            {"name": node.name, "op": node.op, "cluster": node.cluster and node.cluster.path}
            for node in comparison.removed
        ],
        "rows": [row and _compared_value(row) for row in rows],
    }


def _compared_value(row: Row) -> list[Any]:
    if row.a is None:
        return [None, ["not compared", wire_float(row.error)], None, row.note]
    return [
        {"name": row.a.name, "dtype": row.a.dtype, "shape": wire_shape(row.a.shape)},
        [row.status, wire_float(row.error)],
        row.grad_status and [row.grad_status, wire_float(row.grad_error)],
        row.note,
    ]
