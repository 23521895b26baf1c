"""MLX has no hooks, so its functions and its array's methods are wrapped while a trace runs."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import mlx.core as mx

from graphwidget.capture.core.introspection import variables_of
from graphwidget.capture.core.operators import BINARY, COMPARISONS, UNARY
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.mlx import compat
from graphwidget.capture.frameworks.mlx.compat import ARRAY
from graphwidget.capture.frameworks.mlx.tracker import Tracker

_TRANSFORMS = ("grad", "value_and_grad", "vmap")
_NO_OPS = ("eval", "async_eval", "export", "save", "seed", "issubdtype", "default_device")
_SPECIAL = {
    **{f"__{stem}__": op for stem, op in {**BINARY, **COMPARISONS, **UNARY}.items()},
    **{f"__{prefix}{stem}__": op for stem, op in BINARY.items() for prefix in "ri"},
    "__getitem__": "getitem",
    "__setitem__": "setitem",
}
_WRITING = frozenset(("__setitem__", *(f"__i{stem}__" for stem in BINARY)))


def intercept(tracker: Tracker, undo: Patcher) -> None:
    compat.stop_compiling(undo)
    for module in (mx, mx.fast, mx.fft, mx.linalg, mx.random):
        for name, item in list(vars(module).items()):
            if (wrapped := stand_in(tracker, item)) is not item:
                undo.set(module, name, wrapped)
    for name, module in list(sys.modules.items()):
        if name.startswith("mlx.nn"):
            _intercept_activations(tracker, module, undo)
    _intercept_methods(tracker, undo)
    call_custom = mx.custom_function.__call__

    def custom(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(compat.inner_function(function), "__name__", "custom_function")
        return tracker.apply(name, functools.partial(call_custom, function), args, kwargs)

    undo.set(mx.custom_function, "__call__", custom)


def stand_in(tracker: Tracker, item: Any) -> Any:
    """What records the calls of one of MLX's functions, or else `item` itself."""
    if item is ARRAY:
        return _constructor(tracker)
    if type(item) is compat.TRANSFORMED:
        inner = compat.inner_function(item)
        is_users = not str(getattr(inner, "__module__", "")).startswith("mlx.")
        if is_users and compat.only_calls(item, inner):
            return inner if compat.is_compiled(item) else _checkpointed(tracker, inner)
        return _recorded(tracker, getattr(item, "__name__", "function"), item)
    if type(item) is not compat.FUNCTION or item.__name__.startswith(_NO_OPS):
        return item
    if item.__name__ == "compile":
        return lambda fun, *_, **__: fun
    if item.__name__ == "checkpoint":
        return lambda fun: _checkpointed(tracker, fun)
    if item.__name__ not in _TRANSFORMS:
        return _recorded(tracker, item.__name__, item)
    return lambda *args, **kwargs: _recorded(tracker, item.__name__, item(*args, **kwargs))


def _recorded(tracker: Tracker, op: str, function: Any, writes: bool = False) -> Any:
    @functools.wraps(function, assigned=("__name__", "__doc__"), updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return tracker.apply(op, function, args, kwargs, writes)

    return call


def _checkpointed(tracker: Tracker, function: Any) -> Any:
    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return tracker.checkpoint(function, *args, **kwargs)

    return call


def _intercept_activations(tracker: Tracker, module: Any, undo: Patcher) -> None:
    """`relu` and its like are compiled functions, which their layers hold in a closure."""
    for name, item in list(vars(module).items()):
        if type(item) is compat.TRANSFORMED:
            undo.set(module, name, stand_in(tracker, item))
        elif isinstance(item, type) and item.__module__ == module.__name__:
            method: Any = vars(item).get("__call__")
            for variable in variables_of(method) if getattr(method, "__closure__", None) else ():
                if type(variable.value) in (compat.TRANSFORMED, compat.FUNCTION):
                    variable.swap(stand_in(tracker, variable.value), undo)


def _intercept_methods(tracker: Tracker, undo: Patcher) -> None:
    original = dict(vars(ARRAY))

    def leaving(method: Any) -> Any:
        def call(*args: Any) -> Any:
            if tracker.is_following():
                tracker.session.note_exit()
            return method(*args)

        return call

    def duplicate(array: Any, *_: Any) -> Any:
        return tracker.apply("copy", original["__copy__"], (array,), {})

    def quiet_copy(array: Any) -> Any:
        return duplicate(array) if tracker.is_following() else original["__copy__"](array)

    replacements = {
        **{name: leaving(original[name]) for name in ("item", "tolist", "__float__")},
        **{
            n: property(_recorded(tracker, n, original[n].fget))
            for n in ("T", "mT", "real", "imag")
            if n in original
        },
        "at": property(lambda array: _At(tracker, original["at"].fget, array, ())),
        "__iter__": lambda array: (array[i] for i in range(len(array))),
        "__copy__": quiet_copy,
        "__deepcopy__": duplicate,
    }
    for name, method in original.items():
        if name in replacements:
            undo.set(ARRAY, name, replacements[name])
        elif callable(method) and (name in _SPECIAL or not name.startswith("_")):
            op = _SPECIAL.get(name, name)
            undo.set(ARRAY, name, _recorded(tracker, op, method, name in _WRITING))


class _At:
    """`array.at`, and `array.at[index]`."""

    def __init__(self, tracker: Tracker, at: Callable[[Any], Any], array: Any, index: Any) -> None:
        self._recorder, self._at, self._array, self._index = tracker, at, array, index

    def __getitem__(self, index: Any) -> "_At":
        return _At(self._recorder, self._at, self._array, index)

    def __getattr__(self, name: str) -> Any:
        at = self._at

        def update(array: Any, index: Any, value: Any) -> Any:
            return getattr(at(array)[index], name)(value)

        return functools.partial(
            _recorded(self._recorder, f"at.{name}", update), self._array, self._index
        )


def _constructor(tracker: Tracker) -> type:
    """Stands in for the class `mx.array`, whose compiled constructor cannot be wrapped."""

    class Constructor(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return tracker.apply("array", ARRAY, args, kwargs)

        def __instancecheck__(cls, item: Any) -> bool:
            return isinstance(item, ARRAY)

        def __getattr__(cls, name: str) -> Any:
            return getattr(ARRAY, name)

    return Constructor("array", (), {})
