"""The op that raised, read from a traceback: JAX checks shapes before it binds a primitive."""

import inspect
import traceback
from types import FrameType
from typing import Any, NamedTuple

from graphwidget.capture.core.containers import leaves
from graphwidget.capture.frameworks.jax.equations import is_library_file
from graphwidget.capture.frameworks.jax.leaves import is_array

_OP_MODULES = tuple(f"jax._src.{name}" for name in ("numpy", "lax", "nn", "random", "scipy", "ops"))
_WRAPPERS = ("op", "meth", "deferring_binary_op", "__call__", "<lambda>", "wrapper", "wrapped")


class FailedCall(NamedTuple):
    name: str
    operands: list[Any]
    line: tuple[str, int] | None
    staged: bool
    """It happened while JAX was tracing a function of the user, before any of that had run."""


def failed_call(error: BaseException) -> FailedCall:
    frames = list(traceback.walk_tb(error.__traceback__))
    users = [i for i, (f, _) in enumerate(frames) if not is_library_file(f.f_code.co_filename)]
    start = users[-1] if users else 0
    line = (frames[start][0].f_code.co_filename, frames[start][1]) if users else None
    # Below the last line of the user's or of Flax lies the call into JAX.
    last = max(i for i, (f, _) in enumerate(frames) if i == start or _package(f) == "flax")
    staged = any(f.f_code.co_name.startswith("trace_to_jaxpr") for f, _ in frames[:last])
    inside = [frame for frame, _ in frames[last + 1 :] if _package(frame) == "jax"]
    names = [f.f_code.co_name for f in inside if f.f_globals["__name__"].startswith(_OP_MODULES)]
    name = next((name for name in names if name not in _WRAPPERS), "raise")
    operands = next(filter(None, map(_array_arguments, inside)), [])
    return FailedCall(name.removeprefix("_operator").strip("_"), operands, line, staged)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _array_arguments(frame: FrameType) -> list[Any]:
    names, rest, keywords, variables = inspect.getargvalues(frame)
    arguments = [variables.get(name) for name in (*names, rest, keywords) if name]
    return [array for _, array in leaves(arguments, is_array)]
