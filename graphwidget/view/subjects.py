"""Turns whatever `GraphView` is given into a graph."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from graphwidget.errors import InvalidTypeError
from graphwidget.model import Graph, new_graph

if TYPE_CHECKING:
    from graphwidget.analysis.compare import Comparison

LONGEST_PATH = 4096
DOT_OPENING = re.compile(
    r"\b(di)?graph\b[^/]*?\{|^\s*(/\*|//|#|strict\s|(di)?graph\s)", re.IGNORECASE
)


def resolve(subject: object) -> tuple[Graph, Comparison | None]:
    if subject is None:
        return new_graph(), None
    if isinstance(subject, Graph):
        return subject, None

    from graphwidget.analysis.compare import Comparison
    from graphwidget.capture import objects
    from graphwidget.formats import dot, loading

    if isinstance(subject, Comparison):
        return subject.b, subject
    # DOT always has a brace, so text without one can only be a path.
    if isinstance(subject, os.PathLike) or (
        isinstance(subject, str) and "{" not in subject and os.path.isfile(subject)
    ):
        return loading.load(subject), None
    if isinstance(subject, str) and _looks_like_path(subject):
        return loading.load(subject), None
    graph = dot.graph_of(subject) or objects.graph_of(subject)
    if graph is None:
        hint = " To see a model, pass gw.trace(model, inputs)." if callable(subject) else ""
        raise InvalidTypeError(
            f"Cannot show a {type(subject).__name__}. GraphView takes a Graph, a comparison, a "
            "path, DOT text, a pydot or graphviz object, a torch.fx graph, a torch.export "
            f"program, lazy MLX arrays, or an object with an adapter.{hint}"
        )
    return graph, None


def _looks_like_path(text: str) -> bool:
    """Also of a file that is missing, so that the error can name it."""
    is_line = 0 < len(text) < LONGEST_PATH and text.isprintable()
    return is_line and not DOT_OPENING.search(text)
