"""Defaults and subgraphs multiply a short DOT text. This bounds what they make of it."""

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.dot.document import Subgraph
from graphwidget.input_limits import check_limit
from graphwidget.model import DotAttrs

# What an attribute counts for, beyond its text.
_ATTRIBUTE_BYTES = 16
# What it counts for to list a node or subgraph once more. This takes time rather than memory.
_RELISTING_BYTES = 512


class Expansion:
    def __init__(self) -> None:
        self._bytes = 0
        self._listed: set[Subgraph] = set()

    def copy_attrs(self, attrs: DotAttrs, copies: int = 1) -> None:
        if attrs and copies:
            size = sum(map(len, attrs)) + sum(map(len, attrs.values()))
            self.add(copies * (size + _ATTRIBUTE_BYTES * len(attrs)))

    def list_nodes(self, end: Subgraph) -> None:
        """The first time that a subgraph ends an edge, its own text pays for it."""
        inside = {inner for inner, _ in end.walk()}
        self.add(_RELISTING_BYTES * sum(1 + len(inner.members) for inner in inside & self._listed))
        self._listed |= inside

    def add(self, size: int) -> None:
        self._bytes += size
        try:
            check_limit("text_bytes", self._bytes)
        except GraphWidgetError as error:
            raise GraphWidgetError(
                f"with its defaults and subgraphs written out, {error}"
            ) from None
