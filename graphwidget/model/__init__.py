"""Graphs, nodes, values and clusters. `Graph` here is the base of the public one."""

from graphwidget.model import facts
from graphwidget.model.annotations import Annotation, Position
from graphwidget.model.builder import Graph, graph_of, new_graph
from graphwidget.model.facts.dot import DotAttrs, DotGroup, DotStyle, EdgeLook, Html
from graphwidget.model.facts.gradients import Cause, add_cause
from graphwidget.model.parts import Cluster, Failure, Kind, Node, Source, Value, analyses
from graphwidget.model.store import Target

__all__ = [
    "Annotation",
    "Cause",
    "Cluster",
    "DotAttrs",
    "DotGroup",
    "DotStyle",
    "EdgeLook",
    "Failure",
    "Graph",
    "Html",
    "Kind",
    "Node",
    "Position",
    "Source",
    "Target",
    "Value",
    "add_cause",
    "analyses",
    "facts",
    "graph_of",
    "new_graph",
]
