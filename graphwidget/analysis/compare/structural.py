"""Added and removed ops, judged by their result against their operand. That takes one run alone."""

from graphwidget.analysis.compare.distance import Distance
from graphwidget.analysis.compare.judging import Judge, Judgement
from graphwidget.analysis.compare.regions import Region
from graphwidget.analysis.compare.tolerance import precision_of
from graphwidget.analysis.rearranging import moves_elements
from graphwidget.model import Node, Value


def judge_detour(judge: Judge, before: Value, after: Value, region: Region) -> Judgement:
    """`region` leads from `before` to `after`, and the other run goes without it."""
    gap = judge.meter.values(before, after)
    if gap is None:
        return Judgement("rounding")
    note = f"changes its operand {_amount(before, after, gap)}"
    precision = max(judge.precision(before, value) for n in region.nodes for value in n.outputs)
    # A trip through a dtype in which nothing is computed loses digits for no reason.
    precision = min(precision, max(judge.working, precision_of(after.dtype)))
    if judge.rtol is not None:
        return Judgement("rounding" if judge.is_close(before, after, gap) else "fault", note)
    bound = precision.added * max(len(region.computing), 1)
    ignoring = judge.atol + precision.underflow
    if not judge.within(gap, min(bound, precision.accumulated), ignoring):
        return Judgement("fault", note)
    # Several ops may undo each other but for rounding. One op has no such excuse.
    if len(region.computing) == 1 and gap.norm:
        typical = gap.norm / gap.count**0.5
        is_cast = len({value.dtype for n in region.nodes for value in (before, *n.outputs)}) > 1
        if gap.gap_peak - ignoring > precision.epsilon * (gap.peak if is_cast else typical):
            return Judgement("slight", note)
    return Judgement("rounding", note)


def changing_op(judge: Judge, before: Value, region: Region) -> Node:
    """The last op that reads `before` as it was, and makes something else of it."""
    unchanged, found = {before}, region.last
    for node in region.nodes:
        if unchanged.isdisjoint(node.inputs) or node.op == "view_update":
            continue
        gap = judge.meter.values(before, node.output)
        is_narrowing = precision_of(node.output.dtype) > judge.working
        is_copy = moves_elements(node) and node is not region.last and not is_narrowing
        if is_copy or (gap is not None and not gap.gap_norm):
            unchanged.update(node.outputs)
        elif is_narrowing or not moves_elements(node):
            found = node
    return found


def _amount(before: Value, after: Value, gap: Distance) -> str:
    if before.shape != after.shape:
        return f"from {before.type_text()} to {after.type_text()}"
    error = gap.relative(peaks=True)
    if error == float("inf"):
        return "where it has NaNs or infinities"
    return f"by {error:.2g}{' or more' * gap.is_bound}"
