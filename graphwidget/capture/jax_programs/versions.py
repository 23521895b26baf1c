"""What JAX and Flax have moved or added since their last releases for Python 3.10."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
from jax.extend import core

_HOME = core if hasattr(core, "set_current_trace") else jax.core
set_current_trace = _HOME.set_current_trace
find_top_trace = _HOME.find_top_trace

_SCOPED = jax.make_user_context(False) if hasattr(jax, "make_user_context") else None


def own_jit_cache() -> AbstractContextManager[Any]:
    """Keeps the jaxprs traced with module scopes apart from those traced without."""
    return nullcontext() if _SCOPED is None else _SCOPED(True)


def array_of(variable: Any) -> Any:
    """What an NNX variable holds, without running its hooks."""
    has_getter = hasattr(type(variable), "get_raw_value")
    return variable.get_raw_value() if has_getter else variable.raw_value


def set_array(variable: Any, array: Any) -> None:
    if hasattr(type(variable), "set_raw_value"):
        variable.set_raw_value(array)
    else:
        variable.raw_value = array
