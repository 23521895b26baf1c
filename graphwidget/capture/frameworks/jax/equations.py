"""What can be read off one equation of a jaxpr."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend import core

from graphwidget.capture.core.plain_values import plain
from graphwidget.capture.core.scopes import Scope
from graphwidget.capture.core.sources import SourceFinder
from graphwidget.model import Source

PACKAGES = ("jax", "jaxlib", "flax", "optax", "equinox")
# Parameters that steer the compiler or split the operands, and say nothing about the op.
_INTERNAL = frozenset(
    (
        *("in_shardings", "out_shardings", "in_layouts", "out_layouts", "donated_invars"),
        *("ctx_mesh", "keep_unused", "inline", "compiler_options_kvs", "name", "weak_type"),
        *("num_consts", "cond_nconsts", "body_nconsts", "linear", "symbolic_zeros", "out_trees"),
        *("jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd", "copy_semantics", "srcs", "ft_in", "ft_out"),
    )
)
_BACKWARD = object()
# `einsum` opens a scope named after its subscripts.
_EINSUM = re.compile(r"[A-Za-z.,]+->[A-Za-z.]*")


class ModuleName(str):
    """The name of a scope that stands for a module's call. JAX carries it into jaxprs."""

    scope: Scope


def scopes_of(name_stack: Any) -> tuple[Scope, ...]:
    """Named scopes, and a scope for the backward pass of a `jax.grad` inside the function."""
    scopes = []
    for entry in name_stack.stack:
        if isinstance(entry.name, ModuleName):
            scopes.append(entry.name.scope)
        elif type(entry).__name__ == "Scope" and not _EINSUM.fullmatch(entry.name):
            scopes.append(Scope(entry.name or "scope", key=entry))
        elif entry.name == "transpose":
            scopes.append(Scope("backward", key=_BACKWARD))
    return tuple(scopes)


def closed(jaxpr: Any) -> Any:
    return jaxpr if isinstance(jaxpr, core.ClosedJaxpr) else core.ClosedJaxpr(jaxpr, ())


def bodies_in(params: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each closed jaxpr among an equation's parameters, with a label."""
    for name, param in params.items():
        label = "body" if name in ("jaxpr", "call_jaxpr") else name.removesuffix("_jaxpr")
        if isinstance(param, core.Jaxpr | core.ClosedJaxpr):
            # Later releases have one class for both.
            if isinstance(param, core.ClosedJaxpr) or not param.constvars:
                yield label, closed(param)
        elif name == "branches":
            labels = ("false", "true") if len(param) == 2 else range(len(param))
            yield from ((f"branch_{i}", body) for i, body in zip(labels, param, strict=True))


def captured_arrays(params: dict[str, Any]) -> list[Any]:
    """The arrays that an equation's bodies close over without their being operands."""
    found = {}
    pending = [body for _, body in bodies_in(params)]
    while pending:
        body = pending.pop()
        found.update({id(const): const for const in body.consts})
        for equation in body.eqns:
            pending.extend(inner for _, inner in bodies_in(equation.params))
    return list(found.values())


def attrs_of(params: dict[str, Any]) -> dict[str, Any]:
    return {
        name: plain(param, _plain_array)
        for name, param in params.items()
        if name not in _INTERNAL and param is not None and not any(bodies_in({name: param}))
    }


def _plain_array(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) and value.size < 64 else NotImplemented


def function_name(body: Any) -> str:
    return str(body.jaxpr.debug_info.func_name).strip("<>").lstrip("_") or "call"


def is_library_function(body: Any) -> bool:
    return is_library_file(str(body.jaxpr.debug_info.func_filename))


def is_library_file(file: str) -> bool:
    modules = (sys.modules.get(name) for name in (*PACKAGES, "graphwidget"))
    folders = tuple(f"{module.__path__[0]}{os.sep}" for module in modules if module)
    return file.startswith(folders) or file in _PLUMBING_FILES


_PLUMBING_FILES = {sys.modules[name].__file__ for name in ("contextlib", "functools")}


def source_of(equation: Any, sources: SourceFinder) -> Source | None:
    traceback = equation.source_info.traceback
    if traceback is None:
        return None
    for code, instruction in zip(*traceback.raw_frames(), strict=True):
        if not is_library_file(code.co_filename):
            return sources.at(code.co_filename, traceback.code_addr2line(code, instruction))
    return None


def is_floating(array: Any) -> bool:
    return hasattr(array, "dtype") and bool(jax.dtypes.issubdtype(array.dtype, np.inexact))


def is_spread(array: Any) -> bool:
    return isinstance(array, jax.Array) and len(array.sharding.device_set) > 1


def bind(primitive: core.Primitive, arrays: list[Any], params: dict[str, Any]) -> list[Any]:
    """Run one equation, under whichever transformation is current."""
    bound = primitive.get_bind_params(params)
    functions, keywords = bound if isinstance(bound, tuple) else ((), bound)
    result = primitive.bind(*functions, *arrays, **keywords)
    return list(result) if primitive.multiple_results else [result]


def is_jax_function(body: Any) -> bool:
    return str(body.jaxpr.debug_info.func_filename).startswith(f"{jax.__path__[0]}{os.sep}")
