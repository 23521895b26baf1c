"""ONNX models. The other modules here import `onnx`, so they load once it is known to be there."""

from functools import partial
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphWidgetError, InvalidTypeError
from graphwidget.extras import require
from graphwidget.formats.program import assemble
from graphwidget.model import Graph

_IN_MEMORY = "the ONNX model"


def read_in_memory(model: Any, inputs: Any = None) -> Graph:
    onnx = _require_onnx()
    model = getattr(model, "model_proto", model)
    if not isinstance(model, onnx.ModelProto | bytes | bytearray | memoryview):
        raise InvalidTypeError(
            f"from_onnx needs a ModelProto, its bytes or a path, got {type(model).__name__}."
        )
    try:
        if not isinstance(model, onnx.ModelProto):
            return _graph_of(_parse(bytes(model)), None, inputs)
        # Weights are decoded later, by when the caller may have edited theirs.
        own = onnx.ModelProto()
        own.CopyFrom(model)
        return _graph_of(own, None, inputs)
    except GraphWidgetError as error:
        error.args = (f"Cannot read {_IN_MEMORY}: {error}",)
        raise


def read(path: Path, *, inputs: Any = None) -> Graph:
    return _graph_of(_parse(path.read_bytes()), path, inputs)


def _require_onnx() -> Any:
    return require("onnx", extra="onnx", purpose="Reading ONNX")


def _parse(data: bytes) -> Any:
    model = _require_onnx().ModelProto()
    from google.protobuf.message import DecodeError

    try:
        model.ParseFromString(data)
    except DecodeError as error:
        raise GraphWidgetError(f"it is truncated, damaged or no ONNX model ({error}).") from None
    # The operator sets follow the graph, so a file can end before them and still parse.
    if model.ir_version >= 3 and model.HasField("graph") and not model.opset_import:
        raise GraphWidgetError("it is truncated or damaged: it names no operator set.")
    return model


def _graph_of(model: Any, path: Path | None, inputs: Any) -> Graph:
    from graphwidget.formats.onnx.rerunning import run_model
    from graphwidget.formats.onnx.shapes import fill_shapes
    from graphwidget.formats.onnx.translation import Translation

    if not model.HasField("graph"):
        raise GraphWidgetError("it holds no graph: it is truncated or no ONNX model.")
    translate = partial(Translation, model, path, _IN_MEMORY if path is None else str(path))
    if inputs is not None:
        return run_model(translate, inputs)
    program = translate()
    notes = fill_shapes(program)
    return assemble(program.main, notes=[*program.files.notes, *notes])
