"""Names the user's code that runs in a backward pass: hooks, and custom functions."""

import inspect
from collections.abc import Iterable
from typing import Any, NamedTuple

from graphwidget.capture.core.sources import SourceFinder
from graphwidget.capture.frameworks.torch import compat
from graphwidget.model import Source


class BackwardCode(NamedTuple):
    title: str
    """Starts a sentence."""
    source: Source | None


def users_hooks(*tables: Any) -> list[Any]:
    hooks = (hook for table in tables for hook in (table or {}).values())
    return [hook for hook in hooks if _package(_function_of(hook)) != "graphwidget"]


def name_hooks(hooks: Iterable[Any], kind: str, place: str = "") -> BackwardCode:
    functions = [_function_of(hook) for hook in hooks]
    names = ", ".join(_name(function) for function in functions)
    title = f"The {kind}" if len(functions) == 1 else f"One of the {kind}s"
    return BackwardCode(f"{title} {names}{place}", _source(functions[0]))


def name_function(node: Any) -> BackwardCode:
    """For the autograd node of an `autograd.Function`."""
    function = compat.function_behind(node)
    name = getattr(function, "__name__", str(node.name()).removesuffix("Backward"))
    source = _source(_function_of(getattr(function, "backward", None)))
    return BackwardCode(f"The backward of the autograd.Function {name}", source)


def _function_of(hook: Any) -> Any:
    """Without the wrappers of `functools`, and that of a module's hook."""
    while (inner := getattr(hook, "func", None)) is not None and callable(inner):
        hook = inner
    return inspect.unwrap(hook) if callable(hook) else hook


def _package(function: Any) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _name(function: Any) -> str:
    name = getattr(function, "__qualname__", type(function).__name__)
    return repr(name.rpartition("<locals>.")[2])


def _source(function: Any) -> Source | None:
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None or _package(function) == "torch":
        return None
    source = SourceFinder().at(code.co_filename, code.co_firstlineno)
    line = source.line
    # The first line of a decorated function is its decorator's.
    while source.text.startswith("@"):
        line += 1
        source = SourceFinder().at(code.co_filename, line)
    return source
