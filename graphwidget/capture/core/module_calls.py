"""Hearing of module calls in libraries that have no hooks, by wrapping methods for a while."""

import functools
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from graphwidget.capture.core.containers import join_path
from graphwidget.capture.core.scopes import Scope
from graphwidget.capture.core.session import Session


class ModuleCalls:
    """Opens a scope around each call of a module, labelled by its path from the caller."""

    def __init__(
        self,
        session: Session,
        named_modules: Callable[[Any], Iterable[tuple[str, Any]]],
        values_in: Callable[[Any], list[Any]],
        enter: Callable[[Scope], AbstractContextManager[Any]] | None = None,
    ) -> None:
        self._session = session
        self._named_modules = named_modules
        self._values_in = values_in
        self._enter = enter or session.inside
        self._thread = threading.get_ident()
        self._patched: set[type] = set()
        self._known: dict[int, tuple[str, Any]] = {}
        # Each running module, with the paths of its descendants.
        self._callers: list[tuple[Any, dict[int, str]]] = []

    def watch(self, name: str, root: Any) -> None:
        """Follow `root` and its descendants. A root without a name gets no cluster."""
        for path, module in self._named_modules(root):
            self._known.setdefault(id(module), (join_path(name, path) if path else name, module))
            if callable(module):
                self._follow(type(module))

    def watch_subclasses(self, base: type) -> None:
        """Follow modules that the call has yet to make. The outermost is named by its class."""
        pending = [base]
        while pending:
            kind = pending.pop()
            pending += kind.__subclasses__()
            if "__call__" in vars(kind):
                self._follow(kind)

    def _follow(self, kind: type) -> None:
        if kind not in self._patched:
            self._patched.add(kind)
            self._session.hooks.set(kind, "__call__", self._wrapped(kind.__call__))

    def _wrapped(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            through_super = bool(self._callers) and self._callers[-1][0] is module
            if through_super or threading.get_ident() != self._thread:
                return method(module, *args, **kwargs)
            scope = Scope(self._label(module), type(module).__name__)
            paths = {id(child): path for path, child in reversed([*self._named_modules(module)])}
            self._callers.append((module, paths))
            try:
                if not scope.label:
                    return method(module, *args, **kwargs)
                with self._enter(scope):
                    result = method(module, *args, **kwargs)
            finally:
                self._callers.pop()
            self._session.note_return(scope.call, self._values_in(result))
            return result

        return call

    def _label(self, module: Any) -> str:
        for _, paths in self._callers[::-1]:
            if paths.get(id(module)):
                return paths[id(module)]
        return self._known.get(id(module), (type(module).__name__, module))[0]
