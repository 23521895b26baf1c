import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwidget as gw
from graphwidget import Graph
from tests.analysis.graphs import names
from tests.formats.gw_samples import account_of


@pytest.fixture
def g():
    g = Graph("mlp")
    x = g.input("x", np.ones((2, 3), np.float32))
    with g.cluster("layer1.fc", class_name="Linear"):
        w = g.parameter("w", np.ones((3, 4)), grad=np.zeros((3, 4)))
        h = g.op("matmul", x, w, data=x.data @ w.data, name="h", device="cuda:0")
    g.output(g.op("add", h, h, shape=("batch", None)), name="y")
    return g


def test_nodes_values_and_edges(g):
    assert [(n.id, n.name, n.kind) for n in g] == [
        (0, "x", "input"),
        (1, "w", "parameter"),
        (2, "h", "op"),
        (3, "add", "op"),
    ]
    h = g["h"].output
    assert (h.shape, h.dtype, h.device, h.producer) == ((2, 4), "float64", "cuda:0", g[2])
    assert (g["add"].inputs, h.consumers) == ((h, h), (g["add"],))
    assert (names(g.inputs), names(g.outputs), g.output_names) == ("x", "add", ("y",))
    assert (g["add"].output.shape, g["add"].output.data) == (("batch", None), None)
    assert g[np.int64(2)] is g["h"]


def test_clusters_nest_and_reopen(g):
    outer, inner = g.clusters["layer1"], g.clusters["layer1.fc"]
    assert (inner.label, inner.parent, outer.children) == ("fc", outer, (inner,))
    assert (names(outer.nodes), names(outer.inputs), names(outer.outputs)) == ("w h", "x", "h")
    with g.cluster("layer1"):
        g.op("relu", g["h"].output)
    assert names(g.find(cluster="layer1")) == "w h relu"
    assert g.find(op="relu", cluster=inner) == []


def test_a_body_has_its_own_arguments_and_results(g):
    with g.body("then") as body:
        g.output(g.op("sub", g.input("p"), g["x"].output))
    branch = g.op("if", bodies=[body]).producer
    assert (branch.bodies, body.owner) == ((body,), branch)
    assert (names(body.inputs), names(body.outputs)) == ("p x", "sub")
    assert (names(g.inputs), names(g.outputs)) == ("x", "add")


def test_reprs(g):
    assert repr(g) == "<Graph 'mlp': 4 nodes, 2 clusters, 1 in, 1 out>"
    assert repr(g["h"]) == "<Node 2 'h': matmul(x, w) -> float64[2, 4], in layer1.fc>"
    assert repr(g["w"].output) == "<Value 'w': float64[3, 4] on cpu, with grad, in layer1.fc>"
    assert repr(g.clusters["layer1.fc"]) == "<Cluster 'layer1.fc' (Linear): 2 nodes>"


def test_data_is_copied_and_read_only():
    array = np.zeros(2)
    value = Graph().input("x", array)
    array += 1
    assert value.data.tolist() == [0, 0]
    with pytest.raises(ValueError, match="read-only"):
        value.data[0] = 1


@given(st.lists(st.sampled_from(["a", "a_1", "a_2", "a_1_1", "b"])))
def test_names_are_unique(wanted):
    g = Graph()
    made = [g.input(name).producer for name in wanted]
    assert [g[node.name] for node in made] == made


def enter(block):
    with block:
        pass


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda g, x: g.op("f", x, Graph("other").input("z")), "another graph"),
        (lambda g, x: g.op("f", x, 3.0), "g.constant"),
        (lambda g, x: g.op("f", x.producer), "its .output"),
        (lambda g, x: g.op("f", x, data=[1, 2], grad=[1]), "gradient.*shape"),
        (lambda g, x: g.op("f", x, data=[1, 2], shape=(3,)), "declared"),
        (lambda g, x: g.op("f", x, data=[[1], [1, 2]]), "array"),
        (lambda g, x: g.op("f", x, data=object()), "array"),
        (lambda g, x: g.op("f", x, shape=(-1,)), "shape"),
        (lambda g, x: g.op("f", x, overwrites=1), "overwrites"),
        (lambda g, x: g.op("f", x, attrs={1: 2}), "name must be a string"),
        (lambda g, x: g.op("f", x, bodies=["nowhere"]), "no cluster"),
        (lambda g, x: g.op("f", x, kind="input"), "kind"),
        (lambda g, x: g.op("", x), "empty"),
        (lambda g, x: g.input(3), "string"),
        (lambda g, x: g.multi_op("f", x, data=[1, 2], grad=[1]), "2 gradients"),
        (lambda g, x: g.output(x, "h"), "not a Value"),
        (lambda g, x: g.output(x, x, name="both"), "one output"),
        (lambda g, x: g.delete("add", "x"), "read by h"),
        (lambda g, x: g.delete("add", "addd"), "Did you mean 'add'"),
        (lambda g, x: g.mark("add"), "list"),
        (lambda g, x: g[9], "ids run from 0 to 3"),
        (lambda g, x: g[-1], "no node with id -1"),
        (lambda g, x: g[1.0], "id or name"),
        (lambda g, x: g.find(cluster="layer2"), "Did you mean 'layer1'"),
        (lambda g, x: setattr(x, "grad", [1.0]), "gradient.*shape"),
        (lambda g, x: enter(g.cluster("")), "empty"),
    ],
)
def test_a_wrong_call_names_its_cause_and_changes_nothing(g, call, cause):
    before = account_of(g)
    with pytest.raises(gw.GraphWidgetError, match=cause):
        call(g, g["x"].output)
    assert account_of(g) == before


def test_an_exception_leaves_the_cluster(g):
    with pytest.raises(ZeroDivisionError), g.cluster("c"):
        raise ZeroDivisionError
    assert g.input("z").producer.cluster is None


def test_ids_are_stable_and_never_reused(g):
    h, kept = g["h"].output, g["w"]
    g.delete("h", g["add"])
    assert (g[1], g.outputs, kept.output.consumers) == (kept, (), ())
    assert names(g.clusters["layer1"].nodes) == "w"
    assert g.input("z").producer.id == 4
    for stale in (lambda: g[2], lambda: g.op("f", h), lambda: g.delete(h)):
        with pytest.raises(gw.GraphWidgetError, match="was deleted"):
            stale()


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [(1, np.int32(2), True), (True, False, 1), (1.0, np.float32(2), 1), ("a", "", 1)],
)
def test_an_attributes_first_value_fixes_its_type(g, first, same, other):
    attrs = g["h"].attrs
    attrs["a"] = first
    attrs["a"] = same
    with pytest.raises(gw.GraphWidgetError, match="fixed its type"):
        attrs["a"] = other
    assert attrs["a"] == same
    del attrs["a"]
    attrs["a"] = other
    assert dict(attrs) == {"a": other}


def test_an_empty_string_leaves_the_type_open(g):
    attrs = g.op("f", attrs={"open": "", "fixed": 1}).producer.attrs
    attrs["open"] = 2
    for name in attrs:
        with pytest.raises(gw.GraphWidgetError, match="holds int"):
            attrs[name] = "text"
    assert attrs.get("missing") is None
