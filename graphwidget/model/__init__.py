"""Graphs, nodes, values and clusters."""

from graphwidget.model.cluster import Cluster
from graphwidget.model.dot_style import DotAttrs, DotGroup, DotStyle, Html
from graphwidget.model.graph import Graph
from graphwidget.model.node import Kind, Node, Source
from graphwidget.model.store import Cause, Failure
from graphwidget.model.value import Value

__all__ = [
    "Cause",
    "Cluster",
    "DotAttrs",
    "DotGroup",
    "DotStyle",
    "Failure",
    "Graph",
    "Html",
    "Kind",
    "Node",
    "Source",
    "Value",
]
