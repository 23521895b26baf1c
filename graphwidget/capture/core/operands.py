"""The arguments of a call, parted into the arrays that become edges and the other attributes."""

import ast
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphwidget.capture.core.containers import IsLeaf
from graphwidget.capture.core.plain_values import plain

# Not `float`: NumPy code may hand one on as a value.
_NO_ARRAYS = frozenset((int, bool, str, type(None)))
_SEQUENCES = (tuple, list)


def map_operands(item: Any, is_array: IsLeaf, convert: Callable[[Any], Any]) -> Any:
    """`item` with each array converted, in the containers that array functions accept."""
    if is_array(item):
        return convert(item)
    kind = type(item)
    if kind is list or kind is tuple:
        return kind([map_operands(entry, is_array, convert) for entry in item])
    if kind is dict:
        return {key: map_operands(entry, is_array, convert) for key, entry in item.items()}
    if kind is slice:
        return slice(*map_operands((item.start, item.stop, item.step), is_array, convert))
    if isinstance(item, tuple) and hasattr(kind, "_make"):
        return kind._make(map_operands(entry, is_array, convert) for entry in item)
    if isinstance(item, tuple | list) and operands_in(list(item), is_array):
        return kind([map_operands(entry, is_array, convert) for entry in item])
    return item


def operands_in(items: Iterable[Any], is_array: IsLeaf) -> list[Any]:
    """The arrays among `items`, in the order in which `map_operands` meets them."""
    found = []
    for item in items:
        kind = type(item)
        if kind in _NO_ARRAYS:
            continue
        if is_array(item):
            found.append(item)
        elif isinstance(item, _SEQUENCES):
            if not _NO_ARRAYS.issuperset(map(type, item)):
                found += operands_in(item, is_array)
        elif kind is dict:
            found += operands_in(item.values(), is_array)
        elif kind is slice:
            found += operands_in((item.start, item.stop, item.step), is_array)
    return found


def attributes(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], is_array: IsLeaf
) -> dict[str, Any]:
    """The arguments that are more than arrays, by the names of their parameters."""
    names = parameter_names(function)
    named = {names[i] if i < len(names) else f"arg{i}": arg for i, arg in enumerate(args)}
    return {
        name: plain(map_operands(arg, is_array, lambda _: "array"))
        for name, arg in {**named, **kwargs}.items()
        if not is_array(arg) and not _holds_only_arrays(arg, is_array)
    }


def _holds_only_arrays(arg: Any, is_array: IsLeaf) -> bool:
    return type(arg) in (list, tuple) and bool(arg) and all(map(is_array, arg))


def parameter_names(function: Any) -> tuple[str, ...]:
    """Those of a function's positional parameters, where it tells them."""
    function = getattr(function, "__wrapped__", function)
    # The cache would keep the object of a bound method or the cells of a closure alive.
    is_bound = not inspect.ismodule(getattr(function, "__self__", inspect))
    if is_bound or getattr(function, "__closure__", None) or not hasattr(function, "__name__"):
        return ()
    return _names(function)


@functools.lru_cache(maxsize=1024)
def _names(function: Any) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return _documented_names(function)
    names = tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
    is_operator = getattr(function, "__module__", None) == "_operator"
    return ("a", "index", "value") if is_operator and "item" in function.__name__ else names


def _documented_names(function: Any) -> tuple[str, ...]:
    """A compiled function often states its signature in its docstring's first line."""
    heading = (function.__doc__ or "").strip().partition("\n")[0]
    if heading.startswith("a."):  # How NumPy writes a method.
        heading = heading[2:].replace("(", "(a, ", 1)
    try:
        definition: Any = ast.parse(f"def {heading}: ...").body[0]
    except SyntaxError:
        return ()
    return tuple(arg.arg for arg in (*definition.args.posonlyargs, *definition.args.args))
