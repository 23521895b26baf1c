"""The verdict on one pair of values."""

import math
from collections.abc import Callable

from graphwidget.analysis.compare import tolerance
from graphwidget.analysis.compare.distance import distance
from graphwidget.analysis.compare.result import Row, Verdict
from graphwidget.analysis.structure import is_leaf
from graphwidget.model import Graph, Value
from graphwidget.model.value import shapes_agree
from graphwidget.tensors import Tensor

Outcome = tuple[Verdict, float | None]


class Judge:
    """A tolerance that the user leaves out follows from the coarser of the two dtypes."""

    def __init__(self, a: Graph, b: Graph, rtol: float | None, atol: float | None) -> None:
        self._rtol, self._atol = rtol, atol
        self._precisions = tolerance.precisions(a) | tolerance.precisions(b)
        # A gradient has been through the whole graph.
        self._coarsest = max(self._precisions.values(), default=tolerance.EXACT)

    def row(self, a: Value, b: Value) -> Row:
        if a._grad_tensor is None and b._grad_tensor is None:
            return Row(a, b, *self.values(a, b))
        return Row(a, b, *self.values(a, b), *self._gradients(a, b))

    def values(self, a: Value, b: Value) -> Outcome:
        precision = max(self._precisions[a], self._precisions[b])
        rtol = max(tolerance.default_rtol(a, precision), tolerance.default_rtol(b, precision))
        peaks = self._rtol is not None or not precision.is_coarse or is_leaf(b.producer)
        return self._outcome(
            a._tensor, b._tensor, rtol, lambda: tolerance.value_noise(a, precision), peaks
        )

    @property
    def gradients_drift(self) -> bool:
        """Whether rounding alone may carry a gradient beyond its tolerance."""
        return self._coarsest.is_coarse and self._rtol is None

    def _gradients(self, a: Value, b: Value) -> Outcome:
        if a._grad_tensor is None or b._grad_tensor is None:
            return "not compared", None
        precision = self._coarsest
        # Rounding flips a ReLU here and there, which changes single elements by any amount.
        return self._outcome(
            a._grad_tensor,
            b._grad_tensor,
            precision.gradient,
            lambda: tolerance.gradient_noise(a, precision),
            peaks=self._rtol is not None,
        )

    def _outcome(
        self, a: Tensor, b: Tensor, default_rtol: float, noise: Callable[[], float], peaks: bool
    ) -> Outcome:
        if not shapes_agree(a.description.shape, b.description.shape):
            return "differs", math.inf
        data_a = a.read() if b.state in ("kept", "live") else None
        data_b = None if data_a is None else b.read()
        if data_a is None or data_b is None:
            return "not compared", None
        if data_a.shape != data_b.shape:
            return "differs", math.inf
        apart = distance(data_a, data_b)
        error = apart.relative(peaks=peaks)
        rtol = default_rtol if self._rtol is None else self._rtol
        if error <= rtol and error != math.inf:
            return "match", error
        atol = self._atol if self._atol is not None else noise() if self._rtol is None else 0.0
        close = error != math.inf and apart.relative(peaks=peaks, ignoring=atol) <= rtol
        return "match" if close else "differs", error
