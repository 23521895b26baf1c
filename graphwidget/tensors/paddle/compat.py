"""The private members of Paddle that reading a tensor needs."""

from typing import Any


def is_allocated(tensor: Any) -> bool:
    """An empty tensor has an allocation, yet does not count as initialized."""
    is_empty = tensor._is_dense_tensor_hold_allocation() and not tensor.size
    return bool(tensor._is_initialized() or is_empty)
