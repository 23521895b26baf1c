"""What differs between releases of PyTorch, with a slower way where a private name is missing."""

import math
import sys
from typing import Any

import torch

from graphwidget.capture.core.patching import Patcher


def storage_use_count(storage: Any) -> float:
    """How many tensors and objects hold `storage`. CPU builds before 2.8 cannot tell."""
    count = getattr(torch._C, "_storage_Use_Count", None)
    return math.inf if count is None else int(count(storage._cdata))


def disable_compilation(patcher: Patcher) -> None:
    if hasattr(torch.compiler, "set_stance"):
        patcher.enter(torch.compiler.set_stance("force_eager"))
        return
    # Before 2.6, a compiled function installs its compiler through one of these on each call.
    frames = sys.modules["torch._dynamo.eval_frame"]
    name = "_maybe_set_eval_frame" if hasattr(frames, "_maybe_set_eval_frame") else "set_eval_frame"
    patcher.replace(frames, name, lambda install: lambda _: install(None))
