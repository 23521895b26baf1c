"""What a DOT file says about its own look, beyond nodes, edges and clusters."""

from typing import NamedTuple

from graphwidget.model.annotations import Annotation, Position
from graphwidget.model.part import Part
from graphwidget.model.parts import Cluster, Node


class Html(str):
    """An attribute written as `<...>` rather than in quotes, without the outer brackets."""

    __slots__ = ()


DotAttrs = dict[str, str]
"""Values are as Graphviz holds them: quotes undone, every other backslash still in place."""


class DotGroup(NamedTuple):
    """A subgraph that is no cluster but steers the layout, as `{rank=same; a b}` does."""

    dot: DotAttrs
    nodes: tuple[Node, ...] = ()


class DotStyle(NamedTuple):
    directed: bool
    strict: bool
    dot: DotAttrs
    groups: tuple[DotGroup, ...] = ()


class EdgeLook(NamedTuple):
    position: Position
    dot: DotAttrs


DOT_STYLE = Annotation("dot", Part, DotStyle)
CLUSTER_LOOK = Annotation("dot", Cluster, DotAttrs)
NODE_LOOK = Annotation("dot", Node, DotAttrs)
EDGE_LOOKS = Annotation("edges", Node, tuple[EdgeLook, ...])
"""In the order of their positions."""
