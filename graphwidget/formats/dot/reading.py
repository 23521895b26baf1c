"""Graphs from DOT text, and from the objects of libraries that write it."""

import sys
from typing import Any

from graphwidget.collector import paused_collector
from graphwidget.errors import GraphWidgetError, InvalidTypeError
from graphwidget.formats.dot.as_written import graph_as_written
from graphwidget.formats.dot.dumps import graph_of_dump
from graphwidget.formats.dot.parser import parse, starts_as_dot
from graphwidget.formats.dot.tokens import DotSyntaxError
from graphwidget.formats.encoding import text_of
from graphwidget.input_limits import check_limit
from graphwidget.model import Graph


def from_dot(text: str | bytes, *, as_written: bool = False) -> Graph:
    """Read DOT text, or its bytes in any common encoding.

    The dumps of Gorgonia, MLX, onert, Paddle and torch.fx become ops and values, unless
    `as_written` is set. Any other graph keeps the look that its author gave it.
    """
    if not isinstance(text, str | bytes):
        raise InvalidTypeError(
            f"from_dot takes DOT text or bytes, got a {type(text).__name__}. "
            "Use gw.load for a file, and gw.from_pydot for a pydot graph."
        )
    try:
        return read_source(text, as_written=as_written)
    except DotSyntaxError as error:
        if isinstance(text, str) and text.lower().endswith((".dot", ".gv")):
            raise DotSyntaxError(f"{error} To read a file, use gw.load.") from None
        raise
    except GraphWidgetError as error:
        raise GraphWidgetError(f"Cannot read the DOT text: {error}") from None


def from_pydot(dot: Any, *, as_written: bool = False) -> Graph:
    """Read a graph of pydot, or of the `graphviz` package, as `from_dot` reads its text."""
    text = _text_of_object(dot)
    if text is None:
        hint = " Pass one of its items." if isinstance(dot, list) else ""
        raise InvalidTypeError(
            f"from_pydot takes a pydot or graphviz graph, got a {type(dot).__name__}.{hint}"
        )
    return from_dot(text, as_written=as_written)


def graph_of(obj: object) -> Graph | None:
    """The graph that DOT text or a library's object describes, or None for anything else."""
    if isinstance(obj, str | bytes):
        return from_dot(obj) if starts_as_dot(obj) else None
    text = _text_of_object(obj)
    return None if text is None else from_dot(text)


@paused_collector()
def read_source(source: str | bytes, *, as_written: bool) -> Graph:
    """Errors give the cause alone: the caller knows where the text came from."""
    check_limit("text_bytes", len(source))
    document, count = parse(text_of(source))
    graph = graph_as_written(document) if as_written else graph_of_dump(document)
    if count > 1:
        graph.notes.append(f"This is the first of {count:,} graphs in the DOT text.")
    return graph


def _text_of_object(obj: Any) -> str | None:
    """A library that has not been imported cannot have made the object."""
    pydot = sys.modules.get("pydot")
    if pydot is not None and isinstance(obj, pydot.Graph):
        try:
            text: str = obj.to_string()
        except RecursionError:
            raise GraphWidgetError("pydot cannot write subgraphs nested this deeply.") from None
        if obj.get_type() != "subgraph":
            return text
        return f"{obj.get_parent_graph().get_type().replace('subgraph', 'graph')} {{{text}}}"
    graphviz = sys.modules.get("graphviz")
    if graphviz is not None and isinstance(
        obj, graphviz.Source | graphviz.Graph | graphviz.Digraph
    ):
        return str(obj.source)
    return None
