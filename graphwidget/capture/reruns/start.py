"""How things stood when a call began, so that it can begin the same way again."""

import dataclasses
import operator
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import is_code, replace_named_leaves
from graphwidget.capture.core.recorder import Recorder
from graphwidget.errors import GraphWidgetError

# Arguments on an accelerator are copied to the host up to this size, or `max_bytes` if larger.
_PARKED_BYTES = 64 << 20
_DEPTH = 8
_ATOMS = frozenset((str, bytes, int, float, complex, bool, type(None)))

Table = list[Any] | dict[Any, Any] | deque[Any]


class _Parked:
    """Callable, so that no walk over the arguments enters it."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = fetch

    def __call__(self, name: str) -> Any:
        if (array := self._fetch()) is None:
            raise GraphWidgetError(
                f"The call cannot run again: its argument {name} is gone. It was on an accelerator "
                "and too large to copy. Hold it in a variable."
            )
        return array


class Start:
    """It shares the arguments' arrays, and notes what their lists, dicts and objects held."""

    def __init__(self, call: Call, recorder: Recorder) -> None:
        self._surroundings = recorder.surroundings()
        self._source = recorder.session.sources.here()
        self._generators = recorder.session.generators.saved
        self._call = _with_arguments(call, recorder.is_array, _parking(recorder, call.max_bytes))
        tables = _tables_in((*self._call.args, *self._call.kwargs.values()), recorder.is_array)
        self._tables = [(table, _contents(table)) for table in tables]

    def call(self, **changes: Any) -> Call:
        """Ask for it after `restore_arguments`."""
        fetched: dict[_Parked, Any] = {}

        def fetch(name: str, parked: _Parked) -> Any:
            if parked not in fetched:
                fetched[parked] = parked(name)
            return fetched[parked]

        call = _with_arguments(self._call, lambda item: isinstance(item, _Parked), fetch)
        return dataclasses.replace(call, **changes)

    def restore_arguments(self, on_close: Callable[..., None]) -> None:
        """A key-value cache, say, may have grown since. `on_close` is given the way back."""
        for table, contents in self._tables:
            on_close(_refill, table, _contents(table))
            _refill(table, contents)

    def restore_surroundings(self, recorder: Recorder) -> None:
        self._surroundings(recorder.session.patcher)
        recorder.session.sources.show_here_as(self._source)

    def restore_generators(self, recorder: Recorder) -> None:
        recorder.session.generators.start_as(self._generators)


def _with_arguments(
    call: Call, is_leaf: Callable[[Any], bool], replace: Callable[[str, Any], Any]
) -> Call:
    def convert(name: str, argument: Any) -> Any:
        return replace_named_leaves(argument, is_leaf, replace, name)

    args, kwargs = call.run(lambda *args, **kwargs: (args, kwargs), convert)
    return dataclasses.replace(call, args=args, kwargs=kwargs, director=None)


def _parking(recorder: Recorder, max_bytes: int) -> Callable[[str, Any], Any]:
    room = max(max_bytes, _PARKED_BYTES)
    seen: dict[int, Any] = {}

    def park(_: str, array: Any) -> Any:
        nonlocal room
        if id(array) not in seen:
            parked = recorder.park(array, room)
            seen[id(array)] = array if parked is None else _Parked(parked[0])
            room -= 0 if parked is None else parked[1]
        return seen[id(array)]

    return park


def _tables_in(arguments: Iterable[Any], is_array: Callable[[Any], bool]) -> list[Table]:
    """Not those of modules, nor of the standard library's machinery, such as loggers."""
    tables: list[Table] = []
    seen: set[int] = set()
    pending = [(argument, 0) for argument in arguments]
    while pending:
        item, depth = pending.pop()
        if id(item) in seen or depth == _DEPTH or is_code(item) or is_array(item):
            continue
        seen.add(id(item))
        children: list[Any] = []
        if isinstance(item, tuple | list | deque | dict):
            children += item.values() if isinstance(item, dict) else item
            tables += [] if isinstance(item, tuple) else [item]
        elif type(item) is types.SimpleNamespace or not _is_standard(item):
            children += [getattr(item, "__dict__", None)]
        pending += [(child, depth + 1) for child in children if type(child) not in _ATOMS]
    return tables


def _contents(table: Table) -> list[Any]:
    return [*table.keys(), *table.values()] if isinstance(table, dict) else list(table)


def _refill(table: Table, contents: list[Any]) -> None:
    now = _contents(table)
    if len(now) == len(contents) and all(map(operator.is_, now, contents)):
        return
    table.clear()
    if isinstance(table, dict):
        half = len(contents) // 2
        for key, entry in zip(contents[:half], contents[half:], strict=True):
            table[key] = entry
    else:
        table.extend(contents)


def _is_standard(item: Any) -> bool:
    package = str(type(item).__module__).partition(".")[0]
    return package != "__main__" and package in sys.stdlib_module_names
