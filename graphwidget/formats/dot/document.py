"""A DOT graph with every default resolved: what the parser gives and the writers take.

Attribute dictionaries of edges and subgraphs may be shared, so they are replaced, never changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphwidget.model import DotAttrs


class Edge(NamedTuple):
    tail: str
    head: str
    attrs: DotAttrs


@dataclass(eq=False, slots=True)
class Subgraph:
    """`attrs` includes what it inherited; `members` only the nodes named directly in it."""

    name: str = ""
    attrs: DotAttrs = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)
    children: list[Subgraph] = field(default_factory=list)

    @property
    def is_cluster(self) -> bool:
        flag = self.attrs.get("cluster", "").lower()
        return self.name[:7].lower() == "cluster" or flag in ("true", "yes", "1")

    def walk(self) -> Iterator[tuple[Subgraph, bool]]:
        """This subgraph and all below it, each on the way in (True) and on the way out."""
        pending = [(self, True)]
        while pending:
            subgraph, entering = pending.pop()
            yield subgraph, entering
            if entering:
                pending.append((subgraph, False))
                pending.extend((child, True) for child in reversed(subgraph.children))

    def mentions(self) -> Iterator[str]:
        """The nodes at any depth, once for each subgraph that names them."""
        for subgraph, entering in self.walk():
            if entering:
                yield from subgraph.members


@dataclass(slots=True)
class Document:
    root: Subgraph
    directed: bool = True
    strict: bool = False
    nodes: dict[str, DotAttrs] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
