"""Judges the gradients, from the loss back, each against those that it was made from."""

import math
from dataclasses import replace

from graphwidget.analysis.compare import tolerance
from graphwidget.analysis.compare.distance import Distance
from graphwidget.analysis.compare.forward import ForwardPass
from graphwidget.analysis.compare.judging import GAIN, HIDDEN_ROUNDINGS, Judge
from graphwidget.analysis.compare.measuring import between
from graphwidget.analysis.compare.result import Fault, Row, Verdict
from graphwidget.analysis.walks import pre_order
from graphwidget.model import Value


class BackwardPass:
    """Fills in the gradients' part of the rows."""

    def __init__(self, forward: ForwardPass, judge: Judge) -> None:
        self._judge, self._rows = judge, forward.rows
        self._values_differ = any(not fault.is_slight for fault in forward.faults)
        self._values_are_lost = any(value.readers for value in forward.lost)
        self.faults: list[Fault] = []
        for b in sorted(self._rows, key=lambda value: value.producer.id, reverse=True):
            row = self._rows[b]
            if row.a is not None and (row.a.grad_tensor or b.grad_tensor):
                status, error = self._outcome(row.a, b)
                self._rows[b] = replace(row, grad_status=status, grad_error=error)
        self.faults.sort(key=lambda fault: fault.node.id, reverse=True)

    def _outcome(self, a: Value, b: Value) -> tuple[Verdict, float | None]:
        judge = self._judge
        theirs, ours = a.grad_tensor, b.grad_tensor
        gap = between(theirs, ours) if theirs and ours else None
        if gap is None:
            return "not compared", None
        # Rounding flips a ReLU here and there, which changes single elements by any amount.
        error = gap.relative(peaks=judge.rtol is not None)
        status = self._status(a, b, gap, error)
        return ("not compared", None) if gap.is_bound and status != "differs" else (status, error)

    def _status(self, a: Value, b: Value, gap: Distance, error: float) -> Verdict:
        judge, precision = self._judge, self._judge.coarsest
        if judge.rtol is not None:
            if judge.within(gap, judge.rtol, judge.atol):
                return "match"
        elif error <= HIDDEN_ROUNDINGS * precision.added:
            return "match"

        received = self._rows_after(b)
        follows_fault = self._values_differ or any(r.grad_status == "differs" for r in received)
        if judge.rtol is None:
            noise = judge.atol + precision.underflow + tolerance.gradient_noise(a, precision)
            excess = gap.relative(peaks=False, ignoring=noise)
            if follows_fault and excess > HIDDEN_ROUNDINGS * precision.added:
                return "differs"
            if self._is_rounding(b, gap, excess, received):
                return "match" if error <= precision.gradient else "not compared"
            if self._values_are_lost and _has_no_new_nonfinite(a, b):
                return "not compared"
        if not follows_fault:
            readers = b.consumers
            how = f"an error of {error:.2g}" if error < math.inf else "other NaNs or infinities"
            note = f"The values agree, but the gradient of {b.name!r} has {how}."
            self.faults.append(Fault(readers[0] if len(readers) == 1 else b.producer, note))
        return "differs"

    def _is_rounding(self, b: Value, gap: Distance, excess: float, received: list[Row]) -> bool:
        precision = self._judge.coarsest
        operands = (self._rows.get(v) for reader in b.readers for v in reader.inputs)
        errors = [row.error for row in (*received, *operands) if row and row.a]
        inherited = max(filter(None, [*errors, *(r.grad_error for r in received)]), default=0.0)
        if gap.is_rescaling and excess > HIDDEN_ROUNDINGS * (precision.added + inherited):
            return False
        if excess == math.inf:
            return False
        # At low precision the error creeps up, most of all in the long sums that weights get.
        if precision.is_coarse and b.producer.kind == "parameter":
            return True
        return excess <= max(precision.gradient, GAIN * inherited)

    def _rows_after(self, value: Value) -> list[Row]:
        """Those of the results of its readers, looking through added ops such as casts."""

        def onward(earlier: Value) -> list[Value]:
            if earlier is not value and earlier in self._rows and self._rows[earlier].a:
                return []
            return [result for reader in earlier.readers for result in reader.outputs]

        found = pre_order([value], onward)
        return [self._rows[v] for v in found if v is not value and v in self._rows]


def _has_no_new_nonfinite(a: Value, b: Value) -> bool:
    found = [bool(stats and stats.nan + stats.inf) for stats in (a.grad_stats, b.grad_stats)]
    return found[0] == found[1]
