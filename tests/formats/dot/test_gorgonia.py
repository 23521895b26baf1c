import pytest

import graphwidget as gw
from graphwidget.model import facts

LEAF = 'COLOR="#00FF00;" BGCOLOR="lightyellow"'
NIL = [("Value", "%!s(NIL)")]


def node(id, name, *, op=None, style="", shape="(2)", overwrites=-1, device="CPU", values=NIL):
    rows = [(f"{id:x}", f"{name} :: Vector float32")]
    rows += [("Op", f"{op} :: a → a")] if op else []
    rows += [("Shape", shape), (f"Overwrites Input {overwrites}", f"Data On: {device}"), *values]
    cells = "\n".join(f"<TR><TD>{left}</TD><TD>{right}</TD></TR>" for left, right in rows)
    table = f'<TABLE PORT="anchor" {style}>\n{cells}\n</TABLE>'
    return f"Node_0x{id:x} [ label=<\n{table}\n>, shape=none ];"


WITH_GRAD = [
    ("Value", "Grad"),
    ("Vector (2) [1]<BR />[1  2]", "Vector (2) [1]<BR />[0.5  -1] "),
    ("Ptr: 0x824635586560x ", "Ptr: 0xc0001d8010 "),
]
DUMP = f"""digraph fullGraph {{
    Node_0x2:anchor:s->Node_0x0:anchor:n[ taillabel=" 1 " ];
    Node_0x2:anchor:s->Node_0x1:anchor:n[ taillabel=" 0 " ];
    Node_0xa->Node_0x2[ taillabel=" 0 " ];
    Node_0xa->Node_0x2[ taillabel=" 1 " ];
    Node_0xb->Node_0x0[ taillabel=" 0 " ];
    Node_0xa->Node_0xb[ dir=back, taillabel=" 1 " ];
    Node_0xb->Node_0x0[ constraint=false, style=dashed, weight=999 ];
    outside_gradients->inside_gradients[ style=invis ];
    subgraph cluster_expressionGraph {{ label=expressionGraph;
        {node(2, "a&lt;b", op="-", style='COLOR="#0000FF;"', shape="<U>(2)</U>", overwrites=1)}
    }}
    subgraph cluster_gradients {{ label=gradients; inside_gradients [ style=invis ];
        {node(10, "square", op="⊙", device="GPU(1)")}
        {node(11, "dx", op="+", style='COLOR="#FF0000;"')}
    }}
    subgraph inputConsts {{ rank=max;
        subgraph cluster_inputs {{ label=inputs; {node(0, "x", style=LEAF, values=WITH_GRAD)} }}
        subgraph cluster_constants {{ label=constants; {node(1, "one", op="const 1")} }}
    }}
    subgraph outsides {{ outside_gradients [ style=invis ]; }}
}}"""


def operands(graph):
    return {node.name: [value.name for value in node.inputs] for node in graph.nodes if node.inputs}


def test_edges_follow_the_data_and_dashed_ones_are_no_operands():
    graph = gw.from_dot(DUMP)
    assert operands(graph) == {"a<b": ["one", "x"], "square": ["a<b"] * 2, "dx": ["x", "square"]}
    assert graph["dx"].attrs["gradient_of"] == ["x"]
    assert [(node.kind, node.cluster.path) for node in graph.nodes] == [
        ("input", "inputs"),
        ("constant", "constants"),
        ("op", "expressionGraph"),
        ("op", "gradients"),
        ("op", "gradients"),
    ]
    assert graph.outputs == (graph["dx"].output,)


def test_tables_give_types_devices_and_text():
    graph = gw.from_dot(DUMP)
    x, difference = graph["x"].output, graph["a<b"]
    assert (x.shape, x.dtype, x.device, x.data, x.grad) == ((2,), "float32", "cpu", None, None)
    assert x.tensor.text == "Vector (2) [1]\n[1  2]"
    assert x.grad_tensor.text == "Vector (2) [1]\n[0.5  -1]"
    assert x.tensor.description.address == 824635586560
    assert x.grad_tensor.description.address == 0xC0001D8010
    assert (difference.op, difference.overwrites, difference.marked) == ("-", 1, True)
    assert (facts.INFERRED.of(difference.output), facts.INFERRED.of(x)) == (True, None)
    assert (difference.output.tensor.state, difference.output.grad_tensor) == ("absent", None)
    assert graph["square"].output.device == "cuda:1"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('0x1:anchor:n[ taillabel=" 0 "', '0x1[ taillabel=" 2 "', "an operand is missing"),
        ('0x1:anchor:n[ taillabel=" 0 "', '0x1[ taillabel=" 1 "', "two operands have one position"),
        ("style=dashed", "style=bold", "no operand position"),
        ("Node_0xb->Node_0x0[ tail", "Node_0xb->Node_0xb[ tail", "a cycle"),
        ("outside_gradients->", "Node_0x2->", "a node and a spacer"),
        ("rank=max;", "legend;", "'legend' is none of its nodes"),
        ("⊙ :: ", "⊙ ", "not as Gorgonia writes it"),
        ("<TD>Shape</TD>", "<TD>Size</TD>", "not as Gorgonia writes it"),
    ],
)
def test_a_doubtful_dump_stays_as_written(old, new, cause):
    text = DUMP.replace(old, new)
    graph = gw.from_dot(text)
    assert graph.to_dot() == gw.from_dot(text, as_written=True).to_dot()
    assert cause in graph.notes[0]


def test_spaces_pasted_from_a_web_page():
    assert gw.from_dot(DUMP.replace(" :: ", "\xa0:: "))["square"].op == "⊙"


def test_real_dumps(sample_files):
    graph = gw.load(sample_files / "gorgonia/gae_simple_graph_3.dot")
    assert len(graph) == 22
    # Gorgonia names an op after its operands' ids, which is a second record of the edges.
    for op in (node for node in graph.nodes if node.kind == "op"):
        assert op.name == f"{op.op}({', '.join(f'%{v.producer.id:x}' for v in op.inputs)})"
    assert [value.name for value in graph.inputs] == ["x", "y", "w0", "w1", "w2", "w3"]
    assert [value.producer.id for value in graph.outputs] == [21]
    assert (graph[14].kind, graph[14].op) == ("statement", "read")
    assert graph["w0"].output.shape == (784, 128)
    assert graph["w0"].output.tensor.text.split("\n")[1].split()[1:3] == ["0.0303", "0.0774"]

    forward = gw.load(sample_files / "gorgonia/gae_simple_graph_2.dot")
    assert [value.name for value in forward.outputs] == ["sigmoid(%c)"]
    assert len(gw.load(sample_files / "gorgonia/gae_simple_graph.dot")) == 2
