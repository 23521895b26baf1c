"""What the recorder assumes of MLX, and finds out by trying where MLX does not tell."""

import inspect
import types
from typing import Any

import mlx.core as mx

from graphwidget.capture.core.patching import Patcher
from graphwidget.collector import referents

# Taken now: these are replaced while a trace runs.
ARRAY, _compile = mx.array, mx.compile
FUNCTION, TRANSFORMED = type(mx.add), type(mx.compile(lambda: None))


def inner_function(transformed: Any) -> Any:
    return next(filter(callable, reversed(referents(transformed))), None)


def only_calls(transformed: Any, inner: Any) -> bool:
    """Tell `compile` and `checkpoint` from `grad` and `vmap`, whose results share one type.

    Only the former pass a call without operands on, for `inner` to refuse before it runs.
    """
    if (
        not isinstance(inner, types.FunctionType)
        or inner.__code__.co_flags & inspect.CO_VARKEYWORDS
    ):
        return False
    try:
        transformed(**{"no such parameter": None})
    except (TypeError, ValueError) as error:
        return "unexpected keyword" in str(error)
    return False


def is_compiled(transformed: Any) -> bool:
    """Unlike `checkpoint`, `compile` refuses an argument that is no array or constant."""
    try:
        transformed(object(), **{"no such parameter": None})
    except (TypeError, ValueError) as error:
        return "[compile]" in str(error)
    return False


def stop_compiling(undo: Patcher) -> None:
    """Nothing can be evaluated while MLX compiles. It does not tell whether compiling is on."""
    runs = []

    @_compile
    def probe(x: Any) -> Any:
        runs.append(x)
        return -x

    for _ in range(2):
        probe(ARRAY(0))
    if len(runs) < 2:
        undo.on_close(mx.enable_compile)
    mx.disable_compile()


def seed_of(key: Any) -> int:
    """The seed that puts the global generator in the state `key`."""
    high, low = key.tolist()
    return int(high << 32 | low)
