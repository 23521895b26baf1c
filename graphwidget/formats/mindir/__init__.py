"""The `.mindir` files that `mindspore.export` writes."""

from pathlib import Path

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.mindir.fields import ModelField
from graphwidget.formats.mindir.translation import Translation
from graphwidget.formats.program import assemble
from graphwidget.formats.protobuf import Message
from graphwidget.model import Graph


def read(path: Path) -> Graph:
    model = Message(path.read_bytes())
    if ModelField.GRAPH not in model:
        raise GraphWidgetError("it holds no graph: it is truncated, encrypted or no MindIR model.")
    program = Translation(model, path)
    main, *others = program.blocks
    return assemble(main, others=others, notes=program.tensors.notes)
