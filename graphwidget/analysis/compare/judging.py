"""The verdict on one pair of values: does the error of the operands explain theirs?"""

import math
from typing import Literal, NamedTuple

from graphwidget.analysis.compare import tolerance
from graphwidget.analysis.compare.arguments import Change
from graphwidget.analysis.compare.distance import Distance
from graphwidget.analysis.compare.measuring import Meter
from graphwidget.analysis.compare.pairing import Pairing
from graphwidget.analysis.compare.replaying import Replay
from graphwidget.analysis.compare.tolerance import EXACT, FLOAT32, Precision
from graphwidget.analysis.structure import is_leaf
from graphwidget.model import Graph, Value

# How much an op that cannot be replayed may magnify the error of its operands.
GAIN = 8
# How many times an op may round, if it rounds its operands first or what it does is not known.
HIDDEN_ROUNDINGS = 4


class Judgement(NamedTuple):
    kind: Literal["rounding", "choice", "slight", "fault"]
    """choice: rounding tipped a discrete result. slight: a real change within the tolerance."""
    note: str = ""
    is_certain: bool = False
    """The op was replayed, so no error of its operands, however large, is the cause."""


class Judge:
    """With an `rtol` of the user's, that bounds each value's whole error and nothing is excused."""

    def __init__(
        self, a: Graph, b: Graph, meter: Meter, pairing: Pairing, rtol: float | None, atol: float
    ) -> None:
        self.meter, self.pairing, self.rtol, self.atol = meter, pairing, rtol, atol
        self._precisions = tolerance.precisions(a) | tolerance.precisions(b)
        self.coarsest = max(self._precisions.values(), default=EXACT)
        self.working = max(map(tolerance.working_precision, (a, b)))
        self._replay: Replay | None = None

    def precision(self, a: Value, b: Value) -> Precision:
        return max(self._precisions[a], self._precisions[b])

    def error(self, a: Value, b: Value, gap: Distance, ignoring: float = 0.0) -> float:
        peaks = self.rtol is not None or not self.precision(a, b).is_coarse or is_leaf(b.producer)
        return gap.relative(peaks=peaks, ignoring=ignoring)

    def is_close(self, a: Value, b: Value, gap: Distance) -> bool:
        """Whether the whole error is within what a single op may add."""
        if self.rtol is not None:
            return self.within(gap, self.rtol, self.atol)
        precision = self.precision(a, b)
        bound = precision.stored if is_leaf(a.producer) and is_leaf(b.producer) else precision.added
        return self.within(gap, bound, self.atol + precision.underflow)

    def is_lost(self, a: Value, b: Value, gap: Distance) -> bool:
        """Whether the error is past what rounding comes to in a well-conditioned run."""
        precision = self.precision(a, b)
        error = self.error(a, b, gap, self.atol + precision.underflow)
        return self.rtol is None and error > precision.accumulated

    @staticmethod
    def within(gap: Distance, bound: float, ignoring: float, *, peaks: bool = True) -> bool:
        return gap.gap_norm < math.inf and gap.relative(peaks=peaks, ignoring=ignoring) <= bound

    def replay(self, a: Value, b: Value) -> Replay:
        """The last one is kept, for an op with many results."""
        if self._replay is None or self._replay.nodes != (a.producer, b.producer):
            self._replay = Replay(a.producer, b.producer, self.pairing, self.meter)
        return self._replay

    def judge(self, a: Value, b: Value, gap: Distance, changes: list[Change]) -> Judgement:
        judgement = self._by_numbers(a, b, gap, changes)
        if not changes or judgement.kind == "fault" or self.rtol is not None or not gap.gap_norm:
            return judgement
        precision = self.precision(a, b)
        if all(change.is_rounding(precision.accumulated) for change in changes):
            return judgement
        replay = self.replay(a, b)
        effect = None if gap.is_bound else replay.effect(a, b, precision, precision.accumulated)
        if effect is None:
            if all(change.may_be_spelling(b.producer) for change in changes):
                return judgement
            return Judgement("slight" if judgement.kind == "rounding" else "fault")
        size = effect.relative(peaks=True, ignoring=self.atol)
        if size <= 8 * min(precision.epsilon, FLOAT32.epsilon):
            return judgement
        return Judgement("slight", f"That moves the result by {size:.2g}.")

    def _by_numbers(self, a: Value, b: Value, gap: Distance, changes: list[Change]) -> Judgement:
        if self.is_close(a, b, gap):
            return Judgement("rounding")
        precision = self.precision(a, b)
        plain = Judgement("fault", _disagreement(a, b, gap, self.error(a, b, gap)))
        if self.rtol is not None or is_leaf(b.producer) or is_leaf(a.producer):
            return plain
        replay = self.replay(a, b)
        inherited = self._inherited(replay)
        is_same_op = b.producer in self.pairing.twins and replay.has_same_operands and not changes
        if precision is EXACT:
            may_tip = is_same_op or self.pairing.at_boundaries
            return Judgement("choice") if may_tip and self._has_rounded_operand(replay) else plain
        if gap.gap_norm == math.inf:
            return plain
        if changes and all(change.is_rounding(precision.accumulated) for change in changes):
            return self._by_gain(a, b, gap, None)
        found = None if gap.is_bound else self._by_replay(a, b, is_same_op)
        return found or self._by_gain(a, b, gap, inherited)

    def _by_replay(self, a: Value, b: Value, is_same_op: bool) -> Judgement | None:
        replay, precision = self.replay(a, b), self.precision(a, b)
        bound = self._bound(replay, precision)
        noise = self.atol + precision.underflow
        effect = None if is_same_op else replay.effect(a, b, precision, bound)
        if effect is not None:
            # Weights that only one run has were rounded too.
            added, bound = effect, min(bound, 2 * precision.added)
        elif found := replay.added_error(a, b, precision, bound):
            added = found
        else:
            return None
        size = added.relative(peaks=True)
        if self.within(added, bound, noise) or self.within(
            added, bound, noise + self._noise(a, precision, of_operands=not is_same_op)
        ):
            return Judgement("rounding", f"It adds {size:.2g} to the error of its operands.")
        note = f"It adds {size:.2g} to the error of its operands, where {bound:.2g} is allowed."
        return Judgement("fault", note, is_certain=is_same_op)

    def _by_gain(
        self, a: Value, b: Value, gap: Distance, inherited: tuple[float, float] | None
    ) -> Judgement:
        """For ops that cannot be replayed."""
        precision, error = self.precision(a, b), self.error(a, b, gap)
        own = min(
            HIDDEN_ROUNDINGS * self._bound(self.replay(a, b), precision), precision.accumulated
        )
        if inherited is None or gap.is_bound:
            bound, noise = precision.accumulated, 0.0
            note = _disagreement(a, b, gap, error)
        else:
            relative, noise = inherited
            bound = own + GAIN * relative
            note = f"Its error is {error:.2g}, and that of its operands {relative:.2g}."
            if gap.is_rescaling and error > 2 * (precision.added + relative):
                bound, noise = 2 * (precision.added + relative), 0.0
        noise += self.atol + precision.underflow + self._noise(a, precision, of_operands=True)
        if self.error(a, b, gap, noise) <= bound:
            return Judgement("rounding")
        return Judgement("fault", note)

    def _bound(self, replay: Replay, precision: Precision) -> float:
        """What the ops of a region may add together."""
        roundings = max(
            sum(HIDDEN_ROUNDINGS if tolerance.rounds_operands(n) else 1 for n in region.computing)
            for region in (replay.in_a, replay.in_b)
        )
        return min(precision.added * max(roundings, 1), precision.accumulated)

    def _noise(self, value: Value, precision: Precision, *, of_operands: bool) -> float:
        if any(operand in self.meter.masks for operand in value.producer.inputs):
            return 0.0
        return tolerance.value_noise(value, precision, of_operands=of_operands)

    def _inherited(self, replay: Replay) -> tuple[float, float] | None:
        """The operands' largest relative and typical absolute error. None if one is not known."""
        relative = absolute = 0.0
        for ours in replay.operands:
            theirs = self.pairing.in_a[ours]
            gap = self.meter.values(theirs, ours)
            if gap is None and self.meter.is_blank(theirs, ours):
                continue
            if gap is None or gap.is_bound or gap.gap_norm == math.inf:
                return None
            relative = max(relative, gap.relative(peaks=not self.coarsest.is_coarse))
            absolute = max(absolute, gap.typical_gap)
        return relative, absolute

    def _has_rounded_operand(self, replay: Replay) -> bool:
        pairs = ((self.pairing.in_a[ours], ours) for ours in replay.operands)
        gaps = (self.meter.values(*pair) for pair in pairs if self.precision(*pair) is not EXACT)
        return any(gap is not None and gap.gap_norm > 0 for gap in gaps)


def _disagreement(a: Value, b: Value, gap: Distance, error: float) -> str:
    if gap.gap_norm < math.inf:
        if gap.is_bound:
            return f"It was not kept, but its statistics put its error at {error:.2g} or more."
        return f"Its error is {error:.2g}."
    if a.shape != b.shape:
        return f"It is {b.type_text()}, and was {a.type_text()}."
    if a.stats is None or b.stats is None:
        return "Its elements differ."
    counts = [f"{stats.nan:,} NaN and {stats.inf:,} Inf" for stats in (b.stats, a.stats)]
    if counts[0] == counts[1]:
        return "Its NaNs or infinities are in other places."
    return f"It has {counts[0]}, and had {counts[1]}."
