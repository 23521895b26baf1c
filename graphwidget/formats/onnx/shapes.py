"""The shapes and types that a model leaves out, from onnx's own inference."""

import os
import subprocess
import sys
from typing import Any

import onnx

from graphwidget.formats.onnx.fields import INVENTED_SIZE, text
from graphwidget.formats.onnx.translation import Translation
from graphwidget.formats.onnx.writing import Excerpt

# The inference is C++ that trusts its input. In this process, a damaged file would end the kernel.
_SCRIPT = """
import sys
sys.path = [entry for entry in sys.path if entry]  # Never an onnx.py in the working folder.
import onnx
model = onnx.ModelProto.FromString(sys.stdin.buffer.read())
if any(not entry.domain and entry.version < 14 for entry in model.opset_import):
    try:  # Only from this version on can a Reshape follow a shape that the model computes.
        model = onnx.version_converter.convert_version(model, 14)
    except Exception:
        pass
model = onnx.shape_inference.infer_shapes(model, data_prop=True)
sys.stdout.buffer.write(model.SerializeToString())
"""
_SECONDS = 60
_BROADCASTING = ("Add", "Sub", "Mul", "Div", "Where")


def fill_shapes(program: Translation) -> list[str]:
    """Describe each value as far as can be worked out. Returns notes on what could not."""
    made = (slot for plan in program.plans.values() for op in plan for slot in op.outputs)
    if all(slot is None or slot.tensor.description.shape is not None for slot in made):
        return []
    excerpt = Excerpt(program, program.main, to_run=False)
    inferred = _infer(excerpt.model)
    if inferred is None:
        return ["ONNX's shape inference failed on this model. Only declared shapes are shown."]
    graphs = [inferred.graph]
    while graphs:
        graph = graphs.pop()
        graphs.extend(a.g for node in graph.node for a in node.attribute if a.HasField("g"))
        _name_broadcast_sizes(graph)
        for info in (*graph.input, *graph.value_info, *graph.output):
            program.declare(excerpt.slots.get(text(info.name)), info.type)
    return []


def _name_broadcast_sizes(graph: Any) -> None:
    """An unknown size that broadcasts with `sequence_length` gives `sequence_length`.

    Inference gives up there, as the named size might be one. It happens where a transformer adds
    its positions, and would leave all that follows without names.
    """
    infos = (*graph.input, *graph.value_info, *graph.output)
    dims = {info.name: info.type.tensor_type.shape.dim for info in infos}
    names: dict[str, str] = {}
    for node in graph.node:
        if node.op_type not in _BROADCASTING or not node.output:
            continue
        for axis, dim in enumerate(reversed(dims.get(node.output[0], ())), start=1):
            operands = (dims.get(name, ()) for name in node.input)
            met = (shape[-axis].dim_param for shape in operands if len(shape) >= axis)
            named = {n for m in met if (n := names.get(m, m)) and not _is_invented(n)}
            if len(named) == 1 and _is_invented(dim.dim_param):
                names[dim.dim_param] = text(named.pop())
    for dim in (dim for info in infos for dim in info.type.tensor_type.shape.dim):
        if dim.dim_param in names:
            dim.dim_param = names[dim.dim_param]


def _is_invented(size: str) -> bool:
    return bool(INVENTED_SIZE.fullmatch(text(size)))


def _infer(model: Any) -> Any:
    search_path = os.pathsep.join(entry for entry in sys.path if entry)
    try:
        done = subprocess.run(
            [sys.executable, "-c", _SCRIPT],
            input=model.SerializeToString(),
            capture_output=True,
            timeout=_SECONDS,
            check=True,
            env={**os.environ, "PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"},
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return onnx.ModelProto.FromString(done.stdout)
