"""Installs what a recording listens through, and removes all of it again."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.overrides import TorchFunctionMode

from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.compat import function_modes, set_function_modes

_thread_state = threading.local()


def current_context() -> object:
    """The innermost `isolated` block, or else the thread. A recording hears its own alone."""
    return getattr(_thread_state, "isolation", None) or threading.get_ident()


def isolate(patcher: Patcher) -> None:
    """Hide what follows from the recordings around it, until `patcher` closes."""
    patcher.on_close(setattr, _thread_state, "isolation", getattr(_thread_state, "isolation", None))
    patcher.on_close(set_function_modes, function_modes())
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
        patcher.on_close(
            lambda: set_function_modes([mode for mode in function_modes() if mode is not self])
        )
        set_function_modes([*function_modes(), self])


def is_intercepting() -> bool:
    return isinstance(compat.active_function_mode(), Interceptor)


@contextmanager
def unintercepted() -> Iterator[None]:
    modes = function_modes()
    try:
        _stop_intercepting()
        yield
    finally:
        set_function_modes(modes)


def _stop_intercepting() -> None:
    set_function_modes([mode for mode in function_modes() if not isinstance(mode, Interceptor)])


# A data loader's workers would go on recording into a graph that nobody sees.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_intercepting)


def report_module_calls(
    patcher: Patcher, enter: Callable[[Any, Any, Any], None], leave: Callable[[Any, Any], Any]
) -> None:
    """Report this context's module calls. The hooks are global, so no model is touched."""
    context = current_context()

    def before(module: torch.nn.Module, args: Any) -> None:
        if current_context() == context:
            enter(module, args, compat.call_keywords())

    def after(module: torch.nn.Module, _: Any, result: Any) -> Any:
        return leave(module, result) if current_context() == context else None

    patcher.enter(module_hooks.register_module_forward_pre_hook(before))
    compat.hook_all_returns(patcher, after)
