"""The process-wide settings that a recording needs while it runs."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.compat import disable_compilation
from graphwidget.capture.frameworks.torch.interception import unintercepted
from graphwidget.capture.frameworks.torch.unreported_calls import (
    SwapWeakrefs,
    complex_part,
    script_call,
)

_HOOK_WARNING = (
    "ignore",
    re.compile(r"Using `torch.compile\(module\)` when"),
    UserWarning,
    None,
    0,
)


def quiet_global_hooks() -> Patcher:
    """A compiled model warns that global hooks fire twice, which these allow for."""

    def install(own: Patcher) -> None:
        filters: Any = warnings.filters
        own.on_close(lambda: _HOOK_WARNING in filters and filters.remove(_HOOK_WARNING))
        filters.insert(0, _HOOK_WARNING)

    patcher = Patcher()
    patcher.share(quiet_global_hooks, install)
    return patcher


def usual_fast_paths() -> Patcher:
    """Attention layers avoid their fused kernels under any mode, which would change the bits."""

    def wrap(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def has_torch_function(args: Any) -> Any:
            if not compat.is_checking_fast_path():
                return original(args)
            with unintercepted():
                return original(args)

        return has_torch_function

    patcher = Patcher()
    patcher.replace(torch.overrides, "has_torch_function", wrap)
    return patcher


def make_calls_visible(patcher: Patcher) -> None:
    """Run compiled code as it was written, and report the calls that pass no function mode."""
    disable_compilation(patcher)
    patcher.replace(torch.jit.ScriptFunction, "__call__", script_call)
    patcher.replace(torch.Tensor, "real", complex_part)
    patcher.replace(torch.Tensor, "imag", complex_part)
    patcher.replace(torch.utils, "weakref", lambda _: SwapWeakrefs())
