"""Installs what a recording listens through, and removes all of it again."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.overrides import TorchFunctionMode

from graphwidget.capture.core.patching import Patcher

_thread_state = threading.local()


def current_context() -> object:
    """The innermost `isolated` block, or else the thread. A recording hears its own alone."""
    return getattr(_thread_state, "isolation", None) or threading.get_ident()


def isolate(patcher: Patcher) -> None:
    """Hide what follows from the recordings around it, until `patcher` closes."""
    patcher.on_close(setattr, _thread_state, "isolation", getattr(_thread_state, "isolation", None))
    patcher.on_close(_set_modes, _modes())
    _thread_state.isolation = object()
    _stop_intercepting()


class Interceptor(TorchFunctionMode):
    def __init__(self, handle: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self._handle = handle

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(func, args, kwargs or {})

    def install(self, patcher: Patcher) -> None:
        # A sampled step starts and ends inside the user's blocks, so others may lie on top.
        patcher.on_close(lambda: _set_modes([mode for mode in _modes() if mode is not self]))
        torch._C._push_on_torch_function_stack(self)


def is_intercepting() -> bool:
    enabled = torch._C._is_torch_function_mode_enabled()
    return enabled and isinstance(torch.overrides._get_current_function_mode(), Interceptor)


@contextmanager
def unintercepted() -> Iterator[None]:
    modes = _modes()
    try:
        _stop_intercepting()
        yield
    finally:
        _set_modes(modes)


def _modes() -> list[Any]:
    return list(torch.overrides._get_current_function_mode_stack())


def _set_modes(modes: list[Any]) -> None:
    while torch._C._len_torch_function_stack():
        torch._C._pop_torch_function_stack()
    for mode in modes:
        torch._C._push_on_torch_function_stack(mode)


def _stop_intercepting() -> None:
    _set_modes([mode for mode in _modes() if not isinstance(mode, Interceptor)])


# A data loader's workers would go on recording into a graph that nobody sees.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_intercepting)


def call_keywords() -> Callable[[], dict[str, Any]]:
    """For a global pre-hook to call: PyTorch does not tell it the module's keyword arguments."""
    caller = sys._getframe(2)
    return lambda: caller.f_locals.get("kwargs", {})


def report_module_calls(
    patcher: Patcher, enter: Callable[[Any, Any, Any], None], leave: Callable[[Any, Any], None]
) -> None:
    """Report this context's module calls. The hooks are global, so no model is touched."""
    context = current_context()

    def before(module: Any, args: Any) -> None:
        if current_context() == context:
            enter(module, args, call_keywords())

    def after(module: Any, _: Any, result: Any) -> None:
        if current_context() == context:
            leave(module, result)

    patcher.enter(module_hooks.register_module_forward_pre_hook(before))
    hook = patcher.enter(module_hooks.register_module_forward_hook(after, always_call=True))
    patcher.on_close(module_hooks._global_forward_hooks_always_called.pop, hook.id, None)
