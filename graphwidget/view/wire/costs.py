"""Encodes each op's costs and the summary table. js/src/protocol/costs.ts is the mirror."""

import sys
from typing import Any

from graphwidget.analysis.costs import GraphCosts, Summary, costs_of_graph, summarize
from graphwidget.analysis.costs.flops import Kind, kind_of
from graphwidget.model import Cluster, Graph, Node
from graphwidget.model.facts.costs import SAVED, TIMES, Times
from graphwidget.view.wire.packet import pack

MOST_ROWS = 1000


def encode_costs(graph: Graph, step: int | None) -> bytes:
    costs = costs_of_graph(graph)
    summary = summarize(graph, sys.maxsize)
    if len(summary.rows) > MOST_ROWS:
        summary = summarize(graph)
    ops = (_op(costs, node) for node in graph.nodes if node.kind == "op")
    header = {
        "step": step,
        "ops": [op for op in ops if any(op[1:])],
        "hasTotalFlops": summary.total.flops is not None,
        "table": _table(summary),
    }
    return pack(header, level=1)


def _op(costs: GraphCosts, node: Node) -> list[Any]:
    """The page adds up storages itself, since its own groups must count each once too."""
    cost = None if kind_of(node.op) is Kind.FREE else costs.of(node)
    flops, is_uncounted = (cost.flops or 0, bool(cost.not_counted)) if cost else (0, False)
    seconds, backward = TIMES.of(node) or Times()
    return [node.id, flops, is_uncounted, seconds or 0, backward or 0, SAVED.of(node) or ()]


def _table(summary: Summary) -> dict[str, Any]:
    rows = [
        {
            "parts": [part.path if isinstance(part, Cluster) else part.id for part in row.parts],
            "level": row.level,
            "cells": [row.label, *cells[1:]],
            "numbers": [getattr(row.cost, field) for field in summary.fields],
        }
        for row, cells in zip(summary.rows[:MOST_ROWS], summary.lines, strict=False)
    ]
    more = len(summary.rows) - len(rows)
    return {
        "titles": [column.title for column in summary.columns],
        "rows": rows,
        "total": summary.footer,
        "notes": summary.notes + [f"g.summary() has {more:,} more lines."] * bool(more),
    }
