"""With the identity for values, ONNX Runtime returns an op's own attention weights."""

import numpy as np
import pytest

import graphwidget as gw
from tests.libraries import need

onnx, runtime = need("onnx"), need("onnxruntime")
pytestmark = pytest.mark.skipif(
    tuple(map(int, runtime.__version__.split(".")[:2])) < (1, 23), reason="It lacks these ops"
)
BATCH, HEADS, KEYS, SIZE = 2, 4, 6, 16
MICROSOFT = {"domain": "com.microsoft", "num_heads": HEADS}


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def identity(heads=HEADS):
    return np.tile(np.eye(KEYS, SIZE, dtype=np.float32), (BATCH, heads, 1, 1))


def joined(array):
    return array.swapaxes(1, 2).reshape(BATCH, array.shape[2], -1)


def check(op, operands, outputs=1, **attributes):
    helper = onnx.helper
    names = ["" if array is None else f"x{i}" for i, array in enumerate(operands)]
    arrays = {name: array for name, array in zip(names, operands, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        "attention",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in results],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    g = gw.from_onnx(helper.make_model(graph, opset_imports=opsets, ir_version=10), arrays)
    result = g.outputs[0].data
    if result.ndim == 3:
        result = result.reshape(BATCH, -1, HEADS, SIZE).swapaxes(1, 2)
    ours = g.outputs[0].producer.attention()
    np.testing.assert_allclose(ours, result[..., :KEYS], atol=1e-5)


QUERY, KEY = random(BATCH, HEADS, KEYS, SIZE), random(BATCH, HEADS + 1, KEYS, SIZE)[:, 1:]
PADDING = (np.arange(KEYS) < [[KEYS], [4]]).astype(np.int32)


def test_the_standard_op():
    check("Attention", [QUERY, KEY, identity()], scale=0.7, is_causal=1)
    check("Attention", [QUERY, KEY, identity(), random(KEYS, KEYS)], softcap=2.0)
    check("Attention", [QUERY, KEY, identity(), np.tri(KEYS, dtype=bool).T])
    flat = [joined(array) for array in (QUERY, KEY[:, :2], identity(2))]
    check("Attention", flat, q_num_heads=HEADS, kv_num_heads=2)


def test_the_standard_op_with_a_cache():
    new, past = ([a[:, :, part] for a in (KEY, identity())] for part in (np.s_[4:], np.s_[:4]))
    check("Attention", [QUERY[:, :, 4:], *new, None, *past], outputs=3, is_causal=1)


def test_the_runtimes_multi_head_attention():
    flat = [joined(array) for array in (QUERY, KEY, identity())]
    bias = random(3, HEADS * SIZE) * np.float32([[1], [1], [0]])
    check("MultiHeadAttention", [*flat, bias.ravel(), PADDING], **MICROSOFT)
    added = random(1, HEADS, KEYS, KEYS)
    check("MultiHeadAttention", [*flat, None, None, added], unidirectional=1, **MICROSOFT)


@pytest.mark.parametrize("padding", [None, PADDING, PADDING.sum(1, dtype=np.int32)])
def test_the_runtimes_projecting_attention(padding):
    source = np.tile(np.eye(KEYS, dtype=np.float32), (BATCH, 1, 1))
    weight = np.concatenate([joined(array)[0] for array in (QUERY, KEY, identity())], 1)
    bias = np.zeros(weight.shape[1], np.float32)
    check("Attention", [source, weight, bias, padding], **MICROSOFT)


@pytest.mark.parametrize(
    "options",
    [{}, {"local_window_size": 2}, {"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1}],
)
def test_the_runtimes_group_query_attention(options):
    flat = [joined(array) for array in (QUERY, KEY[:, :2], identity(2))]
    lengths = [np.full(BATCH, KEYS - 1, np.int32), np.array(KEYS, np.int32)]
    angles = random(KEYS, SIZE // 2)
    tables = [np.cos(angles), np.sin(angles)] if "do_rotary" in options else []
    operands = [*flat, None, None, *lengths, *tables]
    check("GroupQueryAttention", operands, outputs=3, kv_num_heads=2, **MICROSOFT, **options)
