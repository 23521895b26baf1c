"""TFLite models, and ONE's Circle models, whose schema extends theirs."""

import struct
from pathlib import Path

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.program import assemble
from graphwidget.formats.tflite.schema import ModelFile
from graphwidget.formats.tflite.translation import Translation
from graphwidget.model import Graph


def read(path: Path) -> Graph:
    try:
        program = Translation(ModelFile(path))
    except (struct.error, TypeError, ValueError) as error:
        raise GraphWidgetError(
            f"it is truncated or damaged: it points outside itself ({str(error)[:200]})."
        ) from error
    main, *others = program.blocks
    return assemble(main, others=others, notes=program.notes)
