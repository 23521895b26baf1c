"""What a DOT file says about its own look, beyond nodes, edges and clusters."""

from dataclasses import dataclass, field


class Html(str):
    """An attribute written as `<...>` rather than in quotes, without the outer brackets."""

    __slots__ = ()


DotAttrs = dict[str, str]
"""Values are as Graphviz holds them: quotes undone, every other backslash still in place."""


@dataclass
class DotGroup:
    """A subgraph that is no cluster but steers the layout, as `{rank=same; a b}` does."""

    attrs: DotAttrs
    node_ids: list[int]


@dataclass
class DotStyle:
    directed: bool = True
    strict: bool = False
    attrs: DotAttrs = field(default_factory=dict)
    groups: list[DotGroup] = field(default_factory=list)
