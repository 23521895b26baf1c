import graphlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwidget as gw
from graphwidget import Graph
from tests.analysis.graphs import dags, names, wired


def blocks(g):
    return {path: names(cluster.nodes) for path, cluster in g.clusters.items()}


def has_cycle(g, group_of):
    before = {}
    for node in g.nodes:
        found = {group_of(value.producer) for value in node.inputs} - {group_of(node)}
        before.setdefault(group_of(node), set()).update(found)
    try:
        graphlib.TopologicalSorter(before).prepare()
    except graphlib.CycleError:
        return True
    return False


def test_a_second_path_keeps_two_marked_ops_apart():
    g = wired([[], [0], [1, 0]])
    assert blocks(g.fuse(lambda node: node.name != "n1")) == {"block-0": "n0", "block-1": "n2"}
    assert blocks(g.fuse(lambda node: True)) == {"block-0": "n0 n1 n2"}
    assert not g.clusters


def test_a_block_knows_its_inputs_and_outputs_and_shares_the_tensors():
    g = Graph()
    x = g.input("x", np.ones(2))
    with g.cluster("layer"):
        w = g.parameter("w", np.ones(2), grad=np.zeros(2))
        h = g.op("add", g.op("mul", x, w, data=np.ones(2)), x)
    g.delete(g.op("unused", h))
    g.output(g.op("softmax", h))
    fused = g.fuse(lambda node: node.op in ("mul", "add"))
    (block,) = fused.clusters.values()
    assert (names(block.inputs), names(block.outputs)) == ("x w", "add")
    assert [(n.id, n.name) for n in fused] == [(n.id, n.name) for n in g]
    assert np.shares_memory(fused["w"].output.grad, w.grad)
    assert names(fused.outputs) == "softmax"
    assert g["mul"].cluster.path == "layer"


@settings(max_examples=400)
@given(dags(max_ops=16), st.lists(st.sampled_from([None, "a", "a", "b"]), min_size=17, max_size=17))
def test_groups_are_acyclic_pure_and_as_large_as_can_be(operands, backends):
    backends[1] = "a"
    g = wired(operands).partition(by=lambda node: backends[node.id])
    assert not has_cycle(g, lambda node: node.cluster or node)
    for node in g.nodes[1:]:
        assert (node.cluster and node.cluster.backend) == backends[node.id]
        for other in (value.producer for value in node.inputs):
            ends = (node.cluster, other.cluster)
            if all(ends) and ends[0] is not ends[1] and node.backend == other.backend:
                assert has_cycle(g, lambda n, e=ends: e if n.cluster in e else n.cluster or n)


def test_a_path_through_a_body_counts_and_no_block_spans_one():
    g = Graph()
    a = g.op("fusible", g.input("x"), name="a")
    with g.body("then") as body:
        g.output(g.op("fusible", a, name="inner"))
    g.output(g.op("fusible", g.op("if", bodies=[body]), a, name="c"))
    fused = g.fuse(lambda node: node.op == "fusible")
    assert blocks(fused) == {"block-0": "a", "block-2": "c", "then": "inner", "block-1": "inner"}
    assert fused.clusters["then"].owner is fused["if"]
    assert names(fused.clusters["then"].outputs) == "inner"
    whole = g.fuse(lambda node: True)
    assert whole.clusters["then"].parent is whole["if"].cluster is whole["a"].cluster


def test_a_cyclic_graph_is_refused():
    with pytest.raises(gw.GraphWidgetError, match="cycle: a -> b -> a"):
        gw.from_dot("digraph { a -> b -> a }").fuse(lambda node: True)


def test_a_long_chain_fuses():
    g = wired([[]] + [[i, max(i - 2, 0)] for i in range(6_000)])
    assert len(g.fuse(lambda node: node.id % 1_000).clusters) == 7


@pytest.mark.parametrize("sides", [(None, None), ("b", "c")])
def test_a_graph_on_which_every_search_is_long(sides):
    g = Graph()
    side = main = g.input("x")
    for step in range(3_000):
        side = g.op("side", side, backend=sides[step % 2])
        main = g.op("main", main, side, backend="a")
        g.op("tap", main)
    grouped = g.partition()
    assert not has_cycle(grouped, lambda node: node.cluster or node)
    mains = {node.cluster for node in grouped.find(op="main")}
    assert len(mains) == 1 if sides[0] is None else len(mains) < 300


@pytest.fixture
def lowered():
    g = Graph()
    h = g.input("x")
    shared = g.constant("shared")
    for number, backend in enumerate(["cpu", "cpu", "npu", "cpu"]):
        weight = g.parameter(f"w{number}")
        h = g.op("f", weight, h, shared, name=f"h{number}", backend=backend, overwrites=1)
    g.output(h)
    return g


def test_partition_labels_runs_of_one_backend(lowered):
    g = lowered.partition()
    assert blocks(g) == {"0 [cpu]": "w0 h0 w1 h1", "1 [npu]": "w2 h2", "2 [cpu]": "w3 h3"}
    assert [(c.label, c.backend) for c in g.clusters.values()][1] == ("1 [npu]", "npu")
    assert names(g.clusters["0 [cpu]"].outputs) == "h1"


def test_partition_can_hide_constants(lowered):
    g = lowered.partition(constants=False)
    assert names(g) == "x h0 h1 h2 h3"
    assert (names(g["h1"].inputs), g["h1"].overwrites) == ("h0", 0)


def test_partition_falls_back_on_devices():
    g = Graph()
    on_gpu = g.op("to", g.op("f", g.input("x"), device="cpu"), device="cuda:0")
    g.op("g", on_gpu, device="cuda:0", backend="cudnn")
    assert blocks(g.partition(by="device")) == {"0 [cpu]": "f", "1 [cuda:0]": "to g"}
    assert blocks(g.partition(by="backend")) == {"0 [cudnn]": "g"}
    assert list(g.partition().clusters) == ["0 [cpu]", "1 [cuda:0]", "2 [cudnn]"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda g: g.partition(), "No op"),
        (lambda g: g.partition(by="colour"), "'colour'"),
        (lambda g: g.fuse("add"), "function"),
    ],
)
def test_wrong_calls_name_their_cause(call, cause):
    with pytest.raises(gw.GraphWidgetError, match=cause):
        call(wired([[]]))
