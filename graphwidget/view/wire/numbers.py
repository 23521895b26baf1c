"""Encodes all that new numbers change. js/src/protocol/decode-numbers.ts is the mirror."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

from graphwidget.home_folder import without_home
from graphwidget.model import Graph, Value
from graphwidget.tensors import Tensor
from graphwidget.view.what_if import WhatIf, encode_reruns
from graphwidget.view.wire.annotations import encode_annotations
from graphwidget.view.wire.comparison import encode_comparison
from graphwidget.view.wire.findings import encode_findings
from graphwidget.view.wire.packet import pack
from graphwidget.view.wire.structure import Structure
from graphwidget.view.wire.summaries import Summaries, encode_summaries

if TYPE_CHECKING:
    from graphwidget.analysis.blame import Finding
    from graphwidget.analysis.compare import Comparison, Row
    from graphwidget.analysis.diagnoses import Findings


class Encodable(Protocol):
    """What the encoder reads of a frame."""

    graph: Graph
    step: int | None
    edition: int
    what_if: WhatIf | None
    structure: Structure
    values: list[Value]
    findings: Findings | None
    comparison: Comparison | None
    compared_rows: list[Row | None]

    @property
    def excluded(self) -> dict[int, dict[str, Any]]: ...
    @property
    def finding(self) -> Finding | None: ...


def encode_numbers(
    frame: Encodable, *, read_deferred: bool, own: Summaries | None = None
) -> tuple[bytes, list[Tensor]]:
    """The packet, and the tensors whose summaries it still lacks. `own` are encoded already."""
    own = own or encode_summaries(slots_of(frame.values), read_deferred=read_deferred)
    body, pending, comparison = own.body, own.pending, None
    if frame.comparison is not None:
        partners = [row.a if row else None for row in frame.compared_rows]
        others = encode_summaries(slots_of(partners), read_deferred=read_deferred)
        comparison = encode_comparison(frame.comparison, frame.compared_rows)
        comparison.update(summaries=others.header, bodyStart=len(body))
        body, pending = body + others.body, pending + others.pending
    finding = frame.finding
    header = {
        **common_header(frame),
        "pending": len(pending) + (frame.findings is None),
        "summaries": own.header,
        "finding": finding
        and finding.node
        and {
            "nodeId": finding.node.id,
            "phase": finding.phase,
            "role": finding.role,
            "message": without_home(finding.message),
        },
        "diagnosis": None if frame.findings is None else encode_findings(frame.findings),
        "exclusions": frame.excluded,
        "comparison": comparison,
    }
    return pack(header, body, level=1), pending


def common_header(frame: Encodable) -> dict[str, Any]:
    """The fields for which no tensor is read."""
    return {
        "structure": frame.structure.key,
        "step": frame.step,
        "edition": frame.edition,
        "rows": len(frame.values),
        "annotations": encode_annotations(frame.graph, frame.values),
        "reruns": encode_reruns(frame.graph, frame.what_if),
    }


def slots_of(values: Iterable[Value | None]) -> list[Tensor | None]:
    return [
        tensor
        for value in values
        for tensor in ((None, None) if value is None else (value.tensor, value.grad_tensor))
    ]
