import contextlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwidget as gw

PIECES = [
    *'{}[]=;,:+<>"\\#\n\0 a1.-',
    *("->", "--", "/*", "*/", "//", "subgraph", "node", "edge", "strict", "digraph", "\ud800"),
    *("label", "&#" + "9" * 5000 + ";", "cluster", "key", "rank=same"),
]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected 'digraph' or 'graph', found the end of the text"),
        ("digraph G\n  a -> b", "line 2, column 3: expected '{', found 'a'"),
        ("digraph {\r\n  a -> ;\r\n}", "line 2, column 8: expected a node or a subgraph"),
        ("digraph { a -- b }", "column 13: expected '->' in a digraph, found '--'"),
        ("graph { a -> b }", "column 11: expected '--' in an undirected graph"),
        ("graph { a [color] }", "column 17: expected '=' after the attribute's name, found ']'"),
        ("graph { a [color=] }", "column 18: expected a value after '='"),
        ("graph { a [color=red }", "column 22: expected an attribute or ']'"),
        ("graph { a -- node }", "found 'node', a keyword that needs quotes"),
        ("graph { node -- a }", "expected '[' after the keyword 'node'"),
        ('graph {\n a [label="x] }', "line 2, column 11: expected '\"' to close the string"),
        ("graph { a [label=<<b>] }", "column 18: expected '>' to close the HTML string"),
        ("graph { /* a }", "column 9: expected '*/' to close the comment"),
        ("graph {\n{\n{ a }", "line 3, column 6: expected '}' to close the '{' of line 2"),
        ("graph { a } b", "column 13: expected the end of the text"),
        ('graph { "a" + b }', "column 15: expected a quoted string after '+'"),
        ("graph { a @ b }", "column 11: expected a statement or '}', found '@'"),
        ("model.dot", "To read a file, use gw.load."),
        (b"\xff\xfeg\0r", "it starts as UTF-16 text, but byte 4 is not"),
        (None, "takes DOT text or bytes, got a NoneType"),
    ],
)
def test_errors_say_where_and_what(text, message):
    with pytest.raises(gw.GraphWidgetError) as error:
        gw.from_dot(text)
    assert message in str(error.value)


def test_an_error_in_a_file_names_the_file(tmp_path):
    (tmp_path / "cut.gv").write_text("digraph { a ->")
    with pytest.raises(gw.GraphWidgetError, match=r"cut\.gv.*line 1, column 15"):
        gw.load(tmp_path / "cut.gv")


@pytest.mark.parametrize(
    ("limit", "allowed", "text"),
    [
        ("nodes", 3, "graph { a b c d }"),
        ("nodes", 3, "graph { {} {} {} {} }"),
        ("edges", 3, "graph { {a b} -- {c d} }"),
        ("nesting", 3, "graph { {{{{ a }}}} }"),
        ("text_bytes", 8, "graph {a}"),
    ],
)
def test_limits_are_exact_and_adjustable(monkeypatch, limit, allowed, text):
    monkeypatch.setattr(gw.limits, limit, allowed)
    with pytest.raises(gw.GraphWidgetError, match=f"graphwidget.limits.{limit}"):
        gw.from_dot(text)
    monkeypatch.setattr(gw.limits, limit, allowed + 1)
    assert gw.from_dot(text).name == "graph"


def read_and_write(source):
    """Whatever is read can be written, and read again with as many nodes."""
    with contextlib.suppress(gw.GraphWidgetError):
        graph = gw.from_dot(source)
        return graph, graph.to_dot()
    return None, None


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join) | st.binary())
def test_any_input_is_a_graph_or_our_error(body):
    graph, text = read_and_write(body if isinstance(body, bytes) else f"digraph {{{body}}}")
    assert graph is None or len(gw.from_dot(text.encode())) == len(graph)


def test_cut_and_scrambled_samples_are_graphs_or_our_errors(sample_files):
    chance = random.Random(0)
    read = 0
    for path in sorted([*sample_files.rglob("*.dot"), *sample_files.rglob("*.gv")]):
        data = path.read_bytes()
        for _ in range(20 if len(data) < 15_000 else 2):
            at, source = chance.randrange(len(data)), chance.randrange(len(data))
            patch = data[source : source + chance.choice([0, 1, 20])]
            graph, text = read_and_write(
                data[:at] + patch + data[at + chance.choice([1, 9, 10**6]) :]
            )
            if graph is not None:
                read += 1
                assert len(gw.from_dot(text, as_written=True)) == len(graph), path.name
    assert read > 100
