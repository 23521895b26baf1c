"""MLX has no hooks, so its functions and its array's methods are wrapped while a trace runs."""

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import mlx.core as mx

from graphwidget.capture.core.introspection import variables_of
from graphwidget.capture.core.operators import BINARY, COMPARISONS, UNARY
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.mlx.tracker import ARRAY, Tracker
from graphwidget.collector import referents

_TRANSFORMS = ("grad", "value_and_grad", "vmap")
_NO_OPS = ("eval", "async_eval", "export", "save", "seed", "issubdtype", "default_device")
_FUNCTION, _TRANSFORMED = type(mx.add), type(mx.compile(lambda: None))
_SPECIAL = {
    **{f"__{stem}__": op for stem, op in {**BINARY, **COMPARISONS, **UNARY}.items()},
    **{f"__{prefix}{stem}__": op for stem, op in BINARY.items() for prefix in "ri"},
    "__getitem__": "getitem",
    "__setitem__": "setitem",
}
_WRITING = frozenset(("__setitem__", *(f"__i{stem}__" for stem in BINARY)))


def intercept(recorder: Tracker, undo: Patcher) -> None:
    _stop_compiling(undo)
    for module in (mx, mx.fast, mx.fft, mx.linalg, mx.random):
        for name, item in list(vars(module).items()):
            if (wrapped := stand_in(recorder, item)) is not item:
                undo.set(module, name, wrapped)
    for name, module in list(sys.modules.items()):
        if name.startswith("mlx.nn"):
            _intercept_activations(recorder, module, undo)
    _intercept_methods(recorder, undo)
    call_custom = mx.custom_function.__call__

    def custom(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(_inner_function(function), "__name__", "custom_function")
        return recorder.apply(name, functools.partial(call_custom, function), args, kwargs)

    undo.set(mx.custom_function, "__call__", custom)


def stand_in(recorder: Tracker, item: Any) -> Any:
    """What records the calls of one of MLX's functions, or else `item` itself."""
    if item is ARRAY:
        return _constructor(recorder)
    if type(item) is _TRANSFORMED:
        inner = _inner_function(item)
        is_users = not str(getattr(inner, "__module__", "")).startswith("mlx.")
        if is_users and _only_calls(item, inner):
            return inner if _is_compiled(item) else _checkpointed(recorder, inner)
        return _recorded(recorder, getattr(item, "__name__", "function"), item)
    if type(item) is not _FUNCTION or item.__name__.startswith(_NO_OPS):
        return item
    if item.__name__ == "compile":
        return lambda fun, *_, **__: fun
    if item.__name__ == "checkpoint":
        return lambda fun: _checkpointed(recorder, fun)
    if item.__name__ not in _TRANSFORMS:
        return _recorded(recorder, item.__name__, item)
    return lambda *args, **kwargs: _recorded(recorder, item.__name__, item(*args, **kwargs))


def _recorded(recorder: Tracker, op: str, function: Any, writes: bool = False) -> Any:
    @functools.wraps(function, assigned=("__name__", "__doc__"), updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return recorder.apply(op, function, args, kwargs, writes)

    return call


def _checkpointed(recorder: Tracker, function: Any) -> Any:
    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return recorder.checkpoint(function, *args, **kwargs)

    return call


def _inner_function(transformed: Any) -> Any:
    return next(filter(callable, reversed(referents(transformed))), None)


def _only_calls(transformed: Any, inner: Any) -> bool:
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


def _is_compiled(transformed: Any) -> bool:
    """Unlike `checkpoint`, `compile` refuses an argument that is no array or constant."""
    try:
        transformed(object(), **{"no such parameter": None})
    except (TypeError, ValueError) as error:
        return "[compile]" in str(error)
    return False


def _intercept_activations(recorder: Tracker, module: Any, undo: Patcher) -> None:
    """`relu` and its like are compiled functions, which their layers hold in a closure."""
    for name, item in list(vars(module).items()):
        if type(item) is _TRANSFORMED:
            undo.set(module, name, stand_in(recorder, item))
        elif isinstance(item, type) and item.__module__ == module.__name__:
            method: Any = vars(item).get("__call__")
            for variable in variables_of(method) if getattr(method, "__closure__", None) else ():
                if type(variable.value) in (_TRANSFORMED, _FUNCTION):
                    variable.swap(stand_in(recorder, variable.value), undo)


def _intercept_methods(recorder: Tracker, undo: Patcher) -> None:
    original = dict(vars(ARRAY))

    def leaving(method: Any) -> Any:
        def call(*args: Any) -> Any:
            if recorder.is_following():
                recorder.session.note_exit()
            return method(*args)

        return call

    def duplicate(array: Any, *_: Any) -> Any:
        return recorder.apply("copy", original["__copy__"], (array,), {})

    def quiet_copy(array: Any) -> Any:
        return duplicate(array) if recorder.is_following() else original["__copy__"](array)

    replacements = {
        **{name: leaving(original[name]) for name in ("item", "tolist", "__float__")},
        **{
            n: property(_recorded(recorder, n, original[n].fget))
            for n in ("T", "mT", "real", "imag")
            if n in original
        },
        "at": property(lambda array: _At(recorder, original["at"].fget, array, ())),
        "__iter__": lambda array: (array[i] for i in range(len(array))),
        "__copy__": quiet_copy,
        "__deepcopy__": duplicate,
    }
    for name, method in original.items():
        if name in replacements:
            undo.set(ARRAY, name, replacements[name])
        elif callable(method) and (name in _SPECIAL or not name.startswith("_")):
            op = _SPECIAL.get(name, name)
            undo.set(ARRAY, name, _recorded(recorder, op, method, name in _WRITING))


class _At:
    """`array.at`, and `array.at[index]`."""

    def __init__(self, recorder: Tracker, at: Callable[[Any], Any], array: Any, index: Any) -> None:
        self._recorder, self._at, self._array, self._index = recorder, at, array, index

    def __getitem__(self, index: Any) -> "_At":
        return _At(self._recorder, self._at, self._array, index)

    def __getattr__(self, name: str) -> Any:
        at = self._at

        def update(array: Any, index: Any, value: Any) -> Any:
            return getattr(at(array)[index], name)(value)

        return functools.partial(
            _recorded(self._recorder, f"at.{name}", update), self._array, self._index
        )


def _constructor(recorder: Tracker) -> type:
    """Stands in for the class `mx.array`, whose compiled constructor cannot be wrapped."""

    class Constructor(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return recorder.apply("array", ARRAY, args, kwargs)

        def __instancecheck__(cls, item: Any) -> bool:
            return isinstance(item, ARRAY)

        def __getattr__(cls, name: str) -> Any:
            return getattr(ARRAY, name)

    return Constructor("array", (), {})


def _stop_compiling(undo: Patcher) -> None:
    """Nothing can be evaluated while MLX compiles. It does not tell whether compiling is on."""
    runs = []

    @mx.compile
    def probe(x: Any) -> Any:
        runs.append(x)
        return -x

    for _ in range(2):
        probe(ARRAY(0))
    if len(runs) == 1:
        undo.on_close(mx.enable_compile)
    mx.disable_compile()
