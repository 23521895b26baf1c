import io

import pytest

import graphwidget as gw
from graphwidget.model import facts

MLX = """digraph {
{ rank=source; "A"; }
{ rank=source; "B"; }
{ 7 [label ="Subtract", shape=rectangle]; }
"B" -> 7
"A" -> 7
{ "C"; }
7 -> "C"
{ 7 [label ="Subtract", shape=rectangle]; }
"C" -> 7
"A" -> 7
{ rank=sink; "D"; }
7 -> "D"
}"""
CLUSTERED_ONERT = """digraph D {
subgraph cluster_0 { label="0 [acl_cl]"; style=filled; color=lightgrey; operation0; operand1 }
subgraph cluster_1 { label="1 [cpu]"; style=filled; color=lightgrey; operation1 }
operation0 [label="0 : Conv2D" shape=rect]; operation1 [label="1 : Softmax" shape=rect]
operand0 [label="0" shape=doublecircle]; operand1 [label="1" shape=ellipse]
operand2 [label="2" shape=ellipse]; operand3 [label="3" shape=doublecircle]
operand1 -> operation0; operand0 -> operation0 -> operand2 -> operation1 -> operand3
}"""
PADDLE_ANALYSIS = """digraph G {
node [style="filled,rounded" shape=box fillcolor=red]
node_0 [label="y(2)"]; node_1 [label="x(1)"]; node_2 [label="z(3)"]
node_3 [label="/net/head/mul(0)" shape=diamond fillcolor=yellow]
node_0 -> node_3; node_1 -> node_3; node_3 -> node_2
}"""


def calls(graph):
    return [
        (node.op, *(value.name for value in node.inputs))
        for node in graph.nodes
        if node.kind == "op"
    ]


def names(values):
    return [value.name for value in values]


def test_only_dumps_are_recognized_and_only_unless_asked(sample_files):
    for path in [*sample_files.rglob("*.dot"), *sample_files.rglob("*.gv")]:
        is_dump = path.parent.name in ("gorgonia", "mlx", "one", "paddle") or path.stem == "fx_mlp"
        assert (facts.DOT_STYLE.of(gw.load(path)) is None) == (
            is_dump and path.stem != "name_collision"
        ), path
        assert facts.DOT_STYLE.of(gw.load(path, as_written=True)) is not None


def test_no_edge_into_an_op_is_lost(sample_files):
    for path in [*sample_files.glob("mlx/mlp*.dot"), *sample_files.glob("one/*.dot")]:
        written = gw.load(path, as_written=True).nodes
        ops = [n for n in written if n.attrs.get("shape") in ("rect", "rectangle")]
        expected = [(sorted(names(n.inputs)), sorted(names(n.output.consumers))) for n in ops]
        found = [n for n in gw.load(path).nodes if n.kind == "op"]
        assert sorted((sorted(names(n.inputs)), sorted(names(n.outputs))) for n in found) == sorted(
            expected
        )


def test_mlx_keeps_operand_order_and_tells_calls_of_one_primitive_apart():
    graph = gw.from_dot(MLX)
    assert calls(graph) == [("Subtract", "B", "A"), ("Subtract", "C", "A")]
    assert (names(graph.inputs), names(graph.outputs)) == (["A", "B"], ["D"])


def test_mlx_siblings_and_repeats(sample_files):
    graph = gw.load(sample_files / "mlx/split_siblings.dot")
    assert calls(graph) == [("Split", "A"), ("Multiply", "B", "B")]
    assert names(graph["Split"].outputs) == ["B", "C"]


def test_mlx_arrays_of_one_name_are_not_merged_into_one_value(sample_files):
    graph = gw.load(sample_files / "mlx/name_collision.dot")
    assert graph.notes == [
        "This resembles a dump of MLX, but is shown as written: 2 arrays are named 'B'."
    ]


def test_our_own_mlx_format_is_recognized():
    graph = gw.Graph()
    x, y = graph.input("x"), graph.input("y")
    text = io.StringIO()
    gw.export_to_dot(graph.op("Sub", y, graph.op("Mul", x, x)), file=text)
    assert calls(gw.from_dot(text.getvalue())) == [("Mul", "B", "B"), ("Sub", "A", "C")]


def test_onerts_backends_become_clusters(sample_files):
    graph = gw.load(sample_files / "one/test_onnx_cpu_ruy_after_lower.dot")
    assert [(c.label, c.backend, len(c.nodes)) for c in graph.clusters.values()] == [
        ("0 [cpu]", "cpu", 1),
        ("1 [ruy]", "ruy", 1),
        ("2 [cpu]", "cpu", 2),
        ("3 [ruy]", "ruy", 1),
        ("4 [cpu]", "cpu", 4),
    ]
    assert not gw.load(sample_files / "one/mlp_level1_before_lower.dot").clusters


def test_onerts_constants_come_last_and_the_guess_is_stated(sample_files):
    graph = gw.load(sample_files / "one/mlp_level2_after_lower.dot")
    assert calls(graph) == [
        ("FullyConnected", "operand4", "operand0", "operand1"),
        ("FullyConnected", "operand5", "operand2", "operand3"),
    ]
    assert (names(graph.inputs), names(graph.outputs)) == (["operand4"], ["operand8"])
    assert "does not dump the order" in graph.notes[0]


def test_onerts_older_clusters_are_kept():
    graph = gw.from_dot(CLUSTERED_ONERT)
    assert calls(graph) == [("Conv2D", "operand0", "operand1"), ("Softmax", "operand2")]
    assert {path: names(c.nodes) for path, c in graph.clusters.items()} == {
        "0 [acl_cl]": ["operand1", "operation0"],
        "1 [cpu]": ["operation1"],
    }
    assert graph["operation0"].backend == graph["operation0"].cluster.backend == "acl_cl"


def test_paddles_program(sample_files):
    graph = gw.load(sample_files / "paddle/graph_viz_pass_mlp.dot")
    assert calls(graph) == [
        ("matmul_v2", "x", "linear_0.w_0"),
        ("elementwise_add", "linear_0.tmp_0", "linear_0.b_0"),
        ("relu", "linear_0.tmp_1"),
        ("matmul_v2", "relu_0.tmp_0", "linear_1.w_0"),
        ("elementwise_add", "linear_1.tmp_0", "linear_1.b_0"),
    ]
    assert [(v.name, v.shape) for v in (*graph.inputs, *graph.outputs)] == [
        ("x", (None, 4)),
        ("linear_1.tmp_1", (None, 2)),
    ]
    assert (graph["linear_0.w_0"].kind, graph["linear_0.w_0"].output.shape) == ("parameter", (4, 8))


def test_paddles_diamonds_and_name_scopes():
    graph = gw.from_dot(PADDLE_ANALYSIS)
    assert (calls(graph), names(graph.outputs)) == ([("mul", "x", "y")], ["z"])
    assert graph["mul"].cluster.path == "net.head"


def test_paddles_autograd_graphs(sample_files):
    forward = gw.load(sample_files / "paddle/mlp_ref_forward_graph.dot")
    backward = gw.load(sample_files / "paddle/mlp_backward_graph.dot")
    products = [[value.shape for value in node.inputs] for node in forward.find("Matmul")]
    assert products == [[(3, 4), (4, 8)], [(3, 8), (8, 2)]]
    gradients = [
        [value.shape for value in node.outputs] for node in backward.find("MatmulGradNode")
    ]
    assert gradients == products[::-1]
    assert {(value.dtype, value.device) for value in backward.outputs} == {("float32", "cpu")}
    assert len(backward.outputs) == len(forward.inputs) == 5
    assert [sum(len(node.inputs) for node in g.nodes) for g in (forward, backward)] == [11, 11]


def test_paddles_forward_graph_stays_as_written_where_results_cannot_be_told_apart():
    text = r"""digraph G {
        node_0 [label="Subtract\nGradNode: 0x1"]; node_1 [label="Split\nGradNode: 0x2"]
        edge [label="float32 [2]"]; node_1 -> node_0; node_1 -> node_0
    }"""
    assert "which result of Split" in gw.from_dot(text).notes[0]
    assert calls(gw.from_dot(text.replace("Split", "Exp"))) == [
        ("Exp",),
        ("Subtract", "Exp", "Exp"),
    ]


def test_torch_fx(sample_files):
    graph = gw.load(sample_files / "torch/fx_mlp.dot")
    assert calls(graph) == [
        ("Linear", "x", "fc1.weight", "fc1.bias"),
        ("ReLU", "fc1"),
        ("Linear", "act", "fc2.weight", "fc2.bias"),
    ]
    assert [(v.name, v.shape, v.dtype) for v in graph.outputs] == [("fc2", (3, 2), "float32")]
    assert (graph["fc1.weight"].kind, graph["fc1"].attrs["out_features"]) == ("parameter", "8")
    assert graph.notes == []


@pytest.mark.parametrize(
    ("dump", "old", "new"),
    [
        (MLX, '"B" -> 7', '"B" -> 7 [color=red]'),
        (MLX, '"B" -> 7', '"B" -> "A"'),
        (MLX, '"B" -> 7', '"D" -> 7'),
        (MLX, '7 -> "C"', '7 -> "A"'),
        (MLX, '{ "C"; }', ""),
        (MLX, "digraph", "strict digraph"),
        (CLUSTERED_ONERT, "operand1 -> operation0", "operand1 -> operand0"),
        (CLUSTERED_ONERT, "operand1 -> operation0", "operation1 -> operand2"),
        (CLUSTERED_ONERT, "operand1 -> operation0", "operand1 -> operation0 [dir=back]"),
        (CLUSTERED_ONERT, "0 : Conv2D", "First step"),
        (CLUSTERED_ONERT, "1 [cpu]", "Mine"),
        (PADDLE_ANALYSIS, "node_0 -> node_3", "node_0 -> node_1"),
        (PADDLE_ANALYSIS, "node_0 -> node_3", "node_2 -> node_3"),
        (PADDLE_ANALYSIS, "y(2)", "y"),
    ],
    ids=lambda text: text[:24],
)
def test_look_alikes_stay_as_written(dump, old, new):
    text = dump.replace(old, new)
    assert gw.from_dot(text).to_dot() == gw.from_dot(text, as_written=True).to_dot()
