"""Flax modules: a scope for each call, and names for the weights."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax

from graphwidget.capture.core.containers import join_path
from graphwidget.capture.core.module_calls import ModuleCalls
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.scopes import Scope
from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.jax.compat import array_of, set_array
from graphwidget.capture.frameworks.jax.equations import ModuleName, scopes_of
from graphwidget.capture.frameworks.jax.leaves import is_array
from graphwidget.errors import InvalidTypeError
from graphwidget.model import Kind, Value


def is_nnx_object(item: Any) -> bool:
    """A module, or another holder of variables, such as an optimizer or `Rngs`."""
    nnx = sys.modules.get("flax.nnx")
    return nnx is not None and isinstance(item, getattr(nnx, "Pytree", nnx.Object))


def bound_variables(item: Any) -> Any:
    """The variables of a Linen module that `bind` made, or None."""
    linen = sys.modules.get("flax.linen")
    is_bound = linen is not None and isinstance(item, linen.Module) and item.scope is not None
    return item.variables if is_bound else None


class FlaxModules:
    def __init__(self, session: Session, values_in: Callable[[Any], list[Value]]) -> None:
        self._session = session
        self._values_in = values_in
        self._twins: dict[int, Any] = {}
        # A tied weight is reached by several paths, and must be one node.
        self._converted: dict[int, Any] = {}
        self._nnx_calls = ModuleCalls(session, _nnx_modules, values_in, self._enter)

    def clone_together(self, items: list[Any]) -> None:
        """Make the twins of these objects at once, so that they share what the originals share."""
        if items:
            twins = sys.modules["flax.nnx"].clone(items)
            self._twins = {id(item): twin for item, twin in zip(items, twins, strict=True)}

    def copy_nnx(self, name: str, module: Any, convert: Callable[[Kind, str, Any], Any]) -> Any:
        """A twin that may update its statistics and random keys, with converted arrays."""
        nnx = sys.modules["flax.nnx"]
        twin = self._twins[id(module)] if id(module) in self._twins else nnx.clone(module)
        for path, node in nnx.iter_graph(twin):
            if isinstance(node, nnx.Variable) and id(node) not in self._converted:
                self._converted[id(node)] = node
                kind: Kind = "parameter" if isinstance(node, nnx.Param) else "constant"
                if is_array(array := array_of(node)):
                    set_array(node, convert(kind, join_path(name, _dotted(path)), array))
        self._nnx_calls.watch(name, twin)
        return twin

    def follow_nnx(self) -> None:
        """Also the modules that come out of `nnx.merge`."""
        if nnx := sys.modules.get("flax.nnx"):
            self._nnx_calls.watch_subclasses(nnx.Module)

    def follow_linen(self, fn: Any) -> None:
        """Linen's own scopes name methods too, and tell neither classes nor results."""
        linen = sys.modules.get("flax.linen")
        if linen is None:
            return
        if isinstance(fn, linen.Module) and fn.scope is None:
            raise InvalidTypeError(
                f"A Linen module such as {type(fn).__name__} holds no weights. "
                "Call trace(model.apply, (variables, x))."
            )
        root_is_traced = isinstance(getattr(fn, "__self__", fn), linen.Module)
        running: list[tuple[str, ...]] = []

        def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
            module = context.module
            if module.scope is None or context.method_name == "setup":
                return method(*args, **kwargs)
            path, caller = module.path, running[-1] if running else ()
            is_inner_method = bool(running) and path == caller
            if is_inner_method or (not path and root_is_traced):
                return method(*args, **kwargs)
            label = _dotted(path[len(caller) :] if path[: len(caller)] == caller else path)
            scope = Scope(label or type(module).__name__, type(module).__name__)
            running.append(path)
            try:
                with self._enter(scope):
                    result = method(*args, **kwargs)
            finally:
                running.pop()
            self._session.note_return(scope.call, self._values_in(result))
            return result

        self._session.hooks.enter(linen.override_named_call(False))
        self._session.hooks.enter(linen.intercept_methods(intercept))

    @contextmanager
    def _enter(self, scope: Scope) -> Iterator[None]:
        name = ModuleName(scope.label)
        name.scope = scope
        with jax.named_scope(name):
            try:
                yield
            except Exception as error:
                scopes = scopes_of(jax.extend.source_info_util.current_name_stack())
                self._session.failures.note(error, OpCall("raise", where=scopes))
                raise


def _nnx_modules(root: Any) -> Iterator[tuple[str, Any]]:
    nnx = sys.modules["flax.nnx"]
    nodes = nnx.iter_graph(root)
    return ((_dotted(path), node) for path, node in nodes if isinstance(node, nnx.Module))


def _dotted(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))
