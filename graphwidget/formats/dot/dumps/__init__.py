"""Recognizes the DOT that other programs dump, and turns it into ops and values.

Each reader returns None for a document that is not from its program. It raises `Doubt` for one
that looks like its dump but holds something that it cannot account for.
"""

from graphwidget.formats.dot.as_written import graph_as_written
from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.dumps import fx, gorgonia, mlx, onert, paddle, paddle_autograd
from graphwidget.formats.dot.dumps.flow import Doubt
from graphwidget.model import Graph

_READERS = (
    ("Gorgonia", gorgonia.read),
    ("MLX", mlx.read),
    ("onert", onert.read),
    ("Paddle", paddle.read),
    ("Paddle", paddle_autograd.read),
    ("torch.fx", fx.read),
)


def graph_of_dump(document: Document) -> Graph:
    """The computation that a dump shows, or else the document as it was written."""
    for program, read in _READERS if document.directed and not document.strict else ():
        try:
            if graph := read(document):
                return graph
        except Doubt as doubt:
            graph = graph_as_written(document)
            graph.notes.append(
                f"This resembles a dump of {program}, but is shown as written: {doubt}."
            )
            return graph
    return graph_as_written(document)
