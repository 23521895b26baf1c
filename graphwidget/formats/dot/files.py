"""What `load` and `Graph.save` call for .dot, .gv and .svg files."""

from pathlib import Path

from graphwidget.formats.dot.reading import read_source
from graphwidget.formats.dot.writing import document_of, to_dot
from graphwidget.input_limits import check_limit
from graphwidget.model import Graph


def read(path: Path, *, as_written: bool = False) -> Graph:
    check_limit("text_bytes", path.stat().st_size)
    return read_source(path.read_bytes(), as_written=as_written)


def write(
    graph: Graph,
    path: Path,
    *,
    depth: int | None = None,
    details: bool = False,
    style: str | None = None,
    constants: bool = True,
) -> None:
    path.write_bytes(to_dot(graph, depth, details, style, constants).encode())


def write_svg(
    graph: Graph,
    path: Path,
    *,
    depth: int | None = None,
    details: bool = False,
    style: str | None = None,
    constants: bool = True,
    timeout: float = 120,
) -> None:
    # It imports pydot, which reading has no use for.
    from graphwidget.formats.dot.svg import svg_from

    path.write_bytes(svg_from(document_of(graph, depth, details, style, constants), timeout))
