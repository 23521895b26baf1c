"""Edits of an ONNX model that was run, against NumPy."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model.check import check

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

X, W = np.random.default_rng(0).normal(size=(2, 3, 3)).astype("float32")
MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[3,3] x) => (float[3,3] y) {
    product = MatMul(x, w)
    hidden = Tanh(product)
    total = ReduceSum<keepdims=0>(hidden)
    limit = Constant<value = float {50}>()
    is_large = Greater(total, limit)
    y = If(is_large) <
        then_branch = large () => (float[3,3] a) { a = Neg(hidden) },
        else_branch = small () => (float[3,3] b) { b = Add(hidden, x) }
    >
}
"""


@pytest.fixture
def graph():
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return gw.from_onnx(model, inputs=X)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, np.tanh(X @ W) + X),
        ({"MatMul": lambda p: p * 2}, np.tanh(X @ W * 2) + X),
        ({"Tanh": 10}, np.full((3, 3), -10)),
        ({"x": W, "w": lambda w: w.T, "Tanh": np.abs}, np.abs(np.tanh(W @ W.T)) + W),
        ({"If": 1}, np.ones((3, 3))),
    ],
)
def test_later_ops_and_branches_follow_an_edit(graph, edits, expected):
    edited = graph.rerun(edits)
    check(edited)
    np.testing.assert_allclose(edited.outputs[0].data, expected, rtol=1e-5, atol=1e-6)
    assert (len(edited.find(op="edit")), edited.output_names) == (len(edits), ("y",))
    np.testing.assert_allclose(graph.outputs[0].data, np.tanh(X @ W) + X, rtol=1e-5, atol=1e-6)


def test_a_comparison_starts_at_the_edit_and_edits_add_up(graph):
    edited = graph.rerun({"Tanh": 1})
    assert gw.compare(graph, edited).first.op == "edit"
    np.testing.assert_allclose(edited.rerun({"x": 2}).outputs[0].data, np.full((3, 3), 3))


def test_bad_edits_are_named(graph):
    with pytest.raises(gw.GraphWidgetError, match=r"'Tanh' has shape \(3,\)"):
        graph.rerun({"Tanh": X[0]})
    with pytest.raises(gw.GraphWidgetError, match="'Add' lies in the body"):
        graph.rerun({"Add": 0})


def test_a_weight_that_changed_in_its_file_is_named(tmp_path):
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    path = tmp_path / "net.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.data", size_threshold=0)
    graph = gw.load(path, inputs=X)
    (tmp_path / "w.data").write_bytes((W * 2).tobytes())
    with pytest.warns(RuntimeWarning, match="weight 'w' has changed"):
        graph.rerun()
