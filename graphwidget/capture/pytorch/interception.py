"""Installs what a recording listens through, and removes all of it again."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.overrides import TorchFunctionMode

_thread_state = threading.local()


def current_context() -> object:
    """The innermost `isolated` block, or else the thread. A recording hears its own alone."""
    return getattr(_thread_state, "isolation", None) or threading.get_ident()


@contextmanager
def isolated() -> Iterator[None]:
    """Hide the block from the recordings around it."""
    outer = getattr(_thread_state, "isolation", None)
    try:
        _thread_state.isolation = object()
        with unintercepted():
            yield
    finally:
        _thread_state.isolation = outer


class Interceptor(TorchFunctionMode):
    def __init__(self, handle: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self._handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(func, args, kwargs or {})

    def __exit__(self, *_: object) -> None:
        # A sampled step starts and ends inside the user's blocks, so others may lie on top.
        _remove_modes(lambda mode: mode is self)


@contextmanager
def _without_modes(is_removed: Callable[[Any], bool]) -> Iterator[None]:
    stack = _remove_modes(is_removed)
    try:
        yield
    finally:
        _remove_modes(lambda _: True)
        for mode in stack:
            torch._C._push_on_torch_function_stack(mode)


def is_intercepting() -> bool:
    enabled = torch._C._is_torch_function_mode_enabled()
    return enabled and isinstance(torch.overrides._get_current_function_mode(), Interceptor)


def unintercepted() -> AbstractContextManager[None]:
    return _without_modes(lambda mode: isinstance(mode, Interceptor))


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
    """Report this context's module calls. The hooks are global, so no model is touched."""
    context = current_context()

    def before(module: Any, args: Any) -> None:
        if current_context() == context:
            enter(module, args, call_keywords())

    def after(module: Any, _: Any, result: Any) -> None:
        if current_context() == context:
            leave(module, result)

    with ExitStack() as stack:
        stack.enter_context(module_hooks.register_module_forward_pre_hook(before))
        hook = stack.enter_context(
            module_hooks.register_module_forward_hook(after, always_call=True)
        )
        stack.callback(module_hooks._global_forward_hooks_always_called.pop, hook.id, None)
        yield
