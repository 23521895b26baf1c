"""What a tensor's statistics and an op's arguments say about NaN and Inf."""

import math
from typing import Literal

import numpy as np

from graphwidget.model import Node
from graphwidget.tensors import Tensor

Flaw = Literal["nan", "inf"]
FLAWS: tuple[Flaw, ...] = ("nan", "inf")

_ALWAYS_FINITE = ("int", "uint", "qint", "quint", "bool", "string")


def can_be_flawed(tensor: Tensor) -> bool:
    return not (tensor.description.dtype or "").startswith(_ALWAYS_FINITE)


def holds(tensor: Tensor | None, flaw: Flaw) -> bool | None:
    """None where the numbers are unknown."""
    if tensor is not None and not can_be_flawed(tensor):
        return False
    stats = None if tensor is None else tensor.stats
    return None if stats is None else bool(getattr(stats, flaw))


def is_flawed(tensor: Tensor | None) -> bool:
    return any(holds(tensor, flaw) for flaw in FLAWS)


def was_given_infinity(node: Node) -> bool:
    """Whether an argument spells out an infinity, as in `masked_fill(mask, -inf)`."""
    pending = list(node._attrs.values())
    seen: set[int] = set()
    while pending:
        argument = pending.pop()
        if isinstance(argument, list | tuple | dict) and id(argument) not in seen:
            seen.add(id(argument))
            pending.extend(argument.values() if isinstance(argument, dict) else argument)
        elif _is_infinite(argument):
            return True
    return False


def _is_infinite(argument: object) -> bool:
    if isinstance(argument, np.ndarray | np.generic):
        return argument.dtype.kind in "fc" and bool(np.isinf(argument).any())
    if isinstance(argument, str):
        return argument in ("inf", "-inf")
    return isinstance(argument, float) and math.isinf(argument)
