"""`Graph`: the builder, plus one-line forwards to the other rooms.

This is the only file of the model that imports upwards, and it does so on first use.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from graphwidget.model.builder import GraphBuilder

if TYPE_CHECKING:
    import pydot


def _page_writer() -> Callable[..., object]:
    from graphwidget.view.page import save_graph_page

    return save_graph_page


class Graph(GraphBuilder):
    """A tensor computation: nodes, the values between them, and the clusters around them."""

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a .gw, .html, .dot, .svg or .txt file. A failure leaves the old file whole."""
        from graphwidget.formats.saving import save

        save(self, path, options, _page_writer)

    def to_dot(
        self,
        *,
        depth: int | None = None,
        details: bool = False,
        style: str | None = None,
        constants: bool = True,
    ) -> str:
        """DOT text with `depth` levels of clusters open. `style` is "one" or "paddle"."""
        from graphwidget.formats.dot.writing import to_dot

        return to_dot(self, depth, details, style, constants)

    def to_pydot(
        self,
        *,
        depth: int | None = None,
        details: bool = False,
        style: str | None = None,
        constants: bool = True,
    ) -> pydot.Dot:
        """What `to_dot` writes, as pydot's objects."""
        from graphwidget.formats.dot.writing import to_pydot

        return to_pydot(self, depth, details, style, constants)
