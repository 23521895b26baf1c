"""Puts an edit's replacement in the place of a tensor, with autograd following."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch.overrides import handle_torch_function, has_torch_function

from graphwidget.capture.core.edits import Edits
from graphwidget.model.edits import Edit
from graphwidget.tensors import library_of
from graphwidget.tensors.torch.arrays import describe
from graphwidget.tensors.torch.compat import unobserved


class _Constant(torch.autograd.Function):
    """Sends no gradient back, yet keeps its result in the backward pass, to receive one."""

    @staticmethod
    def forward(_: Any, old: Any, new: Any) -> Any:
        return new.clone()

    @staticmethod
    def backward(*_: Any) -> tuple[None, None]:
        return None, None


def replacement(edits: Edits, edit: Edit, old: Any) -> Any:
    """A new tensor, laid out as `old` is, so that a later `view` or write finds what it expects."""
    with unobserved():
        new = edits.result(edit, describe(old), old.clone)
        if not isinstance(new, torch.Tensor):
            new = torch.from_numpy(np.array(library_of(new).to_numpy(new)))
        new = torch.empty_like(old).copy_(new)
        return _Constant.apply(old, new) if old.requires_grad and not new.requires_grad else new


def edit(tensor: torch.Tensor, change: Callable[[Any], Any], *, inplace: bool) -> Any:
    """`change(tensor)`, which modes hear as an op of this name."""
    if has_torch_function((tensor,)):
        return handle_torch_function(edit, (tensor,), tensor, change, inplace=inplace)
    return change(tensor)


def apply(edits: Edits, edit: Edit, tensor: torch.Tensor, *, in_place: bool) -> Any:
    new = replacement(edits, edit, tensor)
    with unobserved():
        return tensor.copy_(new) if in_place else new


def saving_copies() -> AbstractContextManager[Any]:
    """An op such as `relu_` saves its result for backward, and the edit then overwrites that."""
    return torch.autograd.graph.saved_tensors_hooks(_copy, lambda saved: saved)


def _copy(tensor: torch.Tensor) -> Any:
    with unobserved():
        return tensor.detach().clone()
