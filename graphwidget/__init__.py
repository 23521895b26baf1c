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
    from graphwidget.analysis.compare import compare
    from graphwidget.capture.api import record, trace
    from graphwidget.capture.frameworks.adapters import register_adapter
    from graphwidget.formats.dot import from_dot, from_pydot
    from graphwidget.formats.loading import load
    from graphwidget.formats.mlx_style import NodeNamer, export_to_dot, print_graph
    from graphwidget.formats.onnx import from_onnx
    from graphwidget.formats.registry import register_format, register_storage
    from graphwidget.view.watch import watch
    from graphwidget.view.widget import GraphView

# Imported on first use, so that a script which only records or converts starts quickly.
_HOMES = {
    "GraphView": "view.widget",
    "NodeNamer": "formats.mlx_style",
    "compare": "analysis.compare",
    "export_to_dot": "formats.mlx_style",
    "from_dot": "formats.dot",
    "from_onnx": "formats.onnx",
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
