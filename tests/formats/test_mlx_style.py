import io
import re

import pytest

import graphwidget as gw
from graphwidget import Graph


def text(write, *outputs, **options):
    stream = io.StringIO()
    write(*outputs, file=stream, **options)
    return stream.getvalue()


def array(add, *arguments, shape=(1, 2)):
    return add(*arguments, shape=shape, dtype="float32")


@pytest.fixture
def g():
    return Graph()


def test_names_are_spreadsheet_columns(g):
    namer = gw.NodeNamer()
    found = [namer.get_name(g.input("x")) for _ in range(703)]
    assert [found[n - 1] for n in (1, 26, 27, 702, 703)] == ["A", "Z", "AA", "ZZ", "AAA"]
    assert namer.get_name(g[0]) == "A"


def test_explicit_names_count_and_overwrite(g):
    namer, x, y = gw.NodeNamer(), g.input("x"), g.input("y")
    namer.set_name(x, "first")
    assert namer.get_name(y) == "B"
    namer.set_name(y, "second")
    assert (namer.get_name(x), namer.get_name(y)) == ("first", "second")


def test_print_graph_lists_just_what_reaches_the_outputs(g, capsys):
    total = array(g.op, "Add", array(g.input, "x"), array(g.input, "y"))
    array(g.op, "Unrelated", total)
    gw.print_graph(array(g.op, "Exp", total))
    assert capsys.readouterr().out == (
        "Inputs: A [(1,2), float32], B [(1,2), float32]\n"
        "Outputs: C [(1,2), float32]\n"
        "Add A [(1,2), float32], B [(1,2), float32] -> D [(1,2), float32]\n"
        "Exp D [(1,2), float32] -> C [(1,2), float32]\n"
    )


@pytest.mark.parametrize(("shape", "shown"), [((), "()"), ((2,), "(2)"), (("n", None), "(n,?)")])
def test_shapes(g, shape, shown):
    assert f"A [{shown}, float32]" in text(gw.print_graph, array(g.input, "x", shape=shape))


def test_export_to_dot(g, tmp_path):
    gw.export_to_dot(g.op("Exp", g.input("x")), file=tmp_path / "exp.dot")
    assert (tmp_path / "exp.dot").read_text() == (
        'digraph {\n{ rank=source; "A"; }\n{ 1 [label ="Exp", shape=rectangle]; }\n'
        '"A" -> 1\n{ rank=sink; "B"; }\n1 -> "B"\n}'
    )


def test_siblings_and_repeated_inputs_are_written_as_mlx_writes_them(g, sample_files):
    half, _ = g.multi_op("Split", g.input("x"), data=[None, None])
    ours = text(gw.export_to_dot, g.op("Multiply", half, half))
    theirs = (sample_files / "mlx" / "split_siblings.dot").read_text()
    assert re.sub(r"\d+", "N", ours) == re.sub(r"\d+", "N", theirs)


@pytest.mark.parametrize("name", ["B", "2", 'a"b\\', "x" * 500, "two\nlines", "node"])
def test_colliding_names_never_merge_nodes(g, name):
    x, y = g.input("x"), g.input("y")
    namer = gw.NodeNamer()
    namer.set_name(x, name)
    if name != "B":
        namer.set_name(y, name)
    total = g.op("Add", x, y)
    drawn = gw.from_dot(text(gw.export_to_dot, total, namer=namer), as_written=True)
    assert sorted(len(node.inputs) for node in drawn) == [0, 0, 1, 2]
    lines = text(gw.print_graph, total, namer=namer).splitlines()
    assert len(lines) == 3
    assert len(set(lines[0].removeprefix("Inputs: ").split(", "))) == 2


def test_what_a_body_captures_is_an_operand_of_its_op(g):
    flag, x = g.input("flag"), g.input("x")
    with g.body("then") as body:
        g.output(g.op("Neg", x))
    assert text(gw.print_graph, g.op("If", flag, bodies=[body])).endswith("If A, B -> C\n")


@pytest.mark.parametrize("options", [{"namer": {}}, {"file": 3}])
def test_wrong_calls(g, options):
    with pytest.raises(gw.GraphWidgetError, match=next(iter(options))):
        gw.print_graph(g.input("x"), **options)
