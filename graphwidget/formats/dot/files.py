"""What `load` and `Graph.save` call for .dot, .gv and .svg files."""

from pathlib import Path

from graphwidget.formats.dot.reading import read_source
from graphwidget.input_limits import check_limit
from graphwidget.model import Graph


def read(path: Path, *, as_written: bool = False) -> Graph:
    check_limit("text_bytes", path.stat().st_size)
    return read_source(path.read_bytes(), as_written=as_written)
