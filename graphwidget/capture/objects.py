"""Objects that already describe a computation. No framework is imported to recognize them."""

import sys
from typing import Any

from graphwidget.capture.core.containers import outputs_of
from graphwidget.capture.frameworks.adapters import graph_behind, is_adapted
from graphwidget.model import Graph


def graph_of(obj: object) -> Graph | None:
    """The graph that `obj` stands for, or None if it is of no known kind.

    Known are fx graphs and exported programs, and, alone or in containers, lazy MLX arrays and
    the objects of an engine with an adapter.
    """
    if isinstance(obj, Graph):
        return obj
    if _is(obj, "torch.fx", "Graph", "GraphModule") or _is(obj, "torch.export", "ExportedProgram"):
        from graphwidget.capture.frameworks.torch.fx import read_program

        return read_program(obj)
    if outputs := outputs_of(obj, is_adapted):
        return graph_behind(outputs)
    if outputs := outputs_of(obj, lambda item: _is(item, "mlx.core", "array")):
        from graphwidget.capture.frameworks.mlx.lazy_arrays import lazy_graph

        return lazy_graph(outputs)
    return None


def runnable(obj: Any) -> Any:
    """The module that runs an fx graph or an exported program, or else `obj` itself."""
    if _is(obj, "torch.fx", "Graph") or _is(obj, "torch.export", "ExportedProgram"):
        from graphwidget.capture.frameworks.torch.fx import module_of

        return module_of(obj)
    return obj


def _is(obj: object, module: str, *classes: str) -> bool:
    return any(isinstance(obj, getattr(sys.modules.get(module), name, ())) for name in classes)
