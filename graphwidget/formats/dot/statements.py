"""Gives DOT statements the meaning that Graphviz gives them, within `gw.limits`."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise, product

from graphwidget.formats.dot.document import Document, Edge, Subgraph
from graphwidget.formats.dot.expansion import Expansion
from graphwidget.input_limits import check_limit
from graphwidget.model import DotAttrs
from graphwidget.progress import Progress

NodeList = list[tuple[str, str]]
"""Names, each with its port or an empty string."""
End = NodeList | Subgraph


@dataclass(slots=True)
class _Scope:
    """A subgraph with what it remembers when it is opened again."""

    subgraph: Subgraph
    own: dict[str, DotAttrs] = field(default_factory=dict)
    defaults: dict[str, DotAttrs] = field(default_factory=dict)
    named: dict[str, _Scope] = field(default_factory=dict)


class Statements:
    """Receives a graph's statements in order; `finish` returns the document."""

    def __init__(self, name: str, expansion: Expansion, *, directed: bool, strict: bool) -> None:
        self._document = Document(Subgraph(name), directed, strict)
        self._scopes = [_Scope(self._document.root, defaults={"node": {}, "edge": {}})]
        self._rank: dict[str, int] = {}
        # Edges are multiplied out only once their total is known to be within the limit.
        self._bundles: list[tuple[NodeList, NodeList, DotAttrs, DotAttrs]] = []
        self._edge_count = 0
        self._subgraph_count = 0
        self._expansion = expansion

    def open_subgraph(self, name: str | None) -> None:
        check_limit("nesting", len(self._scopes))
        outer = self._scopes[-1]
        scope = None if name is None else outer.named.get(name)
        if scope is None:
            self._subgraph_count += 1
            check_limit("nodes", self._subgraph_count)
            self._expansion.copy_attrs(outer.subgraph.attrs)
            scope = _Scope(Subgraph(name or "", outer.subgraph.attrs))
            outer.subgraph.children.append(scope.subgraph)
            if name is not None:
                outer.named[name] = scope
        scope.defaults = outer.defaults
        self._scopes.append(scope)
        for kind, attrs in scope.own.items():
            self._override_defaults(kind, attrs)

    def close_subgraph(self) -> Subgraph:
        return self._scopes.pop().subgraph

    def set_attrs(self, kind: str, attrs: DotAttrs) -> None:
        """Apply `graph [...]`, `node [...]` or `edge [...]`."""
        scope = self._scopes[-1]
        if kind == "graph":
            scope.subgraph.attrs = self._merged(scope.subgraph.attrs, attrs)
            return
        if kind == "edge":
            attrs.pop("key", None)
        scope.own.setdefault(kind, {}).update(attrs)
        self._override_defaults(kind, attrs)

    def mention(self, name: str) -> None:
        """A node takes the defaults of the place where it is first named."""
        scope = self._scopes[-1]
        nodes = self._document.nodes
        if name not in nodes:
            check_limit("nodes", len(nodes) + 1)
            self._rank[name] = len(nodes)
            nodes[name] = self._merged(scope.defaults["node"], {})
        scope.subgraph.members[name] = None

    def add(self, ends: list[End], attrs: DotAttrs) -> None:
        """Apply a node statement, which has one end, or an edge statement."""
        if len(ends) == 1:
            if isinstance(ends[0], list):
                self._expansion.copy_attrs(attrs, len(ends[0]) - 1)
                for name, _ in ends[0]:
                    self._document.nodes[name].update(attrs)
            return
        defaults = self._scopes[-1].defaults["edge"]
        for tails, heads in pairwise(map(self._nodes_of, ends)):
            count = len(tails) * len(heads)
            self._edge_count += count
            check_limit("edges", self._edge_count)
            self._expansion.copy_attrs(defaults, count)
            self._expansion.copy_attrs(attrs, max(count - 1, 0))
            if count > 1:
                for side, copies in ((tails, len(heads)), (heads, len(tails))):
                    size = sum(len(name) + len(port) for name, port in side)
                    self._expansion.add((copies - 1) * size)
            if count:
                self._bundles.append((tails, heads, defaults, attrs))

    def finish(self) -> Document:
        known: dict[tuple[str, str, str | None], int] = {}
        with Progress("Reading DOT", "edges", self._edge_count) as progress:
            for tails, heads, defaults, attrs in self._bundles:
                merges = self._document.strict or "key" in attrs
                shared = {**defaults, **attrs}
                for tail, head in product(tails, heads):
                    if merges:
                        self._add_or_update_edge(tail, head, defaults, attrs, known)
                    elif tail[1] or head[1]:
                        self._document.edges.append(_edge(tail, head, defaults, attrs))
                    else:
                        self._document.edges.append(Edge(tail[0], head[0], shared))
                progress.advance(len(tails) * len(heads))
        return self._document

    def _add_or_update_edge(
        self,
        tail: tuple[str, str],
        head: tuple[str, str],
        defaults: DotAttrs,
        attrs: DotAttrs,
        known: dict[tuple[str, str, str | None], int],
    ) -> None:
        """Two nodes share one edge per key or, in a strict graph, one edge in all."""
        document = self._document
        key = None if document.strict else attrs["key"]
        index = known.get((tail[0], head[0], key))
        if index is None and not document.directed:
            index = known.get((head[0], tail[0], key))
            if index is not None:
                tail, head = head, tail
        if index is None:
            known[tail[0], head[0], key] = len(document.edges)
            document.edges.append(_edge(tail, head, defaults, attrs))
            return
        earlier = document.edges[index].attrs
        if "key" not in attrs or attrs["key"] == earlier.get("key"):
            self._expansion.copy_attrs(earlier)
            document.edges[index] = _edge(tail, head, earlier, attrs)

    def _nodes_of(self, end: End) -> NodeList:
        if isinstance(end, list):
            return end
        self._expansion.list_nodes(end)
        return [(name, "") for name in sorted(set(end.mentions()), key=self._rank.__getitem__)]

    def _override_defaults(self, kind: str, attrs: DotAttrs) -> None:
        scope = self._scopes[-1]
        scope.defaults = {**scope.defaults, kind: self._merged(scope.defaults[kind], attrs)}

    def _merged(self, inherited: DotAttrs, attrs: DotAttrs) -> DotAttrs:
        merged = {**inherited, **attrs}
        self._expansion.copy_attrs(merged)
        return merged


def _edge(tail: tuple[str, str], head: tuple[str, str], base: DotAttrs, attrs: DotAttrs) -> Edge:
    ports = {side: end[1] for side, end in (("tailport", tail), ("headport", head)) if end[1]}
    return Edge(tail[0], head[0], {**base, **ports, **attrs})
