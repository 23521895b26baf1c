"""The private members of PyTorch that reading a tensor needs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

are_transforms_active: Callable[[], bool] = torch._C._are_functorch_transforms_active
is_wrapped: Callable[[torch.Tensor], bool] = torch._C._functorch.is_functorch_wrapped_tensor


def unobserved() -> AbstractContextManager[Any]:
    """Hide the block's ops from recordings, tensor subclasses and `torch.func` transforms."""
    return _outside_transforms() if are_transforms_active() else torch._C.DisableTorchFunction()


@contextmanager
def _outside_transforms() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._DisableFuncTorch():
        yield


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """The real tensor inside the wrappers of `vmap` and `grad`."""
    while is_wrapped(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def version_of(tensor: torch.Tensor) -> int:
    """Counts the writes to a tensor and its views."""
    return 0 if tensor.is_inference() else tensor._version


def is_zero_stand_in(tensor: torch.Tensor) -> bool:
    """Autograd stands in for some zero gradients with a tensor that has no memory."""
    return tensor._is_zerotensor()


def is_fake(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)


def dispatches_in_python(tensor: torch.Tensor) -> bool:
    """Such a subclass wraps other tensors, and its own storage holds nothing."""
    return torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)


def shard_of(tensor: torch.Tensor) -> torch.Tensor:
    """This rank's part of a DTensor, or else the tensor."""
    return getattr(tensor, "_local_tensor", tensor)


def stored_values(sparse: torch.Tensor) -> torch.Tensor:
    """Also of a COO tensor that is not coalesced."""
    return sparse._values() if sparse.is_sparse else sparse.values()


def stored_count(sparse: torch.Tensor) -> int:
    return sparse._nnz()
