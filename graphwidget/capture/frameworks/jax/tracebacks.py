"""The op that raised, read from a traceback: JAX checks shapes before it binds a primitive."""

import inspect
import traceback
from types import FrameType
from typing import Any, NamedTuple

from graphwidget.capture.core.containers import leaves
from graphwidget.capture.core.frames import package_of_frame
from graphwidget.capture.frameworks.jax import compat
from graphwidget.capture.frameworks.jax.equations import is_library_file
from graphwidget.capture.frameworks.jax.leaves import is_array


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
    last = max(i for i, (f, _) in enumerate(frames) if i == start or package_of_frame(f) == "flax")
    staged = any(compat.is_staging(f) for f, _ in frames[:last])
    inside = [frame for frame, _ in frames[last + 1 :] if package_of_frame(frame) == "jax"]
    name = next(filter(None, map(compat.op_running_in, inside)), "raise")
    operands = next(filter(None, map(_array_arguments, inside)), [])
    return FailedCall(name, operands, line, staged)


def _array_arguments(frame: FrameType) -> list[Any]:
    names, rest, keywords, variables = inspect.getargvalues(frame)
    arguments = [variables.get(name) for name in (*names, rest, keywords) if name]
    return [array for _, array in leaves(arguments, is_array)]
