"""What the recorder assumes of JAX's insides, and what has moved since JAX 0.6 and Flax 0.10."""

from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import jax
from jax.experimental import xla_metadata
from jax.extend import core

from graphwidget.capture.core.frames import module_of_frame

_HOME = core if hasattr(core, "set_current_trace") else jax.core
set_current_trace = _HOME.set_current_trace
find_top_trace = _HOME.find_top_trace

_SCOPED = jax.make_user_context(False) if hasattr(jax, "make_user_context") else None
_OP_MODULES = tuple(f"jax._src.{name}" for name in ("numpy", "lax", "nn", "random", "scipy", "ops"))
_WRAPPERS = ("op", "meth", "deferring_binary_op", "__call__", "<lambda>", "wrapper", "wrapped")


def op_running_in(frame: FrameType) -> str | None:
    """The name of the array function that a frame of JAX belongs to."""
    name = frame.f_code.co_name
    is_op = module_of_frame(frame).startswith(_OP_MODULES) and name not in _WRAPPERS
    return name.removeprefix("_operator").strip("_") if is_op else None


def is_staging(frame: FrameType) -> bool:
    """Whether the frame is turning a function into a jaxpr."""
    return frame.f_code.co_name.startswith("trace_to_jaxpr")


def own_jit_cache() -> AbstractContextManager[Any]:
    """Keeps the jaxprs traced with module scopes apart from those traced without."""
    if _SCOPED is not None:
        return _SCOPED(True)  # type: ignore[no-any-return]
    # Metadata is part of the cache's key too, and changes no result.
    return xla_metadata.set_xla_metadata(graphwidget="trace")  # type: ignore[no-any-return]


def is_inlined(params: dict[str, Any]) -> bool:
    """Whether a `jit` has `inline=True`, which later releases turn into a member of an enum."""
    inline = params.get("inline", False)
    return getattr(inline, "name", inline) in (True, "JAX_EARLY", "JAX_LATE")


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are the carry."""
    if "num_consts" in params:
        return params["num_consts"], params["num_carry"]
    consts, carry, _ = params["ft_in"].unpack()
    return len(consts), len(carry)


def array_of(variable: Any) -> Any:
    """What an NNX variable holds, without running its hooks."""
    has_getter = hasattr(type(variable), "get_raw_value")
    return variable.get_raw_value() if has_getter else variable.raw_value


def set_array(variable: Any, array: Any) -> None:
    if hasattr(type(variable), "set_raw_value"):
        variable.set_raw_value(array)
    else:
        variable.raw_value = array
