"""Graphs of objects that already describe a computation."""

from graphwidget.model import Graph


def graph_of(obj: object) -> Graph | None:
    """The graph that `obj` stands for, or None if it is of no known kind."""
    return obj if isinstance(obj, Graph) else None
