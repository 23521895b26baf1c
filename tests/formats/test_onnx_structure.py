import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.formats.onnx_text import model_of, onnx
from tests.libraries import need

need("onnxruntime")

BRANCHES = """m (float[N, 2] x, bool c) => (float[N, 2] y) <float[2] w = {10, 20}> {
    h = Relu(x)
    y = If (c) <
        then_branch = t () => (float[N, 2] r) { s = Mul(h, w)  r = Neg(s) },
        else_branch = e () => (float[N, 2] r) { r = Sub(h, x) }
    >
}"""
LOOP = """m (float[2] x, float[2] step, int64 n) => (float[2] y, float[?, 2] all) {
    y, all = Loop (n, , x) <body = b (int64 i, bool go, float[2] v)
        => (bool again, float[2] next, float[2] seen) {
        again = Identity(go)  next = Add(v, step)  seen = Neg(next)
    }>
}"""
SCAN = """m (float[2] start, float[2, 3] xs) => (float[2] total) {
    total = Scan (start, xs) <num_scan_inputs = 1, scan_input_axes = [1],
        scan_input_directions = [1], body = b (float[2] acc, float[2] x) => (float[2] next) {
        next = Add(acc, x)
    }>
}"""
FUNCTIONS = """m (float[N, 2] x) => (float[N, 2] z) {
    y = local.Leak <slope = 0.5> (x)
    z = local.Leak (y)
}
<domain: "local", opset_import: ["" : 21]>
Leak <slope: float = 0.25> (a) => (b) {
    t = LeakyRelu <alpha: float = @slope> (a)
    b = Add(t, a)
}"""
X = np.array([[1, -2], [-3, 4]], np.float32)


def test_a_sample_has_its_modules_weights_and_shapes(sample_files):
    path = sample_files / "onnx/torch_mlp.onnx"
    graph, proto = gw.load(path), onnx.load(path).graph
    ops = [node for node in graph.nodes if node.kind == "op"]
    assert [(node.name, node.op) for node in ops] == [(n.name, n.op_type) for n in proto.node]
    for node, written in zip(ops, proto.node, strict=True):
        assert [value.name for value in node.inputs] == list(written.input)
        assert node.output.shape is not None and facts.INFERRED.of(node.output)
        assert node.output.data is None
    for weight in proto.initializer:
        node = graph[weight.name]
        assert (node.kind, node.cluster.path) == ("parameter", weight.name.rpartition(".")[0])
        np.testing.assert_array_equal(node.output.data, onnx.numpy_helper.to_array(weight))


def test_shapes_are_inferred_with_their_symbols():
    graph = gw.from_onnx(
        model_of("""m (float[batch, ?, 3] x) => (float[] y) {
            t = Transpose <perm = [2, 0, 1]> (x)
            size = Shape(t)  ones = ConstantOfShape <value = float[1] {1.5}> (size)
            nz = NonZero(ones)  y = Cast <to = 1> (nz)
        }""")
    )
    assert graph.inputs[0].shape == ("batch", None, 3)
    assert graph["Transpose"].attrs["perm"] == (2, 0, 1)
    assert graph["ConstantOfShape"].output.shape == (3, "batch", None)
    assert graph["ConstantOfShape"].attrs["value"] == 1.5
    assert (graph["NonZero"].output.shape, graph["NonZero"].output.dtype) == ((3, None), "int64")
    assert graph["Cast"].attrs["to"] == "float32"


def test_named_sizes_survive_positions_and_computed_reshapes_in_an_old_model():
    text = """m (float[batch, length, 4] x, float[1, 64, 4] table) => (float[] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[2] heads = {2, 2}> {
        size = Shape(x)  b = Gather(size, zero)  n = Gather(size, one)
        positions = Slice(table, zero, n, one)  h = Add(x, positions)
        target = Concat <axis = 0> (b, n, heads)  y = Reshape(h, target)
    }"""
    graph = gw.from_onnx(model_of(text, opset=11))
    assert graph["Add"].output.shape == ("batch", "length", 4)
    assert graph["Reshape"].output.shape == ("batch", "length", 2, 2)


def test_branches_read_outer_values_by_edges():
    graph = gw.from_onnx(model_of(BRANCHES))
    then, otherwise = graph["If"].bodies
    assert (then.label, then.owner) == ("then_branch", graph["If"])
    assert graph["Mul"].inputs == (graph["Relu"].output, graph["w"].output)
    assert graph["Mul"].output.shape == ("N", 2)
    assert otherwise.inputs == (graph["Relu"].output, graph["x"].output)
    assert (then.outputs[0], otherwise.outputs[0]) == (graph["Neg"].output, graph["Sub"].output)


@pytest.mark.parametrize("taken", [True, False])
def test_only_the_branch_that_ran_has_values(taken):
    graph = gw.from_onnx(model_of(BRANCHES), {"x": X, "c": taken})
    h = np.maximum(X, 0)
    ran, skipped, expected = ("Mul", "Sub", h * [10, 20]) if taken else ("Sub", "Mul", h - X)
    np.testing.assert_array_equal(graph[ran].output.data, expected)
    assert graph[skipped].output.data is None
    np.testing.assert_array_equal(graph.outputs[0].data, -expected if taken else expected)


def test_a_loop_shows_its_first_iteration_and_says_so():
    graph = gw.from_onnx(model_of(LOOP), ([1.0, 2.0], [10.0, 10.0], 3))
    assert [value.name for value in graph.inputs] == ["x", "step", "n"]
    assert graph["Loop"].attrs["absent_inputs"] == (1,)
    assert graph["Add"].inputs == (graph["v"].output, graph["step"].output)
    assert graph["Add"].output.data.tolist() == [11, 12]
    assert graph.outputs[0].data.tolist() == [31, 32]
    assert graph.outputs[1].shape == (3, 2)
    assert "first iteration" in graph.notes[0]
    never = gw.from_onnx(model_of(LOOP), ([1.0, 2.0], [10.0, 10.0], 0))
    assert never["Add"].output.data is None


def test_a_scan_follows_its_axis_and_direction():
    xs = np.arange(6, dtype=np.float32).reshape(2, 3)
    graph = gw.from_onnx(model_of(SCAN), (np.ones(2), xs))
    np.testing.assert_array_equal(graph["Add"].output.data, 1 + xs[:, -1])
    np.testing.assert_array_equal(graph.outputs[0].data, 1 + xs.sum(1))


def test_each_call_of_a_function_has_its_own_body_attributes_and_values():
    assert gw.from_onnx(model_of(FUNCTIONS))["LeakyRelu_1"].output.shape == ("N", 2)
    graph, value = gw.from_onnx(model_of(FUNCTIONS), X), X
    for call, slope in zip(graph.find(op="Leak"), (0.5, 0.25), strict=True):
        (leak,) = graph.find(op="LeakyRelu", cluster=call.bodies[0])
        assert leak.attrs["alpha"] == slope
        np.testing.assert_array_equal(leak.inputs[0].data, value)
        value = np.where(value < 0, slope * value, value) + value
        np.testing.assert_array_equal(call.bodies[0].outputs[0].data, value)
        np.testing.assert_array_equal(call.output.data, value)


def test_functions_that_recurse_or_multiply_are_refused():
    def chain(count, last):
        header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
        calls = [f"t = local.F{i + 1}(a) b = local.F{i + 1}(t)" for i in range(count)] + [last]
        functions = "".join(f"{header} F{i} (a) => (b) {{ {c} }}" for i, c in enumerate(calls))
        return model_of("m (float x) => (float y) { y = local.F0(x) }" + functions)

    with pytest.raises(gw.GraphWidgetError, match="limit on nodes"):
        gw.from_onnx(chain(60, "b = Neg(a)"))
    with pytest.raises(gw.GraphWidgetError, match="calls itself"):
        gw.from_onnx(chain(2, "b = local.F0(a)"))


def test_nodes_out_of_order_keep_their_edges():
    graph = gw.from_onnx(model_of("m (float[2] x) => (float[2] y) { y = Add(x, h) h = Neg(x) }"))
    assert graph["Add"].inputs == (graph["x"].output, graph["Neg"].output)


def test_a_node_without_a_scope_joins_the_module_around_it():
    model = model_of("m (float x) => (float d) { a = Neg(x) b = Abs(a) c = Exp(b) d = Sin(c) }")
    for node, name in zip(model.graph.node, ["/f/g/Neg", "Abs_7", "/f/Exp", "/Sin"], strict=True):
        node.name = name
    graph = gw.from_onnx(model)
    assert list(graph.clusters) == ["f", "f.g"]
    assert graph["Abs_7"].cluster.path == "f"
    assert graph["/Sin"].cluster is None


def test_a_name_that_is_not_utf8_still_gives_a_scope():
    model = model_of("m (float x) => (float y) { y = Neg(x) }")
    model.graph.node[0].name = "/a?/Neg"
    graph = gw.from_onnx(model.SerializeToString().replace(b"a?", b"a\xff"))
    assert list(graph.clusters) == ["a\ufffd"]


def test_a_mask_that_the_exporter_computed_is_no_weight():
    text = "m (float[2] x) => (float[2] y) <float[2] val_7 = {0, -1e9}> { y = Add(x, val_7) }"
    assert gw.from_onnx(model_of(text))["val_7"].kind == "constant"


def test_narrow_types_sequences_and_strings_run():
    graph = gw.from_onnx(
        model_of("""m (bfloat16[2] x, string[1] s) => (float[2] y, string[1] t) {
            wide = Cast <to = 1> (x)  narrow = Cast <to = 17> (wide)  back = Cast <to = 1> (narrow)
            both = SequenceConstruct(back, wide)  zero = Constant <value_int = 0> ()
            y = SequenceAt(both, zero)  t = Identity(s)
        }"""),
        {"x": [1.0625, 300.0], "s": ["é"]},
    )
    assert (graph.inputs[0].dtype, graph.inputs[0].data.tolist()) == ("bfloat16", [1.0625, 300])
    assert graph["Cast_1"].output.dtype == "float8_e4m3fn"
    assert graph["Cast_1"].output.data.tolist() == graph.outputs[0].data.tolist() == [1, 288]
    assert graph["SequenceConstruct"].output.dtype == "sequence"
    assert graph.outputs[1].data.tolist() == ["é"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": X}, "lacks 'c'"),
        ({"x": X, "c": True, "xx": X}, "no input 'xx'"),
        (X, "got 1 arrays"),
        ((X[0], True), r"'x' has shape \('N', 2\), not \(2,\)"),
        ((X, 0.5), "'c' takes bool"),
        ((object(), True), "Expected an array"),
    ],
)
def test_wrong_inputs_are_named(inputs, cause):
    with pytest.raises(gw.GraphWidgetError, match=cause):
        gw.from_onnx(model_of(BRANCHES), inputs)


def test_an_unknown_operator_opens_but_does_not_run():
    model = model_of("m (float[2] x) => (float[2] y) { h = local.Mine(x)  y = Neg(h) }")
    assert gw.from_onnx(model)["Mine"].attrs["domain"] == "local"
    with pytest.raises(gw.GraphWidgetError, match=r"onnxruntime cannot run it.*Mine"):
        gw.from_onnx(model, [1.0, 2.0])


def test_the_callers_model_is_neither_changed_nor_relied_on():
    model = model_of(BRANCHES)
    before = model.SerializeToString()
    graph = gw.from_onnx(model, (X, True))
    assert model.SerializeToString() == before
    lazy = gw.from_onnx(model)
    model.graph.initializer[0].float_data[0] = -1
    assert lazy["w"].output.data.tolist() == graph["w"].output.data.tolist() == [10, 20]


@pytest.mark.parametrize("model", [b"", b"\x08\x08:\xff", 3])
def test_what_is_no_model_is_refused(model):
    with pytest.raises(gw.GraphWidgetError, match=r"ONNX model|ModelProto"):
        gw.from_onnx(model)
