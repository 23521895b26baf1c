"""`compare`: pair the values of two runs, judge each pair, and find where they part."""

import numbers
from collections.abc import Iterator

from graphwidget.analysis.compare.backward import BackwardPass
from graphwidget.analysis.compare.forward import ForwardPass, in_order_of_use
from graphwidget.analysis.compare.judging import Judge
from graphwidget.analysis.compare.measuring import Meter
from graphwidget.analysis.compare.pairing import Pairing
from graphwidget.analysis.compare.reporting import write_report
from graphwidget.analysis.compare.result import Comparison, Fault, Row, place_of
from graphwidget.collector import paused_collector
from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model import Graph


@paused_collector()
def compare(
    a: Graph, b: Graph, *, rtol: float | None = None, atol: float | None = None
) -> Comparison:
    """Compare the values and gradients of two runs. `.first` is the node of `b` where they part.

    Each op may add as much to the error of its operands as rounding explains. With `rtol`, two
    values match if they differ by at most `atol` plus `rtol` times their size, whatever the cause.
    """
    _check_arguments(a, b, rtol, atol)
    meter = Meter(a, b)
    pairing = Pairing(a, b, meter)
    judge = Judge(a, b, meter, pairing, rtol, atol or 0.0)
    forward = ForwardPass(b, judge)
    backward = BackwardPass(forward, judge)

    rows = list(forward.rows.values())
    if not pairing.at_boundaries:
        kept = {row.a for row in rows if row.b and row.b.producer in pairing.twins}
        values = (value for node in in_order_of_use(a) for value in node.outputs)
        rows += [Row(value, None, "removed") for value in values if value not in kept]

    faults = [*forward.faults, *_failures(a, b, pairing), *backward.faults]
    first = min(faults, key=lambda fault: fault.is_slight, default=None)
    report = write_report(a, b, rows, first, forward, judge)
    return Comparison(a, b, first and first.node, tuple(rows), report)


def _failures(a: Graph, b: Graph, pairing: Pairing) -> Iterator[Fault]:
    """A run that raised may equal the other as far as it got."""
    if b.error and not (a.error and pairing.twins.get(b.error.node) is a.error.node):
        yield Fault(b.error.node, f"It raised: {b.error.message}")
    elif a.error and not b.error and b.nodes:
        twins = (ours for ours, theirs in pairing.twins.items() if theirs is a.error.node)
        note = f"A raised at {place_of(a.error.node)}: {a.error.message}"
        yield Fault(next(twins, b.nodes[-1]), note)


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
