"""Finds an optimizer that has not made itself known by a step."""

from collections.abc import Callable, Iterable
from types import FrameType, ModuleType
from typing import Any

import torch
from torch.optim.optimizer import Optimizer

from graphwidget.collector import referents

_SEARCH_DEPTH = 6
# A larger container is a data set or a library's table.
_MOST_REFERENTS = 2_000


def weights_of(optimizer: torch.optim.Optimizer) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def find_optimizer(frames: Iterable[FrameType], accept: Callable[[Any], object]) -> Any:
    """An optimizer that running code holds, in its variables or a few references beyond."""
    level = [
        value for frame in frames for value in (*frame.f_locals.values(), *frame.f_globals.values())
    ]
    seen: set[int] = set()
    for _ in range(_SEARCH_DEPTH):
        holders = {id(x): x for x in level if id(x) not in seen}
        seen |= holders.keys()
        level = []
        for item in holders.values():
            kind = type(item)
            if issubclass(kind, Optimizer) and "param_groups" in vars(item) and accept(item):
                return item
            if not issubclass(kind, (type, ModuleType)):
                held = referents(item)
                level += held if len(held) <= _MOST_REFERENTS else ()
    return None
