"""What statistics, masks and unwritten memory say about a NaN or Inf."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.masks import Mask, find_masks
from graphwidget.analysis.unwritten import find_unwritten
from graphwidget.model import Graph, Value
from graphwidget.tensors import Tensor

Flaw = Literal["nan", "inf"]
FLAWS: tuple[Flaw, ...] = ("nan", "inf")
Clue = tuple[Value, Flaw]

_ALWAYS_FINITE = ("int", "uint", "qint", "quint", "bool", "string")


def can_be_flawed(tensor: Tensor) -> bool:
    return not (tensor.description.dtype or "").startswith(_ALWAYS_FINITE)


def holds(tensor: Tensor | None, flaw: Flaw) -> bool | None:
    """None where the numbers are unknown."""
    if tensor is not None and (not can_be_flawed(tensor) or tensor.is_surely_finite):
        return False
    stats = None if tensor is None else tensor.stats
    return None if stats is None else bool(getattr(stats, flaw))


def is_flawed(tensor: Tensor | None) -> bool:
    return any(holds(tensor, flaw) for flaw in FLAWS)


class Evidence:
    """A healthy graph is never searched for masks or unwritten elements."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def masks(self) -> dict[Value, Mask]:
        return find_masks(self.graph)

    @cached_property
    def unwritten(self) -> dict[Value, NDArray[np.bool_] | None]:
        return find_unwritten(self.graph)

    def holds(self, value: Value, flaw: Flaw) -> bool | None:
        """Among the elements that were written. None where that is unknown."""
        held = holds(value.tensor, flaw)
        if not held or value not in self.unwritten:
            return held
        flags = self.unwritten[value]
        if flags is not None and flags.all():
            return False
        places = self.places(value, flaw)
        return None if places is None else bool(places.any())

    def places(self, value: Value, flaw: Flaw) -> NDArray[Any] | None:
        """True at the written elements that have the flaw."""
        data, unwritten = value.data, self.unwritten.get(value, False)
        if data is None or unwritten is None or data.dtype.kind not in "fc":
            return None
        places = np.isnan(data) if flaw == "nan" else np.isinf(data)
        return np.asarray(places & np.logical_not(unwritten))

    def clue(self, value: Value) -> Clue | None:
        """The worse of a value's flaws."""
        return next(((value, flaw) for flaw in FLAWS if self.holds(value, flaw)), None)
