"""The shapes and types that a model leaves out, from onnx's own inference."""

import os
import subprocess
import sys
from typing import Any

import onnx

from graphwidget.formats.onnx.fields import text
from graphwidget.formats.onnx.translation import Translation
from graphwidget.formats.onnx.writing import Excerpt

# The inference is C++ that trusts its input. In this process, a damaged file would end the kernel.
_SCRIPT = """
import sys
sys.path = [entry for entry in sys.path if entry]  # Never an onnx.py in the working folder.
import onnx
model = onnx.shape_inference.infer_shapes(sys.stdin.buffer.read(), data_prop=True)
sys.stdout.buffer.write(model.SerializeToString())
"""
_SECONDS = 60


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
        for info in (*graph.input, *graph.value_info, *graph.output):
            program.declare(excerpt.slots.get(text(info.name)), info.type)
    return []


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
