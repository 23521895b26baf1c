"""Tells the upkeep of weights from the computation, so that it does not flood the picture."""

import weakref
from typing import Any

import torch

from graphwidget.capture.pytorch.keeping import Keeper
from graphwidget.tensors.torch_arrays import unobserved


class WeightUpdates:
    """Clipping, zeroing and hand-written steps all start from a parameter's `.grad`."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._derived: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._started = False

    def note_grad(self, owner: Any, grad: Any) -> None:
        if grad is not None and isinstance(owner, torch.nn.Parameter):
            self.note_results([grad])
            self._started = True

    def note_results(self, tensors: list[Any]) -> None:
        for tensor in tensors:
            self._derived[id(tensor)] = tensor

    def includes(self, operands: list[Any], written: list[Any]) -> bool:
        """Whether an op reads or writes gradients, and involves no activation."""
        if not self._started:
            return False
        derived = [id(tensor) in self._derived for tensor in operands]
        if not any(derived):
            return False
        if any(id(tensor) in self._derived for tensor in written):
            return True
        return all(
            is_derived or self._is_weight(tensor)
            for tensor, is_derived in zip(operands, derived, strict=True)
        )

    def _is_weight(self, tensor: Any) -> bool:
        with unobserved():
            memory = self._keeper.memory_of(tensor)
        return isinstance(tensor, torch.nn.Parameter) or (memory is not None and memory.weight)
