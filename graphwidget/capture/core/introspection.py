"""What a function can reach apart from its arguments: closures, globals and attributes."""

import dis
import functools
import inspect
import site
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from graphwidget.capture.core.call import by_name
from graphwidget.capture.core.containers import attributes_of, join_path
from graphwidget.capture.core.patching import Patcher

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# A longer list is a data set, not a model.
_MAX_ENTRIES = 2_000
_MAX_VARIABLES = 100_000


class Variable(NamedTuple):
    name: str
    value: Any
    assign: Callable[[Any], None] | None
    """None for an entry of something immutable, such as a tuple."""

    def swap(self, value: Any, undo: Patcher) -> None:
        if self.assign is not None:
            undo.on_close(self.assign, self.value)
            self.assign(value)


def package_of(item: Any) -> str:
    """The top-level package that defines a module, class or function, or an object's class."""
    if isinstance(item, types.ModuleType):
        return item.__name__.partition(".")[0]
    if isinstance(item, types.FunctionType):
        return str(item.__globals__.get("__name__")).partition(".")[0]
    return str((item if isinstance(item, type) else type(item)).__module__).partition(".")[0]


@functools.cache
def is_library(package: str) -> bool:
    """Whether a top-level package was installed, rather than being the user's own code."""
    if package == "__main__":
        return False
    if package == "graphwidget" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    if not isinstance(file, str):
        return False
    # `pip install --target` and Nix install outside site-packages.
    return file.startswith(_INSTALLED) or any(
        Path(file).parent.parent.glob(f"{package}-*.dist-info")
    )


def reachable(roots: Iterable[Any], stop: Callable[[Any], bool]) -> list[Variable]:
    """The variables that the user's code in `roots` can read, nearest first.

    The insides of libraries are left alone, and so are those of a value that `stop` accepts.
    """
    pending = deque(("", root) for root in roots)
    seen: dict[int, Any] = {}
    found: list[Variable] = []
    while pending and len(found) < _MAX_VARIABLES:
        path, item = pending.popleft()
        if id(item) in seen or stop(item):
            continue
        seen[id(item)] = item
        for variable in _inside(path, item):
            if type(variable.value) not in (str, int, float, bool, type(None)):
                found.append(variable)
                pending.append((variable.name, variable.value))
    return found


def variables_of(function: types.FunctionType) -> Iterator[Variable]:
    """The closure variables and globals that a function's code mentions."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:  # The variable has not been assigned yet.
            continue
        yield Variable(name, value, functools.partial(setattr, cell, "cell_contents"))
    scope = function.__globals__
    for name in sorted(names_in(function.__code__) & scope.keys()):
        yield Variable(name, scope[name], functools.partial(scope.__setitem__, name))


def names_in(code: types.CodeType) -> set[str]:
    """The globals that `code` reads and the packages it imports, with its inner functions'."""
    names = set()
    pending = [code]
    while pending:
        code = pending.pop()
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"):
                names.add(instruction.argval.partition(".")[0])
        pending.extend(const for const in code.co_consts if isinstance(const, types.CodeType))
    return names


def _inside(path: str, item: Any) -> Iterator[Variable]:
    if isinstance(item, dict | list | tuple):
        yield from _entries(path, item)
    if isinstance(item, types.MethodType):
        yield from (Variable(path, item.__self__, None), Variable(path, item.__func__, None))
    elif isinstance(item, functools.partial):
        yield from (Variable(path, part, None) for part in (item.func, item.keywords))
        yield from (Variable(name, arg, None) for name, arg in by_name(item.func, item.args))
    elif is_library(package_of(item)) and not isinstance(item, types.SimpleNamespace):
        if callable(item) and not isinstance(item, type):
            yield Variable(path, getattr(item, "__wrapped__", None), None)
    elif isinstance(item, types.FunctionType):
        yield from variables_of(item)
        names = reversed(item.__code__.co_varnames[: item.__code__.co_argcount])
        for name, default in zip(names, reversed(item.__defaults__ or ()), strict=False):
            yield Variable(name, default, None)
    elif isinstance(item, type):
        for name, member in vars(item).items():
            if not name.startswith("__") or name == "__call__":
                yield Variable(name, member, functools.partial(_set_member, item, name, member))
        yield from (Variable("", base, None) for base in item.__bases__)
    else:
        for name, value in attributes_of(item):
            if not name.startswith("__"):
                assign = functools.partial(object.__setattr__, item, name)
                yield Variable(join_path(path, name), value, assign)
        yield Variable("", type(item), None)


def _set_member(owner: type, name: str, original: Any, new: Any) -> None:
    """A function in the place of a builtin or a static method must not be handed `self`."""
    would_bind = isinstance(new, types.FunctionType) and not inspect.isfunction(original)
    setattr(owner, name, staticmethod(new) if would_bind else new)


def _entries(path: str, container: Any) -> Iterator[Variable]:
    if len(container) > _MAX_ENTRIES:
        return
    setter = getattr(container, "__setitem__", None)
    keys = container if isinstance(container, dict) else range(len(container))
    for key, label in zip(keys, getattr(container, "_fields", keys), strict=False):
        assign = None if setter is None else functools.partial(setter, key)
        yield Variable(join_path(path, label), container[key], assign)
