import random
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwidget as gw
from tests.formats.dot.graphviz_programs import (
    drawn_by_graphviz,
    drawn_texts,
    needs_graphviz,
    read_by_graphviz,
)

pytestmark = needs_graphviz

LOOKS = [{}, {"details": True}, {"style": "paddle"}, {"style": "one"}, {"depth": 1}]
PRINTABLE_NAMES = [
    *("in:0", "in:1", "ns::op", "node", "Graph", "1a", "%1", "_%1", "a b", "é節", "cluster_x"),
    *('a"b', "a\\", "a\\\\", 'a\\"', "\\N", "\\l", "<b>", "<", "]]>", "a&b", "&amp;", "{|}", "//"),
]
UNPRINTABLE_NAMES = ["a\nb", "a\\nb", "\r", "\0", "\x1b[0m", "\ud800", "\uffff", "x" * 20_000]


def mlp():
    graph = gw.Graph("mlp")
    data = np.arange(6, dtype="float32").reshape(2, 3)
    x = graph.input("x", data)
    with graph.cluster("block", class_name="Block"):
        with graph.cluster("fc"):
            w = graph.parameter("w", data.T, grad=-data.T)
            h = graph.op("matmul", x, w, data=data @ data.T, name="h", backend="cpu")
        s = graph.op("add", h, h, shape=(2, 2), name="s", overwrites=0, backend="cpu")
        t = graph.op("mul", s, x, name="t", backend="cpu")
    graph.output(graph.op("sub", graph.constant("c", 2.0), t, name="y", backend="npu"))
    return graph


def edges(text):
    return [(tail, head) for tail, head, _ in read_by_graphviz(text).edges]


def attrs_by_node(text):
    return {name: dict(attrs) for name, attrs in read_by_graphviz(text).nodes}


def members(text):
    return {name: nodes for name, _, nodes in read_by_graphviz(text).clusters}


def chain_of(names):
    graph = gw.Graph(names[0])
    value = graph.input("start", shape=(names[0],), dtype=names[0], device=names[0])
    for name in names:
        with graph.cluster(name, class_name=name):
            value = graph.op(name, value, name=name, backend=name)
    graph.output(value, name=names[0])
    return graph


def test_nodes_edges_and_nested_clusters():
    text = mlp().to_dot()
    assert edges(text) == sorted(
        [
            ("x", "h"),
            ("w", "h"),
            ("h", "s"),
            ("h", "s"),
            ("s", "t"),
            ("x", "t"),
            ("c", "y"),
            ("t", "y"),
        ]
    )
    assert members(text) == {"cluster_block": ["h", "s", "t", "w"], "cluster_block.fc": ["h", "w"]}
    texts = drawn_texts(drawn_by_graphviz(text))
    assert texts["h"] == ["h", "matmul", "float32[2, 2]"]
    assert texts["cluster_block"] == ["block (Block)"]
    assert [value.name for value in gw.from_dot(text)["y"].inputs] == ["c", "t"]


def test_folding_to_a_depth():
    graph = mlp()
    block, fc = "block (folded)", "block.fc (folded)"
    assert edges(graph.to_dot(depth=0)) == [(block, "y"), ("c", "y"), ("x", block)]
    assert drawn_texts(drawn_by_graphviz(graph.to_dot(depth=0)))[block] == [
        "block (Block)",
        "3 ops",
    ]
    assert members(graph.to_dot(depth=1)) == {"cluster_block": [fc, "s", "t"]}
    assert edges(graph.to_dot(depth=1)).count((fc, "s")) == 2
    assert graph.to_dot(depth=2) == graph.to_dot()
    graph.output(graph["h"].output, name="hidden")
    assert drawn_texts(drawn_by_graphviz(graph.to_dot(depth=0)))[block][-1] == "output hidden"


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_keep_every_dependency_at_every_depth(seed):
    chance = random.Random(seed)
    graph = gw.Graph()
    values = [graph.input("x")]
    for number in range(25):
        with graph.cluster(".".join(chance.choices("abc", k=chance.randint(1, 3)))):
            values.append(graph.op(f"op{number}", *chance.choices(values, k=2)))
    for depth in range(4):

        def box(node, depth=depth):
            path = node.cluster.path.split(".") if node.cluster else []
            return ".".join(path[: depth + 1]) + " (folded)" if len(path) > depth else node.name

        expected = {(box(v.producer), box(node)) for node in graph.nodes for v in node.inputs}
        assert set(edges(graph.to_dot(depth=depth))) == {(a, b) for a, b in expected if a != b}
    for look in LOOKS:
        drawn_by_graphviz(graph.to_dot(**look))


def test_folding_an_authors_graph_leaves_no_dangling_port():
    graph = gw.from_dot("""digraph { compound=true; node [shape=record]
        subgraph cluster_a { a [label="<p> p"]; b; {rank=same; a b} }
        c -> a:p [lhead=cluster_a, color=red]; c -> b; a:p -> d
    }""")
    text = graph.to_dot(depth=0)
    assert edges(text) == [("c", "cluster_a (folded)"), ("cluster_a (folded)", "d")]
    assert drawn_texts(drawn_by_graphviz(text))["cluster_a (folded)"] == ["a", "2 nodes"]


def test_an_authors_graph_can_be_edited():
    graph = gw.from_dot("digraph { a [color=red]; {rank=same; a b} }")
    graph.delete("b")
    with graph.cluster("new"):
        graph.op("neg", graph["a"].output)
    text = graph.to_dot()
    assert (edges(text), members(text)) == ([("a", "neg")], {"cluster_new": ["neg"]})
    assert attrs_by_node(text)["a"] == {"color": "red"}


@pytest.mark.parametrize("look", LOOKS, ids=str)
def test_odd_names_stay_distinct_and_raise_no_warning(look):
    names = PRINTABLE_NAMES + UNPRINTABLE_NAMES
    graph = chain_of(names)
    boxes = 2 * len(names) + 1 if "style" in look else len(names) + 1
    for text in (graph.to_dot(**look), graph.to_pydot(**look).to_string()):
        drawing = drawn_by_graphviz(text)
        assert len(drawing["objects"]) == boxes + len(names)
        assert len(drawing["edges"]) == boxes - 1


def test_text_stays_text():
    graph = chain_of(PRINTABLE_NAMES)
    plain = list(drawn_texts(drawn_by_graphviz(graph.to_dot())).values())
    tables = list(drawn_texts(drawn_by_graphviz(graph.to_dot(details=True))).values())
    for name in PRINTABLE_NAMES:
        assert [name] in [lines[:1] for lines in plain]
        assert [f"{name} ({name})"] in plain
        assert [f"{name} :: NIL"] in [lines[1:2] for lines in tables]


@settings(max_examples=25)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True), st.sampled_from(LOOKS))
def test_any_names_raise_no_warning(names, look):
    drawn_by_graphviz(chain_of(names).to_dot(**look))


def test_a_long_string_of_an_author_survives():
    tooltip = "é" * 9000 + '\\"' + "x" * 4000
    graph = gw.from_dot(f'digraph {{ a [tooltip="{tooltip}"] }}')
    assert attrs_by_node(graph.to_dot())["a"]["tooltip"] == tooltip.replace("\\", "")


def test_pydot_objects_say_what_the_text_says():
    dot = mlp().to_pydot()
    assert [node.get_name() for node in dot.get_nodes()] == ["x", "c", "y"]
    assert dot.get_subgraphs()[0].get_subgraphs()[0].get_node("h")[0].get_shape() == "box"
    assert read_by_graphviz(dot.to_string()) == read_by_graphviz(mlp().to_dot())


def test_output_is_the_same_in_another_process():
    code = f"from {__name__} import *; print([mlp().to_dot(**look) for look in LOOKS])"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == str([mlp().to_dot(**look) for look in LOOKS])


def test_tables_hold_gorgonias_rows():
    texts = drawn_texts(drawn_by_graphviz(mlp().to_dot(details=True)))
    assert texts["w"] == [
        *("1", "w :: float32[3, 2]", "Shape", "(3, 2)", "Overwrites Input -1", "Data On: cpu"),
        *("Value", "Grad", "0 3", "1 4", "2 5", "-0 -3", "-1 -4", "-2 -5", "Ptr: #0", "Ptr: #1"),
    ]
    assert texts["s"] == [
        *("3", "s :: [2, 2]", "Op", "add :: (float32[2, 2], float32[2, 2]) -> [2, 2]"),
        *("Shape", "(2, 2)", "Overwrites Input 0", "Data On: NIL", "Value", "NIL"),
    ]


def test_tables_have_ports_positions_borders_and_tints():
    graph = mlp()
    graph["s"].marked = True
    graph.op("print", graph["t"].output, kind="statement")
    text = graph.to_dot(details=True)
    labels = {name: attrs["label"] for name, attrs in attrs_by_node(text).items()}
    colours = {n: re.findall('COLOR="(.*?)"', labels[n]) for n in ("x", "h", "s", "y", "print")}
    assert colours == {
        "x": ["#00FF00", "lightyellow"],
        "h": ["black", "white"],
        "s": ["#0000FF", "white"],
        "y": ["#FF0000", "white"],
        "print": ["#FF0000", "lightblue"],
    }
    assert [name for name, label in labels.items() if "<U>" in label] == ["s"]
    into_y = {
        tail: dict(attrs) for tail, head, attrs in read_by_graphviz(text).edges if head == "y"
    }
    assert {tail: attrs["headlabel"] for tail, attrs in into_y.items()} == {"c": " 0 ", "t": " 1 "}
    assert into_y["c"]["tailport"] == into_y["c"]["headport"] == "anchor"
    into_s = [dict(attrs) for _, head, attrs in read_by_graphviz(text).edges if head == "s"]
    assert [attrs["headport"] for attrs in into_s] == ["in0:n", "in1:n"]


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (np.float32(0.5), ["0.5"]),
        (np.array([np.nan, -np.inf, -0.0]), [" nan -inf   -0"]),
        (np.array([2**53 + 1]), ["9007199254740993"]),
        (np.array([True, False]), [" True False"]),
        (np.zeros((0, 3)), ["[]"]),
        (np.arange(9), ["0 1 2 3 ..."]),
        (np.arange(10).reshape(2, 5), ["0 1 2 3 ...", "5 6 7 8 ..."]),
        (np.arange(8).reshape(2, 2, 2), ["0 1", "2 3", "..."]),
        (np.arange(2).reshape(2, 1), ["0", "1"]),
        (np.arange(5).reshape(5, 1), ["0", "1", "2", "3", "..."]),
    ],
)
def test_tables_show_the_leading_corner(data, lines):
    graph = gw.Graph()
    graph.input("x", data)
    texts = drawn_texts(drawn_by_graphviz(graph.to_dot(details=True)))["x"]
    assert texts[texts.index("Value") + 1 :] == lines


def test_paddles_style():
    text = mlp().to_dot(style="paddle")
    nodes = attrs_by_node(text)
    assert [nodes["matmul(2)"][key] for key in ("shape", "fillcolor")] == ["diamond", "yellow"]
    assert [nodes["h"][key] for key in ("label", "shape", "fillcolor")] == ["h(2)", "box", "red"]
    assert {nodes[a]["shape"] != nodes[b]["shape"] for a, b in edges(text)} == {True}
    assert [edge for edge in edges(text) if "h" in edge] == [
        *[("h", "add(3)")] * 2,
        ("matmul(2)", "h"),
    ]


def test_ones_style_keeps_inner_values_in_their_cluster():
    text = mlp().partition().to_dot(style="one")
    nodes = attrs_by_node(text)
    assert [nodes[name]["shape"] for name in "xhy"] == ["doublecircle", "ellipse", "doublecircle"]
    assert nodes["matmul(2)"]["label"] == r"2 : matmul\n[cpu]"
    fills = [nodes[name]["fillcolor"] for name in ("matmul(2)", "h", "sub(6)", "y")]
    assert fills == ["/pastel18/2", "/set18/2", "/pastel18/3", "/set18/3"]
    assert members(text)["cluster_0 [cpu]"] == ["add(3)", "h", "matmul(2)", "mul(4)", "s", "w"]


def test_one_colour_per_backend():
    graph = gw.Graph()
    value = graph.input("x")
    for backend in "abacdefghi":
        value = graph.op("op", value, backend=backend)
    clusters = read_by_graphviz(graph.partition().to_dot()).clusters
    assert "".join(dict(attrs)["fillcolor"][-1] for _, attrs, _ in clusters) == "2324567812"


@pytest.mark.parametrize("look", LOOKS[:4], ids=str)
def test_constants_can_be_hidden(look):
    shown, hidden = (set(attrs_by_node(mlp().to_dot(constants=c, **look))) for c in (True, False))
    assert shown - hidden == {"c", "w"}


def test_bodies_return_to_their_op_and_results_are_told_apart():
    graph = gw.Graph()
    first, second = graph.multi_op("split", graph.input("x"), data=[None, None])
    with graph.body("then") as body:
        graph.output(graph.op("neg", second))
    graph.op("If", first, bodies=[body])
    found = {
        (tail, head): dict(attrs) for tail, head, attrs in read_by_graphviz(graph.to_dot()).edges
    }
    assert found["neg", "If"]["style"] == "dashed"
    assert [found["split", head]["taillabel"] for head in ("If", "neg")] == [" 0 ", " 1 "]
    assert ("then (folded)", "If") in edges(graph.to_dot(depth=0))


@pytest.mark.parametrize(
    "options", [{"depth": -1}, {"depth": "1"}, {"style": "x"}, {"style": "one", "details": True}]
)
def test_wrong_options_are_named(options):
    with pytest.raises(gw.GraphWidgetError, match=next(iter(options))):
        mlp().to_dot(**options)


@pytest.mark.parametrize("name", ["g.dot", "g.GV"])
def test_save_takes_the_same_options(tmp_path, name):
    mlp().save(tmp_path / name, depth=1, constants=False)
    assert (tmp_path / name).read_text("utf-8") == mlp().to_dot(depth=1, constants=False)
