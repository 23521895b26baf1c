"""B − A of two compared tensors, worked out window by window."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.tensors import Description, Index, State, Tensor


class DifferenceTensor(Tensor):
    def __init__(self, a: Tensor, b: Tensor) -> None:
        if a.description.shape != b.description.shape:
            raise GraphWidgetError(
                f"The shapes differ: {a.description.shape} against {b.description.shape}."
            )
        super().__init__(Description(b.description.shape, "float64"))
        self._a, self._b = a, b

    @property
    def state(self) -> State:
        states = (self._a.state, self._b.state)
        return next((state for state in states if state not in ("kept", "live")), "kept")

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        a, b = self._a.read(index), self._b.read(index)
        if a is None or b is None or not {a.dtype.kind, b.dtype.kind} <= set("biufc"):
            return None
        if {a.dtype.kind, b.dtype.kind} <= set("iu"):
            # Modular subtraction is exact where doubles would round both sides alike.
            high, low = b.astype(np.uint64), a.astype(np.uint64)
            with np.errstate(over="ignore"):
                return np.where(b >= a, (high - low).astype(float), -(low - high).astype(float))
        wide = np.result_type(a, b, np.float64)
        with np.errstate(all="ignore"):
            return np.where(a == b, 0, b.astype(wide) - a.astype(wide))
