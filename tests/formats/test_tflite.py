import numpy as np
import pytest

import graphwidget as gw
from tests.libraries import need

need("tflite")
flatbuffers = need("flatbuffers")
circle = need("circle_schema").circle
Types = circle.TensorType.TensorType

SAMPLES = [
    *(f"one/{name}.circle" for name in ("mlp", "test_onnx", "while_000")),
    *(f"tflite/hello_world_{name}.tflite" for name in ("float", "int8")),
    *(f"tflite/{name}.tflite" for name in ("micro_speech_quantized", "trained_lstm", "truediv")),
    "tflite/audio_preprocessor_int8.tflite",
]


def unpacked(path):
    """Circle's schema extends TFLite's, so its object reader opens both."""
    return circle.Model.ModelT.InitFromObj(circle.Model.Model.GetRootAs(path.read_bytes()))


def made(kind, **fields):
    table = getattr(getattr(circle, kind), f"{kind}T")()
    vars(table).update(fields)
    return table


def packed(model, path):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"CIR0")
    path.write_bytes(builder.Output())
    return path


def load_weight(tmp_path, data, **fields):
    subgraph = made("SubGraph", tensors=[made("Tensor", name="w", buffer=1, **fields)], outputs=[0])
    buffers = [made("Buffer"), made("Buffer", data=np.frombuffer(data, np.uint8))]
    model = made("Model", subgraphs=[subgraph], buffers=buffers)
    return gw.load(packed(model, tmp_path / "w.circle"))


def tensor_index(value):
    attrs = value.producer.attrs
    return attrs["tensor"] if "tensor" in attrs else attrs[f"tensor:{value.index}"]


@pytest.mark.parametrize("sample", SAMPLES)
def test_edges_shapes_and_weights_are_the_files(sample_files, sample):
    graph, model = gw.load(sample_files / sample), unpacked(sample_files / sample)
    main = model.subgraphs[0]
    in_bodies = {node for op in graph.nodes for body in op.bodies for node in body.nodes}
    ops = [node for node in graph.nodes if node.kind == "op" and node not in in_bodies]
    assert list(map(tensor_index, graph.inputs)) == list(main.inputs)
    assert list(map(tensor_index, graph.outputs)) == list(main.outputs)
    for node, operator in zip(ops, main.operators, strict=True):
        assert list(map(tensor_index, node.inputs)) == [i for i in operator.inputs if i >= 0]
        assert list(map(tensor_index, node.outputs)) == list(operator.outputs)
        for value in (*node.inputs, *node.outputs):
            tensor = main.tensors[tensor_index(value)]
            sizes = [] if tensor.shape is None else list(tensor.shape)
            assert [size or 1 for size in value.shape] == [size or 1 for size in sizes]
            data = model.buffers[tensor.buffer].data
            if data is not None and len(data):
                assert value.data.tobytes() == bytes(data)
            else:
                assert value.data is None


def test_scopes_options_and_quantization(sample_files):
    path = sample_files / "tflite/micro_speech_quantized.tflite"
    graph, tensors = gw.load(path), unpacked(path).subgraphs[0].tensors
    (conv,) = graph.find(op="DEPTHWISE_CONV_2D")
    assert (conv.attrs["padding"], conv.attrs["fused_activation_function"]) == ("SAME", "RELU")
    assert conv.attrs["stride_w"] == 2
    for value in (conv.output, *conv.inputs):
        written, attrs = tensors[tensor_index(value)].quantization, value.producer.attrs
        np.testing.assert_array_equal(np.float32(attrs["scale"]).ravel(), written.scale)
        np.testing.assert_array_equal(np.ravel(attrs["zero_point"]), written.zeroPoint)
    assert conv.inputs[1].producer.attrs["quantized_dimension"] == 3

    dense = gw.load(sample_files / "tflite/hello_world_int8.tflite")
    paths = [node.cluster.path for node in dense.find(op="FULLY_CONNECTED")]
    assert paths == ["sequential.dense", "sequential.dense_1", "sequential.dense_2"]
    assert dense.inputs[0].shape == (None, 1)


def test_subgraphs_are_bodies(sample_files):
    graph = gw.load(sample_files / "one/while_000.circle")
    (loop,) = graph.find(op="WHILE")
    condition, body = loop.bodies
    assert [value.producer.op for value in condition.outputs] == ["EQUAL"]
    assert [value.producer.op for value in body.outputs] == ["ADD", "BatchMatMulV2"]
    assert graph.find(op="BatchMatMulV2")[0].attrs["adj_x"] is True


def test_circles_own_operators_have_negative_codes(sample_files, tmp_path):
    model = unpacked(sample_files / "one/mlp.circle")
    model.operatorCodes[0].builtinCode, model.operatorCodes[0].deprecatedBuiltinCode = 0, -2
    assert len(gw.load(packed(model, tmp_path / "m.circle")).find(op="INSTANCE_NORM")) == 2


@pytest.mark.parametrize(
    ("kind", "data", "numbers"),
    [
        (Types.INT4, bytes([0x78, 0x0F]), [-8, 7, -1]),
        (Types.UINT4, bytes([0x78, 0x0F]), [8, 7, 15]),
        pytest.param(
            getattr(Types, "BFLOAT16", None),
            bytes([0xC0, 0x3F, 0x00, 0xC0]),
            [1.5, -2],
            marks=pytest.mark.skipif(not hasattr(Types, "BFLOAT16"), reason="An older schema"),
        ),
        (Types.BOOL, bytes([1, 0]), [True, False]),
        (Types.STRING, np.int32([2, 16, 17, 19]).tobytes() + "aé".encode(), ["a", "é"]),
    ],
)
def test_packed_element_types(tmp_path, kind, data, numbers):
    graph = load_weight(tmp_path, data, type=kind, shape=[len(numbers)])
    assert graph["w"].output.data.tolist() == numbers


def test_block_sparse_weights_are_dense(tmp_path):
    def indices(values):
        return made("Int32Vector", values=values)

    rows = made("DimensionMetadata", format=1, arraySegmentsType=1, arrayIndicesType=1)
    rows.arraySegments, rows.arrayIndices = indices([0, 1, 3]), indices([1, 0, 1])
    two = made("DimensionMetadata", denseSize=2)
    sparsity = made("SparsityParameters", traversalOrder=[0, 1, 2], blockMap=[1])
    sparsity.dimMetadata = [two, rows, two]
    data = np.arange(1, 7, dtype=np.float32).tobytes()
    graph = load_weight(tmp_path, data, shape=[2, 4], sparsity=sparsity)
    assert graph["w"].output.data.tolist() == [[0, 0, 1, 2], [3, 4, 5, 6]]


def test_a_runtimes_own_packing_shows_no_numbers(tmp_path):
    graph = load_weight(tmp_path, bytes(18), type=Types.GGML_Q4_0, shape=[32])
    assert graph["w"].output.data is None
    assert "ggml_q4_0" in graph.notes[0]
