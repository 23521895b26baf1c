"""`Graph`: the builder, plus one-line forwards to the other rooms.

This is the only file of the model that imports upwards, and it does so on first use.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from graphwidget.model.builder import GraphBuilder


def _page_writer() -> Callable[..., object]:
    from graphwidget.view.page import save_graph_page

    return save_graph_page


class Graph(GraphBuilder):
    """A tensor computation: nodes, the values between them, and the clusters around them."""

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a .gw, .html, .dot, .svg or .txt file. A failure leaves the old file whole."""
        from graphwidget.formats.saving import save

        save(self, path, options, _page_writer)
