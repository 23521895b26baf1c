"""The process-wide settings that a recording needs while it runs."""

import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch

from graphwidget.capture.pytorch.interception import is_intercepting, unintercepted

_FAST_PATH_CHECKERS = ("torch.nn.modules.activation", "torch.nn.modules.transformer")


class _Shared:
    """A process-wide setting that holds from its first user to its last, in any order."""

    def __init__(self, setting: Callable[[], AbstractContextManager[None]]) -> None:
        self._setting = setting
        self._stack = ExitStack()
        self._lock = threading.Lock()
        self._users = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._setting())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._stack.close()


@_Shared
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


@_Shared
@contextmanager
def eager_execution() -> Iterator[None]:
    """Run compiled code as it was written: its ops cannot be seen otherwise."""
    with ExitStack() as stack:
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


@_Shared
@contextmanager
def usual_fast_paths() -> Iterator[None]:
    """Attention layers avoid their fused kernels under any mode, which would change the bits."""
    original = torch.overrides.has_torch_function

    def has_torch_function(args: Any) -> Any:
        if sys._getframe(1).f_globals.get("__name__") not in _FAST_PATH_CHECKERS:
            return original(args)
        with unintercepted():
            return original(args)

    torch.overrides.has_torch_function = has_torch_function
    try:
        yield
    finally:
        torch.overrides.has_torch_function = original


@_Shared
@contextmanager
def visible_script_functions() -> Iterator[None]:
    """A scripted function passes no hook, so its result would seem to come from nowhere."""
    original = vars(torch.jit.ScriptFunction)["__call__"]

    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_intercepting():
            return torch.overrides.handle_torch_function(function, (), *args, **kwargs)
        return original(function, *args, **kwargs)

    torch.jit.ScriptFunction.__call__ = call
    try:
        yield
    finally:
        torch.jit.ScriptFunction.__call__ = original
