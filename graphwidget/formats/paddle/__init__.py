"""The programs that `paddle.jit.save` writes: `model.json`, with `model.pdiparams` beside it."""

import json
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.paddle.translation import Translation
from graphwidget.formats.paddle.weights import attach_weights
from graphwidget.formats.program import WeightFiles, assemble
from graphwidget.input_limits import check_limit
from graphwidget.model import Graph


def read(path: Path) -> Graph:
    document = _parse(path)
    try:
        program = Translation(document["program"], path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise GraphWidgetError(
            f"it is damaged: a part of its program is missing or malformed ({error!r:.200})."
        ) from error
    files = WeightFiles(path)
    attach_weights(program.parameters, files, path)
    return assemble(program.main, notes=files.notes)


def _parse(path: Path) -> dict[str, Any]:
    check_limit("text_bytes", path.stat().st_size)
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise GraphWidgetError(f"it is truncated or no valid JSON ({error}).") from None
    except RecursionError:
        raise GraphWidgetError("its JSON is nested too deeply.") from None
    if not isinstance(document, dict) or not {"base_code", "program"} <= document.keys():
        raise GraphWidgetError("it is JSON, but not a program that paddle.jit.save wrote.")
    return document
