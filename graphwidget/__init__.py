"""Show a tensor computation as a graph that you can open up.

The names in `__all__` are the public interface; the subpackages are not.
"""

import importlib
from typing import TYPE_CHECKING, Any

from graphwidget.analysis import search
from graphwidget.errors import GraphWidgetError
from graphwidget.graph import Graph
from graphwidget.input_limits import limits
from graphwidget.model import Cluster, Node, Value

if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager
    from typing import ParamSpec

    from graphwidget.analysis.compare import compare
    from graphwidget.capture import api as _capture
    from graphwidget.capture.frameworks.adapters import register_adapter
    from graphwidget.formats import dot as _dot
    from graphwidget.formats import loading as _loading
    from graphwidget.formats.mlx_style import NodeNamer, export_to_dot, print_graph
    from graphwidget.formats.registry import register_format, register_storage
    from graphwidget.view.watch import watch
    from graphwidget.view.widget import GraphView

    # The rooms know only the base of `Graph`, though what they make is the public class.
    _P = ParamSpec("_P")

    def _gives(function: Callable[_P, Any]) -> Callable[_P, Graph]: ...
    def _yields(function: Callable[_P, Any]) -> Callable[_P, AbstractContextManager[Graph]]: ...

    from_dot = _gives(_dot.from_dot)
    from_onnx = _gives(_loading.from_onnx)
    from_pydot = _gives(_dot.from_pydot)
    load = _gives(_loading.load)
    record = _yields(_capture.record)
    trace = _gives(_capture.trace)

# Imported on first use, so that a script which only records or converts starts quickly.
_HOMES = {
    "GraphView": "view.widget",
    "NodeNamer": "formats.mlx_style",
    "compare": "analysis.compare",
    "export_to_dot": "formats.mlx_style",
    "from_dot": "formats.dot",
    "from_onnx": "formats.loading",
    "from_pydot": "formats.dot",
    "load": "formats.loading",
    "print_graph": "formats.mlx_style",
    "record": "capture.api",
    "register_adapter": "capture.frameworks.adapters",
    "register_format": "formats.registry",
    "register_storage": "formats.registry",
    "trace": "capture.api",
    "watch": "view.watch",
}

__all__ = [
    "Cluster",
    "Graph",
    "GraphView",
    "GraphWidgetError",
    "Node",
    "NodeNamer",
    "Value",
    "compare",
    "export_to_dot",
    "from_dot",
    "from_onnx",
    "from_pydot",
    "limits",
    "load",
    "print_graph",
    "record",
    "register_adapter",
    "register_format",
    "register_storage",
    "search",
    "trace",
    "watch",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphwidget' has no attribute {name!r}")
    found = getattr(importlib.import_module(f"graphwidget.{_HOMES[name]}"), name)
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return list(__all__)
