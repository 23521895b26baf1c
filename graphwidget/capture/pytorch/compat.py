"""What differs between releases of PyTorch, with a slower way where a private name is missing."""

import math
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch


def storage_use_count(storage: Any) -> float:
    """How many tensors and objects hold `storage`. CPU builds before 2.8 cannot tell."""
    count = getattr(torch._C, "_storage_Use_Count", None)
    return math.inf if count is None else int(count(storage._cdata))


def compilation_disabled() -> AbstractContextManager[Any]:
    if "torch._dynamo" not in sys.modules:
        return nullcontext()
    if hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("force_eager")  # type: ignore[no-any-return]
    return nullcontext()
