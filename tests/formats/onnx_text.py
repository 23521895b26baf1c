"""Small ONNX models, written in ONNX's own text syntax."""

from tests.libraries import need

onnx = need("onnx")


def model_of(text, opset=21):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(header + text)


def reading(weight, sparse=False):
    """A model whose one output is the initializer `w`, as float32."""
    model = model_of("m () => (float[] y) { y = Cast <to = 1> (w) }")
    (model.graph.sparse_initializer if sparse else model.graph.initializer).append(weight)
    return model
