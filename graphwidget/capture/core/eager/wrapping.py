"""Stand-ins for a library's functions and methods, for as long as a recording lasts."""

import sys
import threading
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from graphwidget.capture.core.patching import Patcher


class KernelCall(NamedTuple):
    op: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


Reading = Callable[[tuple[Any, ...], Mapping[str, Any]], KernelCall]
"""Tells the op and its operands from the arguments of an entry point."""


class Listener(Protocol):
    has_edits: bool

    def run_op(self, call: KernelCall, run: Callable[[], Any]) -> Any: ...

    def note_exit(self, tensor: Any) -> None: ...

    def with_edits(self, arguments: Any, operands: Any) -> Any: ...


def named(op: str, skip: int = 0) -> Reading:
    return lambda args, kwargs: KernelCall(op, args[skip:], kwargs)


class Wrappers:
    """Only the recording thread is heard, and only outside other ops: those are its parts."""

    def __init__(self, listener: Listener, undo: Patcher) -> None:
        self._listener: Listener | None = listener
        self._undo = undo
        self._thread = threading.get_ident()
        self._is_paused = False
        # A module that is imported meanwhile may keep a wrapper, which must not keep the graph.
        undo.on_close(setattr, self, "_listener", None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    def method(self, owner: Any, name: str, reading: Reading) -> None:
        self._undo.set(owner, name, self._op(getattr(owner, name), reading))

    def attribute(self, owner: type, name: str) -> None:
        """An attribute such as `.data`, which gives another tensor and may be assigned."""
        original = getattr(owner, name)
        getter = self._op(original.__get__, named(name))
        setter = self._op(original.__set__, named("set_data"))
        self._undo.set(owner, name, property(getter, setter))

    def constructor(self, owner: Any, op: str) -> None:
        """A tensor class that can be given another tensor to copy."""
        original = owner.__init__

        def fill(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            original(tensor, *args, **kwargs)
            return tensor

        heard = self._op(fill, named(op, skip=1))

        def init(tensor: Any, *args: Any, **kwargs: Any) -> None:
            is_copy = args and isinstance(args[0], owner)
            (heard if is_copy else fill)(tensor, *args, **kwargs)

        self._undo.set(owner, "__init__", init)

    def functions(self, readings: Mapping[Any, Reading]) -> None:
        """Built-in functions, under every name by which any module has imported them."""
        for module in list(sys.modules.values()):
            if type(module) is types.ModuleType:
                for name, item in list(vars(module).items()):
                    if type(item) is types.BuiltinFunctionType and item in readings:
                        self._undo.set(module, name, self._op(item, readings[item]))

    def exits(self, owner: type, *names: str) -> None:
        """Methods that hand a tensor's numbers to Python, where the graph loses sight of them."""

        def hear(listener: Listener, args: Any, _: Any, run: Callable[[], Any]) -> Any:
            listener.note_exit(args[0])
            return run()

        for name in names:
            self._undo.set(owner, name, self._wrapped(getattr(owner, name), hear))

    def unheard(self, owner: type, *names: str) -> None:
        """Methods such as printing, whose ops are no part of the model."""
        for name in names:
            quiet = self._wrapped(getattr(owner, name), lambda *given: given[-1]())
            self._undo.set(owner, name, quiet)

    def _op(self, function: Callable[..., Any], reading: Reading) -> Callable[..., Any]:
        return self._wrapped(
            function,
            lambda listener, args, kwargs, run: listener.run_op(reading(args, kwargs), run),
            reading,
        )

    def _wrapped(
        self, function: Callable[..., Any], hear: Callable[..., Any], reading: Reading | None = None
    ) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            listener = self._listener
            if listener is None or self._is_paused or threading.get_ident() != self._thread:
                return function(*args, **kwargs)
            with self.paused():
                if listener.has_edits:
                    operands = reading(args, kwargs)[1:] if reading else ()
                    args, kwargs = listener.with_edits((args, kwargs), operands)
                return hear(listener, args, kwargs, lambda: function(*args, **kwargs))

        return wrapper
