"""The DOT language: any file in, any graph out, and the dumps of other programs recognized."""

from graphwidget.formats.dot.reading import from_dot, from_pydot, graph_of

__all__ = ["from_dot", "from_pydot", "graph_of"]
