"""`compare`: pair the values of two runs, judge each pair, and find where they part."""

import numbers
from collections.abc import Iterator

from graphwidget.analysis.compare import boundaries
from graphwidget.analysis.compare.judging import Judge
from graphwidget.analysis.compare.matching import match_nodes
from graphwidget.analysis.compare.result import Comparison, Row
from graphwidget.analysis.structure import is_leaf
from graphwidget.analysis.walks import pre_order
from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model import Graph, Node, Value
from graphwidget.progress import Progress

SUDDEN_RISE = 8


def compare(
    a: Graph, b: Graph, *, rtol: float | None = None, atol: float | None = None
) -> Comparison:
    """Compare the values and gradients of two runs. `.first` is the node of `b` where they part.

    Two values match if they differ by at most `atol` plus `rtol` times their size. Left out,
    both follow from the coarser dtype.
    """
    _check_arguments(a, b, rtol, atol)
    judge = Judge(a, b, rtol, atol)
    at_boundaries = boundaries.are_different_frameworks(a, b)
    if at_boundaries:
        partners = {ours: theirs for theirs, ours in boundaries.pair_boundaries(a, b, judge)}
    else:
        partners = {
            ours: theirs
            for node, twin in match_nodes(a, b).items()
            for ours, theirs in zip(node.outputs, twin.outputs, strict=False)
        }

    rows = []
    with Progress("Comparing", "values", len(partners)) as progress:
        for value in _in_order_of_use(b):
            if value in partners:
                rows.append(judge.row(partners[value], value))
                progress.advance()
            elif not at_boundaries:
                rows.append(Row(None, value, "added"))
    if not at_boundaries:
        kept = set(partners.values())
        rows += [Row(value, None, "removed") for value in _in_order_of_use(a) if value not in kept]

    first = _first_in_values(a, b, rows, judge) or _first_in_gradients(rows, judge.gradients_drift)
    return Comparison(a, b, first, tuple(rows))


def _check_arguments(a: object, b: object, rtol: object, atol: object) -> None:
    for graph in (a, b):
        if not isinstance(graph, Graph):
            raise InvalidTypeError(
                f"compare takes two graphs, as gw.trace and gw.load return, "
                f"not a {type(graph).__name__}."
            )
    for name, given in (("rtol", rtol), ("atol", atol)):
        if given is not None and not (isinstance(given, numbers.Real) and float(given) >= 0):
            raise InvalidValueError(f"{name} must be a number of at least 0, got {given!r}.")


def _in_order_of_use(graph: Graph) -> Iterator[Value]:
    """Creation order, but with each weight just before its first reader."""
    late = {n for n in graph.nodes if is_leaf(n) and n.kind != "input" and n.output._consumers}
    order: dict[Node, None] = {}
    for node in graph.nodes:
        if node not in late:
            order.update((v.producer, None) for v in node._inputs if v.producer in late)
            order[node] = None
    return (value for node in order for value in node.outputs)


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
        received = [by_value[v] for reader in readers for v in reader.outputs if v in by_value]
        if any(earlier.grad_status == "differs" for earlier in received):
            continue
        # At low precision the error creeps up, most of all in the long sums that weights get.
        inherited = max((earlier.grad_error or 0 for earlier in received), default=0)
        is_weight = value.producer.kind == "parameter"
        if drifting and (is_weight or (row.grad_error or 0) < SUDDEN_RISE * inherited):
            continue
        suspects.append(readers[0] if len(readers) == 1 else value.producer)
    return max(suspects, key=lambda node: node.id, default=None)
