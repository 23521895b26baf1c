"""Replacements that report the calls which PyTorch tells no function mode about."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import handle_torch_function

from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.interception import is_intercepting


def script_call(original: Callable[..., Any]) -> Callable[..., Any]:
    """The result of a scripted function would seem to come from nowhere."""

    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_intercepting():
            return handle_torch_function(function, (), *args, **kwargs)
        return original(function, *args, **kwargs)

    return call


def complex_part(original: Any) -> property:
    """`z.real = a` would leave no edge from `a`."""

    def get(tensor: torch.Tensor) -> Any:
        return original.__get__(tensor)

    def put(tensor: torch.Tensor, part: Any) -> None:
        if is_intercepting():
            handle_torch_function(put, (), tensor, part)
        else:
            original.__set__(tensor, part)

    get.__name__, put.__name__ = original.__name__, f"set_{original.__name__}"
    return property(get, put)


def announce_swap(a: Any, b: Any) -> None:
    if is_intercepting():
        handle_torch_function(announce_swap, (), a, b)


class SwapWeakrefs:
    """Stands for the `weakref` module in `torch.utils`.

    `swap_tensors` refuses tensors that have weak references, which a recording must drop first.
    Replacing the function itself would miss those who imported it by name.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(weakref, name)

    def getweakrefs(self, tensor: torch.Tensor) -> list[Any]:
        if (other := compat.swapped_with(tensor)) is not None:
            announce_swap(tensor, other)
        return weakref.getweakrefs(tensor)
