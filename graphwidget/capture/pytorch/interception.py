"""Installs what a recording listens through, and removes all of it again."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.overrides import TorchFunctionMode

_FAST_PATH_CHECKERS = ("torch.nn.modules.activation", "torch.nn.modules.transformer")


class Interceptor(TorchFunctionMode):
    def __init__(self, handle: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self._handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(func, args, kwargs or {})

    def __exit__(self, *_: object) -> None:
        # A sampled step starts and ends inside the user's blocks, so others may lie on top.
        _remove_modes(lambda mode: mode is self)

    def suspended(self) -> AbstractContextManager[None]:
        return _without_modes(lambda mode: mode is self)


@contextmanager
def _without_modes(is_removed: Callable[[Any], bool]) -> Iterator[None]:
    stack = _remove_modes(is_removed)
    try:
        yield
    finally:
        _remove_modes(lambda _: True)
        for mode in stack:
            torch._C._push_on_torch_function_stack(mode)


def _remove_modes(is_removed: Callable[[Any], bool]) -> list[Any]:
    """Returns the whole stack as it was."""
    count = torch._C._len_torch_function_stack()
    stack = [torch._C._pop_torch_function_stack() for _ in range(count)][::-1]
    for mode in stack:
        if not is_removed(mode):
            torch._C._push_on_torch_function_stack(mode)
    return stack


def _stop_intercepting() -> None:
    _remove_modes(lambda mode: isinstance(mode, Interceptor))


# A data loader's workers would go on recording into a graph that nobody sees.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_intercepting)


def call_keywords() -> Callable[[], dict[str, Any]]:
    """For a global pre-hook to call: PyTorch does not tell it the module's keyword arguments."""
    caller = sys._getframe(2)
    return lambda: caller.f_locals.get("kwargs", {})


@contextmanager
def module_calls(
    enter: Callable[[Any, Any, Any], None], leave: Callable[[Any, Any], None]
) -> Iterator[None]:
    """Report this thread's module calls. The hooks are global, so no model is touched."""
    thread = threading.get_ident()

    def before(module: Any, args: Any) -> None:
        if threading.get_ident() == thread:
            enter(module, args, call_keywords())

    def after(module: Any, _: Any, result: Any) -> None:
        if threading.get_ident() == thread:
            leave(module, result)

    with quiet_global_hooks(), ExitStack() as stack:
        stack.enter_context(module_hooks.register_module_forward_pre_hook(before))
        hook = stack.enter_context(
            module_hooks.register_module_forward_hook(after, always_call=True)
        )
        stack.callback(module_hooks._global_forward_hooks_always_called.pop, hook.id, None)
        yield


@contextmanager
def quiet_global_hooks() -> Iterator[None]:
    """A compiled model warns that global hooks fire twice, which these allow for."""
    entry = ("ignore", re.compile(r"Using `torch.compile\(module\)` when"), UserWarning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        if entry in filters:
            filters.remove(entry)


@contextmanager
def eager_execution() -> Iterator[None]:
    """Run compiled code as it was written: its ops cannot be seen otherwise."""
    with ExitStack() as stack:
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


@contextmanager
def usual_fast_paths() -> Iterator[None]:
    """Attention layers avoid their fused kernels under any mode, which would change the bits."""
    original = torch.overrides.has_torch_function

    def has_torch_function(args: Any) -> Any:
        if sys._getframe(1).f_globals.get("__name__") not in _FAST_PATH_CHECKERS:
            return original(args)
        with _without_modes(lambda mode: isinstance(mode, Interceptor)):
            return original(args)

    torch.overrides.has_torch_function = has_torch_function
    try:
        yield
    finally:
        torch.overrides.has_torch_function = original
