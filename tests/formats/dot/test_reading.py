import codecs
import subprocess
import sys

import pydot
import pytest
from hypothesis import HealthCheck, given, settings

import graphwidget as gw
from graphwidget.formats.dot import graph_of
from graphwidget.model import Html, facts
from tests.formats.dot.generated_dot import dot_texts
from tests.formats.dot.graphviz_programs import (
    drawn_by_graphviz,
    needs_graphviz,
    read_by_graphviz,
    reading_of,
)
from tests.libraries import need


def edges(graph):
    return [(value.name, node.name) for node in graph.nodes for value in node.inputs]


def names(nodes):
    return [node.name for node in nodes]


@needs_graphviz
def test_every_sample_is_read_and_written_back_as_graphviz_reads_it(sample_files):
    paths = sorted([*sample_files.rglob("*.dot"), *sample_files.rglob("*.gv")])
    assert len(paths) > 40
    for path in paths:
        expected = read_by_graphviz(
            path.read_bytes(), "latin-1" if "Latin1" in path.name else "utf-8"
        )
        graph = gw.load(path, as_written=True)
        assert reading_of(graph) == expected, path.name
        assert read_by_graphviz(graph.to_dot()) == expected, path.name
        again = reading_of(gw.from_pydot(graph.to_pydot(), as_written=True))
        assert sorted(again.nodes) == sorted(expected.nodes), path.name
        assert again._replace(nodes=None) == expected._replace(nodes=None), path.name


@needs_graphviz
@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(dot_texts())
def test_generated_graphs_are_read_and_written_back_as_graphviz_reads_them(text):
    graph = gw.from_dot(text)
    found, expected = reading_of(graph), read_by_graphviz(text)
    # A node is in one cluster here, so members can only agree where clusters do not overlap.
    assert found[:3] == expected[:3]
    assert sorted(c[1] for c in found.clusters) == sorted(c[1] for c in expected.clusters)
    assert {n for c in found.clusters for n in c[2]} == {n for c in expected.clusters for n in c[2]}
    written = graph.to_dot()
    assert read_by_graphviz(written) == found
    assert gw.from_dot(written).to_dot() == written


def test_defaults_apply_where_a_node_is_first_named():
    graph = gw.from_dot("""digraph {
        a; node [color=red]; b; a
        subgraph s { node [shape=box]; c; a }
        d; node [color=blue]; subgraph s { e }
    }""")
    assert {node.name: dict(node.attrs) for node in graph.nodes} == {
        "a": {},
        "b": {"color": "red"},
        "c": {"color": "red", "shape": "box"},
        "d": {"color": "red"},
        "e": {"color": "blue", "shape": "box"},
    }


def test_ports_html_direction_and_rank_groups_are_kept():
    graph = gw.from_dot("""strict graph G { rankdir=LR
        a [label=<<b>x</b>>]; b [label="<b>x</b>"]
        a:p:n -- b:s [color=red]; b -- a [style=bold]
        { rank=same; b; { c } }
    }""")
    assert (facts.DOT_STYLE.of(graph).directed, facts.DOT_STYLE.of(graph).strict) == (False, True)
    assert facts.DOT_STYLE.of(graph).dot == {"rankdir": "LR"}
    assert isinstance(facts.NODE_LOOK.of(graph["a"])["label"], Html)
    assert not isinstance(facts.NODE_LOOK.of(graph["b"])["label"], Html)
    assert dict(facts.EDGE_LOOKS.of(graph["b"])) == {
        0: {"tailport": "p:n", "headport": "s", "color": "red", "style": "bold"}
    }
    for found in (graph, gw.from_dot(graph.to_dot()), gw.from_pydot(graph.to_pydot())):
        assert [(g.dot, [n.id for n in g.nodes]) for g in facts.DOT_STYLE.of(found).groups] == [
            ({"rank": "same"}, [1, 2])
        ]
        assert [node.op for node in found.nodes] == ["x", "<b>x</b>", "c"]


@pytest.mark.parametrize(
    ("attrs", "op"),
    [
        ("", "n"),
        ('label=""', "n"),
        (r'label="\N is\lhere &amp; \\N"', r"n is here & \N"),
        (r'shape=record, label="<p> one|{two|\{3\}}"', "one two {3}"),
        ("label=<<table><tr><td>a&lt;<b>b</b></td><td>c<br/>d</td></tr></table>>", "a<b c d"),
    ],
)
def test_the_op_is_the_text_of_the_label(attrs, op):
    assert gw.from_dot(f"digraph {{ n [{attrs}] }}")["n"].op == op


@needs_graphviz
def test_a_node_of_two_clusters_goes_where_dot_draws_it():
    text = """digraph {
        subgraph cluster_a { x; subgraph cluster_inner { label=Inner; x } }
        subgraph cluster_b { y; y -> x }
    }"""
    graph = gw.from_dot(text)
    assert graph["x"].cluster is graph.clusters["cluster_inner"]
    assert graph["x"].cluster.parent.label == "a"
    assert names(graph.clusters["cluster_b"].nodes) == ["y"]
    parts = {part["name"]: part for part in drawn_by_graphviz(text)["objects"]}
    left, _, right, _ = map(float, parts["cluster_inner"]["bb"].split(","))
    assert left < float(parts["x"]["pos"].split(",")[0]) < right
    assert parts["cluster_b"]["nodes"] == [parts["y"]["_gvid"]]


def test_the_cluster_attribute_makes_a_cluster():
    graph = gw.from_dot("digraph { subgraph s { cluster=true; a } b }")
    for found in (graph, gw.from_dot(graph.to_dot())):
        assert names(found.clusters["s"].nodes) == ["a"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\n\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (b"", "cp1252"),
    ],
)
def test_files_as_people_save_them(tmp_path, line_end, mark, encoding):
    lines = ["// note", "DiGraph {", "charset=latin1 // note", 'café -> "5 €"', "};", ""]
    path = tmp_path / "GRAPH.DOT"
    path.write_bytes(mark + line_end.join(lines).encode(encoding))
    graph = gw.load(path)
    assert names(graph.nodes) == ["café", "5 €"]
    assert edges(gw.from_dot(graph.to_dot().encode())) == [("café", "5 €")]
    assert "charset" not in graph.to_dot()


def test_big5_when_the_file_declares_it():
    assert names(gw.from_dot('graph { charset="Big-5"; "中文" }'.encode("big5"))) == ["中文"]


def test_later_graphs_of_a_file_are_announced():
    graph = gw.from_dot("digraph { a } graph { b }")
    assert names(graph.nodes) == ["a"]
    assert graph.notes == ["This is the first of 2 graphs in the DOT text."]


def test_deep_nesting_and_long_chains_need_no_stack():
    opening = "".join(f"subgraph cluster_{level} {{" for level in range(1000))
    chain = " -> ".join(map(str, range(5000)))
    graph = gw.from_dot(f"digraph {{ {opening} {chain} {'}' * 1000} }}")
    again = gw.from_dot(graph.to_dot())
    assert (len(again), len(again.clusters), len(edges(again))) == (5000, 1000, 4999)
    assert again["7"].cluster.path == "cluster_999"


def test_pydot_objects():
    dot = pydot.Dot("G", graph_type="graph")
    cluster = pydot.Cluster("c", label="two words")
    cluster.add_edge(pydot.Edge("a", '"b c"', color="red"))
    dot.add_subgraph(cluster)
    for graph in (gw.from_pydot(dot), graph_of(dot), graph_of(cluster)):
        assert edges(graph) == [("a", "b c")]
        assert graph.clusters["cluster_c"].label == "two words"
        assert not facts.DOT_STYLE.of(graph).directed
    with pytest.raises(gw.GraphWidgetError, match="Pass one of its items"):
        gw.from_pydot([dot])


def test_a_pydot_cluster_that_belongs_to_no_graph():
    cluster = pydot.Cluster("c")
    cluster.add_edge(pydot.Edge("a", "b"))
    assert edges(gw.from_pydot(cluster)) == [("a", "b")]


def test_graphviz_package_objects():
    graphviz = need("graphviz")
    digraph = graphviz.Digraph()
    digraph.edge("a", "b")
    for obj in (digraph, graphviz.Source(digraph.source)):
        assert edges(graph_of(obj)) == [("a", "b")]


@pytest.mark.parametrize("obj", ["graph.dot", "graph", "", "digraphs {}", b"\x08\0\x07", 3, None])
def test_other_objects_are_not_dot(obj):
    assert graph_of(obj) is None


def test_text_that_opens_a_graph_is_dot_even_if_it_is_wrong():
    assert edges(graph_of("/* c */ digraph G { a -> b }")) == [("a", "b")]
    with pytest.raises(gw.GraphWidgetError, match="line 1, column 16"):
        graph_of("digraph { a -> }")


def test_text_in_and_out_imports_no_pydot():
    code = "import sys, graphwidget as gw; gw.from_dot('graph{a}').to_dot(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "graphwidget.formats.dot.parser" in modules
    assert "pydot" not in modules
