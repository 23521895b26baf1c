"""A document as DOT text, or as pydot's objects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from graphwidget.formats.dot.document import Document, Subgraph
from graphwidget.formats.dot.quoting import quoted
from graphwidget.model import DotAttrs

if TYPE_CHECKING:
    import pydot

# Deeper levels get no more indentation, which would make the text quadratic.
MAX_INDENT = 16


def text_from(document: Document) -> str:
    keyword = "digraph" if document.directed else "graph"
    lines = []
    depth = 0
    for subgraph, own, entering in _scopes(document):
        is_root = subgraph is document.root
        if entering:
            opening = "strict " * document.strict + keyword if is_root else "subgraph"
            name = f" {quoted(subgraph.name)}" if subgraph.name else ""
            lines.append(f"{_indent(depth)}{opening}{name} {{")
            depth += 1
            lines += (f"{_indent(depth)}{key}={value};" for key, value in own.items())
            if is_root:
                lines += (f"  {quoted(name)};" for name in _declared_first(document))
            for name, attrs in _members(document, subgraph):
                lines.append(f"{_indent(depth)}{name}{_attr_list(attrs)};")
            continue
        if is_root:
            arrow = "->" if document.directed else "--"
            for tail, head, attrs in document.edges:
                lines.append(f"  {quoted(tail)} {arrow} {quoted(head)}{_attr_list(_all(attrs))};")
        depth -= 1
        lines.append(f"{_indent(depth)}}}")
    return "\n".join(lines) + "\n"


def pydot_from(document: Document) -> "pydot.Dot":
    """Everything is handed over quoted: pydot's own quoting splits and breaks odd names."""
    import pydot

    kind = "digraph" if document.directed else "graph"
    dot = pydot.Dot(quoted(document.root.name), graph_type=kind, strict=document.strict)
    around: list[Any] = []
    for subgraph, own, entering in _scopes(document):
        if not entering:
            around.pop()
            continue
        scope = pydot.Subgraph(subgraph.name and quoted(subgraph.name)) if around else dot
        if around:
            around[-1].add_subgraph(scope)
        around.append(_with(scope, own))
        for name, attrs in _members(document, subgraph):
            scope.add_node(_with(pydot.Node(name), attrs))
    for tail, head, attrs in document.edges:
        dot.add_edge(_with(pydot.Edge(quoted(tail), quoted(head)), _all(attrs)))
    return dot


def _with(part: Any, attrs: DotAttrs) -> Any:
    part.get_attributes().update(attrs)
    return part


def _scopes(document: Document) -> Iterator[tuple[Subgraph, DotAttrs, bool]]:
    """The walk, with the quoted attributes that each subgraph must set or must cancel."""
    inherited: list[DotAttrs] = [{}]
    for subgraph, entering in document.root.walk():
        own = {}
        if entering:
            outer = _all(inherited[-1])
            wanted = {**dict.fromkeys(outer, '""'), **_all(subgraph.attrs)}
            own = {key: value for key, value in wanted.items() if outer.get(key) != value}
            inherited.append(subgraph.attrs)
        else:
            inherited.pop()
        yield subgraph, own, entering


def _members(document: Document, subgraph: Subgraph) -> Iterator[tuple[str, DotAttrs]]:
    """A rank group only names nodes that are described elsewhere."""
    describes = subgraph is document.root or subgraph.is_cluster
    for name in subgraph.members:
        yield quoted(name), _all(document.nodes[name]) if describes else {}


def _declared_first(document: Document) -> list[str]:
    """`dot` lays nodes out by the order in which it meets them, and clusters disturb that."""
    order = list(document.nodes)
    return [] if order == list(dict.fromkeys(document.root.mentions())) else order


def _all(attrs: DotAttrs) -> DotAttrs:
    return {quoted(key): quoted(value) for key, value in attrs.items()}


def _attr_list(attrs: DotAttrs) -> str:
    return f" [{', '.join(f'{key}={value}' for key, value in attrs.items())}]" if attrs else ""


def _indent(depth: int) -> str:
    return "  " * min(depth, MAX_INDENT)
