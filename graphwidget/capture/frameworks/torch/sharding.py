"""Modules whose weights FSDP gathers, or accelerate loads, only for the length of a call."""

from functools import lru_cache

import torch

from graphwidget.capture.frameworks.torch import compat

_SHARDED_CLASSES = frozenset(("FSDPModule", "FullyShardedDataParallel"))


def is_sharded(module: torch.nn.Module) -> bool:
    kind: type = type(module)
    return _is_sharded_class(kind)


@lru_cache(maxsize=256)
def _is_sharded_class(kind: type) -> bool:
    return any(cls.__name__ in _SHARDED_CLASSES for cls in kind.__mro__)


def is_dispatched(module: torch.nn.Module) -> bool:
    """Whether accelerate moves its arguments, and perhaps its weights."""
    return compat.accelerate_hook(module) is not None


def moves_own_weights(module: torch.nn.Module) -> bool:
    """Otherwise accelerate makes new parameters for each call, or leaves the weights in place."""
    return is_sharded(module) or type(compat.accelerate_hook(module)).__name__ == "CpuOffload"


def is_gathered(module: torch.nn.Module) -> bool:
    """For FSDP2, which leaves the outermost module so between its forward and backward passes."""
    return not all(hasattr(weight, "placements") for weight in module.parameters())
