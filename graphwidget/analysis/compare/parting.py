"""Of all that differs between two runs, the node where they part."""

import math

from graphwidget.analysis.compare import boundaries
from graphwidget.analysis.compare.judging import Judge
from graphwidget.analysis.compare.result import Row
from graphwidget.analysis.structure import is_leaf
from graphwidget.analysis.walks import pre_order
from graphwidget.model import Graph, Node, Value

SUDDEN_RISE = 8


def first_difference(a: Graph, b: Graph, rows: list[Row], judge: Judge) -> Node | None:
    absorbed = _absorbed_overflows(b, rows)
    return (
        _first_in_values(a, b, [row for row in rows if row.b not in absorbed], judge)
        or _first_in_gradients(rows, judge.gradients_drift)
        or min((value.producer for value in absorbed), key=lambda node: node.id, default=None)
    )


def _absorbed_overflows(b: Graph, rows: list[Row]) -> set[Value]:
    """Infinities of one run that change nothing further on, as `x ** 3` in a float16 GELU."""
    matching = {row.b for row in rows if row.status == "match"}
    absorbed: set[Value] = set()
    for row in reversed(rows):
        if row.a and row.b and row.error == math.inf and row.a.shape == row.b.shape:
            onward = [value for reader in row.b._consumers for value in reader.outputs]
            if onward and row.b not in b.outputs and all(v in matching for v in onward):
                absorbed.add(row.b)
                matching.add(row.b)
    return absorbed


def _first_in_values(a: Graph, b: Graph, rows: list[Row], judge: Judge) -> Node | None:
    added = {row.b for row in rows if row.b and row.status == "added"}
    for row in rows:
        if row.a and row.b and row.status == "differs":
            operands = zip(row.a.producer._inputs, row.b.producer._inputs, strict=False)
            culprits = (_added_cause(theirs, ours, added, judge) for theirs, ours in operands)
            return next(filter(None, culprits), row.b.producer)
    # With its last op added, removed or replaced, a run differs in nothing but its result.
    paired = {(row.a, row.b) for row in rows}
    for theirs, ours in boundaries.pair_outputs(a, b):
        if (theirs, ours) not in paired and judge.values(theirs, ours)[0] == "differs":
            return _added_cause(theirs, ours, added, judge) or ours.producer
    return None


def _added_cause(theirs: Value, ours: Value, added: set[Value], judge: Judge) -> Node | None:
    """Of the added ops that lead to `ours`, the first that took it away from `theirs`."""
    if ours not in added or judge.values(theirs, ours)[0] != "differs":
        return None
    chain = pre_order([ours], lambda value: (v for v in value.producer._inputs if v in added))
    changed = [
        value.producer
        for value in chain
        if value.shape == theirs.shape
        and not is_leaf(value.producer)
        and judge.values(theirs, value)[0] == "differs"
    ]
    return min(changed, key=lambda node: node.id, default=ours.producer)


def _first_in_gradients(rows: list[Row], drifting: bool) -> Node | None:
    """The op that the backward pass met first among those that sent a differing gradient."""
    by_value = {row.b: row for row in rows if row.b}
    suspects = []
    for value, row in by_value.items():
        if row.grad_status != "differs":
            continue
        readers = value.consumers
        received = _rows_after(value, by_value)
        if any(earlier.grad_status == "differs" for earlier in received):
            continue
        # At low precision the error creeps up, most of all in the long sums that weights get.
        inherited = max((earlier.grad_error or 0 for earlier in received), default=0)
        is_weight = value.producer.kind == "parameter"
        if drifting and (is_weight or (row.grad_error or 0) < SUDDEN_RISE * inherited):
            continue
        suspects.append(readers[0] if len(readers) == 1 else value.producer)
    return max(suspects, key=lambda node: node.id, default=None)


def _rows_after(value: Value, rows: dict[Value, Row]) -> list[Row]:
    """Those of the results of its readers, looking through added ops such as casts."""

    def onward(earlier: Value) -> list[Value]:
        if earlier is not value and (earlier not in rows or rows[earlier].status != "added"):
            return []
        return [result for reader in earlier._consumers for result in reader.outputs]

    return [rows[v] for v in pre_order([value], onward) if v is not value and v in rows]
