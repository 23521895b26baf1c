"""`Graph.to_dot` and `Graph.to_pydot`."""

import numbers
from typing import TYPE_CHECKING

from graphwidget.errors import InvalidValueError
from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.drawing import draw
from graphwidget.formats.dot.looks import AuthorsLook, Look, OneLook, PaddleLook
from graphwidget.formats.dot.printing import pydot_from, text_from
from graphwidget.formats.dot.tables import TableLook
from graphwidget.model import Graph, facts

if TYPE_CHECKING:
    import pydot

_STYLES = {"one": OneLook, "paddle": PaddleLook}


def to_dot(
    graph: Graph, depth: int | None, details: bool, style: str | None, constants: bool
) -> str:
    return text_from(document_of(graph, depth, details, style, constants))


def to_pydot(
    graph: Graph, depth: int | None, details: bool, style: str | None, constants: bool
) -> "pydot.Dot":
    return pydot_from(document_of(graph, depth, details, style, constants))


def document_of(
    graph: Graph, depth: int | None, details: bool, style: str | None, constants: bool
) -> Document:
    if depth is not None and (not isinstance(depth, numbers.Integral) or depth < 0):
        raise InvalidValueError(f"depth must be None or a whole number from 0 up, got {depth!r}.")
    return draw(graph, _look(graph, details, style), depth=depth, constants=constants)


def _look(graph: Graph, details: bool, style: str | None) -> Look:
    if style is None:
        if details:
            return TableLook(graph)
        return Look(graph) if facts.DOT_STYLE.of(graph) is None else AuthorsLook(graph)
    if not isinstance(style, str) or style.lower() not in _STYLES:
        raise InvalidValueError(f"style must be None, 'one' or 'paddle', got {style!r}.")
    if details:
        raise InvalidValueError("details=True is a style of its own: leave out style=.")
    return _STYLES[style.lower()](graph)
