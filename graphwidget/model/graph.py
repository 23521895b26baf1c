"""`Graph`: the builder, plus one-line forwards to the other rooms.

This is the only file of the model that imports upwards, and it does so on first use.
"""

from __future__ import annotations

from graphwidget.model.builder import GraphBuilder


class Graph(GraphBuilder):
    """A tensor computation: nodes, the values between them, and the clusters around them."""
