"""The TFLite reader against the runtime's own reading."""

import numpy as np
import pytest

import graphwidget as gw
from tests.libraries import need

need("tflite")
litert = need("ai_edge_litert.interpreter")


@pytest.mark.parametrize(
    "name", ["hello_world_float", "hello_world_int8", "micro_speech_quantized", "trained_lstm"]
)
def test_tensors_and_operators_are_the_interpreters(sample_files, name):
    path = sample_files / f"tflite/{name}.tflite"
    graph = gw.load(path)
    interpreter = litert.Interpreter(str(path), experimental_preserve_all_tensors=True)
    details = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
    for node in graph:
        index, value = node.attrs["tensor"], node.output
        assert [size or -1 for size in value.shape] == list(details[index]["shape_signature"])
        assert value.dtype == np.dtype(details[index]["dtype"]).name
        scales = details[index]["quantization_parameters"]["scales"]
        np.testing.assert_array_equal(np.float32(node.attrs.get("scale", ())).ravel(), scales)
        if node.kind == "parameter":
            np.testing.assert_array_equal(value.data, interpreter.get_tensor(index))
    ours = [
        (node.op, [value.producer.attrs["tensor"] for value in node.inputs])
        for node in graph
        if node.kind == "op"
    ]
    operators = interpreter._get_ops_details()
    assert ours == [(op["op_name"], [i for i in op["inputs"] if i >= 0]) for op in operators]
