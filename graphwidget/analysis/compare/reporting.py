"""Puts a comparison into words, once for Python and the page."""

from collections import Counter
from collections.abc import Iterator

from graphwidget.analysis.compare.forward import ForwardPass
from graphwidget.analysis.compare.judging import Judge
from graphwidget.analysis.compare.randomness import is_random
from graphwidget.analysis.compare.result import (
    NEVER_WRITTEN,
    NO_NUMBERS,
    NOT_KEPT,
    OVERFLOWED,
    Fault,
    Report,
    Row,
    place_of,
)
from graphwidget.analysis.compare.tolerance import EXACT, precision_in_force
from graphwidget.model import Graph

_LOST = "lost in rounding"
_REASONS = {
    NOT_KEPT: "not kept",
    NO_NUMBERS: "without numbers",
    NEVER_WRITTEN: "never written",
    OVERFLOWED: "with an overflow",
}
# These hide nothing.
_HARMLESS = {("value", _REASONS[note]) for note in (NEVER_WRITTEN, OVERFLOWED)}


def write_report(
    a: Graph, b: Graph, rows: list[Row], first: Fault | None, forward: ForwardPass, judge: Judge
) -> Report:
    pairing = judge.pairing
    added = [] if pairing.at_boundaries else [n for n in b.nodes if n not in pairing.twins]
    removed = {row.a.producer for row in rows if row.a and row.status == "removed"}
    changed = [(node, str(change)) for node, found in forward.changes.items() for change in found]
    edits = [
        f"{_counted(len(items), noun)} {verb}"
        for items, noun, verb in (
            (changed, "argument", "changed"),
            (added, "op", "added"),
            (removed, "op", "removed"),
        )
        if items
    ]
    gaps = _not_compared(rows)
    is_complete = set(gaps) <= _HARMLESS
    compared = [row for row in rows if row.status in ("match", "differs")]

    if first is not None and first.after is not None:
        headline = f"The runs part between {place_of(first.after)} and {place_of(first.node)}."
    elif first is not None:
        headline = f"The runs part at {place_of(first.node)}."
    elif not compared:
        headline, is_complete = "Nothing could be compared.", False
    elif any(
        value in forward.lost for value in b.outputs if _was_measured(forward.rows.get(value))
    ):
        headline = "No fault in what was compared, but rounding changes an output."
    elif not is_complete:
        headline = "No fault in what was compared."
    elif edits:
        headline = f"No fault, with {' and '.join(edits)}."
    elif any(row.error or row.grad_error for row in compared):
        cause = "rounding explains" if judge.rtol is None else "the tolerance covers"
        headline = f"No fault: {cause} every difference."
    else:
        headline = "No difference found."
    if gaps:
        parts = (f"{_counted(count, noun)} {why}" for (noun, why), count in gaps.items())
        headline += f" Not compared: {', '.join(parts)}."

    notes = (
        " · ".join([*_tallies(rows), *edits, *_output_error(judge)]),
        _tolerance(judge),
        *_caveats(a, b, rows, forward, judge),
    )
    return Report(
        "fault" if first else "no fault" if is_complete else "incomplete",
        headline,
        first.note if first else "",
        tuple(filter(None, notes)),
        tuple(added),
        tuple(changed),
    )


def _not_compared(rows: list[Row]) -> Counter[tuple[str, str]]:
    gaps: Counter[tuple[str, str]] = Counter()
    for row in rows:
        if row.status == "not compared":
            whys = (why for note, why in _REASONS.items() if row.note.endswith(note))
            gaps["value", next(whys, _LOST)] += 1
    for row in rows:
        if row.a and row.b and row.grad_status == "not compared":
            if row.a.grad_tensor is None or row.b.grad_tensor is None:
                gaps["gradient", "of one run only"] += 1
            else:
                gaps["gradient", _REASONS[NOT_KEPT] if row.grad_error is None else _LOST] += 1
    return gaps


def _was_measured(row: Row | None) -> bool:
    return row is not None and not row.note.endswith(tuple(_REASONS))


def _tallies(rows: list[Row]) -> Iterator[str]:
    values, gradients = Counter(r.status for r in rows), Counter(r.grad_status for r in rows)
    for noun, tally in (("compared value", values), ("compared gradient", gradients)):
        if total := tally["match"] + tally["differs"]:
            yield f"{tally['differs']:,} of {_counted(total, noun)} differ"


def _output_error(judge: Judge) -> Iterator[str]:
    gaps = ((a, b, judge.meter.values(a, b)) for a, b in judge.pairing.outputs)
    errors = [(judge.error(a, b, gap), gap.is_bound) for a, b, gap in gaps if gap is not None]
    error, is_bound = max(errors, default=(0.0, False))
    if error:
        yield f"largest error in an output {error:.2g}{' or more' * is_bound}"


def _tolerance(judge: Judge) -> str:
    atol = f", after atol={judge.atol:g}" if judge.atol else ""
    if judge.rtol is not None:
        return f"Tolerance: a value's error may be rtol={judge.rtol:g}{atol}."
    if judge.coarsest is EXACT:
        return f"Tolerance: none, as there are no floats{atol}."
    return (
        f"Tolerance: an op may add {judge.coarsest.added:g} to the relative error of its "
        f"operands, for {judge.coarsest.name}{atol}."
    )


def _caveats(
    a: Graph, b: Graph, rows: list[Row], forward: ForwardPass, judge: Judge
) -> Iterator[str]:
    if judge.pairing.at_boundaries:
        yield "The runs share no ops, so only inputs, module results and outputs were compared."
    if len(a.outputs) != len(b.outputs):
        yield f"A has {_counted(len(a.outputs), 'output')}, and B has {len(b.outputs):,}."
    if origin := next(iter(forward.lost.values()), None):
        yield (
            f"Rounding alone took the runs apart at {place_of(origin)}, which magnifies the error "
            "of its operands or makes a choice from them."
        )
    if overflow := next((row.b for row in rows if row.note.endswith(OVERFLOWED)), None):
        yield f"{place_of(overflow.producer)} overflows in one run, and later ops absorb that."
    if any(_drew_the_same(row, judge) for row in rows):
        yield (
            "Random ops ran from one seed, as they do in one trace after another. "
            "Two plain calls would differ."
        )
    for name, graph in (("A", a), ("B", b)):
        reduced = Counter(precision_in_force(node) for node in graph.nodes)
        for precision, count in reduced.items():
            if precision is not EXACT:
                ops = _counted(count, "float32 op")
                yield f"In {name}, {ops} could compute in {precision.name}."


def _drew_the_same(row: Row, judge: Judge) -> bool:
    if not (row.a and row.b and is_random(row.b.producer)):
        return False
    gap = judge.meter.values(row.a, row.b)
    return row.status == "match" or (gap is not None and not gap.gap_norm)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
