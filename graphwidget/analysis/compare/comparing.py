"""`compare`: pair the values of two runs, judge each pair, and find where they part."""

import numbers
from collections.abc import Iterator

from graphwidget.analysis.compare import boundaries
from graphwidget.analysis.compare.judging import Judge
from graphwidget.analysis.compare.matching import match_nodes
from graphwidget.analysis.compare.parting import first_difference
from graphwidget.analysis.compare.result import Comparison, Row
from graphwidget.analysis.structure import is_leaf
from graphwidget.collector import paused_collector
from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model import Graph, Node, Value
from graphwidget.progress import Progress


@paused_collector()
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

    return Comparison(a, b, first_difference(a, b, rows, judge), tuple(rows))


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
