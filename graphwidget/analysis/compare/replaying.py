"""The error that an op adds: what is left when the error of its operands is accounted for."""

from functools import cached_property
from typing import Any

import numpy as np

from graphwidget.analysis.compare.distance import Distance, distance
from graphwidget.analysis.compare.measuring import Meter
from graphwidget.analysis.compare.pairing import Pairing
from graphwidget.analysis.compare.regions import Region
from graphwidget.analysis.compare.tolerance import Precision
from graphwidget.analysis.rearranging import Array
from graphwidget.model import Node, Value


class Replay:
    """Runs the ops that made a pair of nodes again, on the operands of either run."""

    def __init__(self, theirs: Node, ours: Node, pairing: Pairing, meter: Meter) -> None:
        self.nodes = theirs, ours
        self.in_a, self.in_b = Region(theirs, pairing.in_b), Region(ours, pairing.in_a)
        self._pairing, self._meter = pairing, meter
        self._results: dict[tuple[Region, bool], list[Array]] = {}

    @cached_property
    def has_same_operands(self) -> bool:
        theirs, ours = self.nodes
        return tuple(map(self._pairing.in_a.get, ours.inputs)) == theirs.inputs

    @property
    def operands(self) -> list[Value]:
        """As values of `b`."""
        return [*self.in_b.operands, *(self._pairing.in_b[v] for v in self.in_a.operands)]

    def added_error(self, a: Value, b: Value, precision: Precision, fit: float) -> Distance | None:
        """Between `b`, and `a` moved by as much as the other operands move the result.

        None unless the replay reproduces one of the two within `fit`.
        """
        for region, own, other in ((self.in_b, b, a), (self.in_a, a, b)):
            replayed = self._result(region, own, precision)
            crossed = None if replayed is None else self._result(region, own, precision, True)
            if replayed is None or crossed is None:
                continue
            if self._fits(own, replayed, fit) or self._fits(other, crossed, fit):
                data: Any = other.data
                with np.errstate(all="ignore"):
                    expected = np.where(np.isfinite(data), data - crossed + replayed, data)
                gap = self._between(own, own.data, expected)
                if gap.gap_norm < np.inf:
                    return gap
        return None

    def effect(self, a: Value, b: Value, precision: Precision, fit: float) -> Distance | None:
        """Between the two computations on the same operands, which is free of rounding."""
        theirs, ours = self._result(self.in_a, a, precision), self._result(self.in_b, b, precision)
        if theirs is None or ours is None:
            return None
        if not (self._fits(a, theirs, fit) and self._fits(b, ours, fit)):
            return None
        crossed = self._result(self.in_b, b, precision, True)
        return None if crossed is None else self._between(a, theirs, crossed)

    def _result(
        self, region: Region, value: Value, precision: Precision, crossed: bool = False
    ) -> Array | None:
        if (region, crossed) not in self._results:
            partners = self._pairing.in_a if region is self.in_b else self._pairing.in_b
            dtype = np.float32 if precision.is_coarse else np.float64
            self._results[region, crossed] = region.replay(dtype, partners if crossed else None)
        results = self._results[region, crossed]
        return results[value.index] if results else None

    def _fits(self, value: Value, replayed: Array, fit: float) -> bool:
        return self._between(value, value.data, replayed).relative(peaks=False) <= fit

    def _between(self, like: Value, x: Any, y: Array) -> Distance:
        """Over the elements of `x` that count in `like`."""
        skip = self._meter.skip(like, like)
        return distance(x, y, skip and (lambda x, _, place: skip(x, x, place)))
