import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
graph_drawer = need("torch.fx.passes.graph_drawer")
shape_prop = need("torch.fx.passes.shape_prop")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(4)
        self.scale = torch.nn.Parameter(torch.ones(4))

    def forward(self, x, y):
        a = self.norm(x)
        b = torch.sub(y * y, other=a, alpha=2) / self.scale
        left, right = b.chunk(2, dim=1)
        return torch.cat([right, left, right], dim=1), torch.ops.aten.neg.default(a)


@pytest.fixture(scope="module")
def traced():
    module = torch.fx.symbolic_trace(Model())
    shape_prop.ShapeProp(module).propagate(torch.ones(3, 4), torch.ones(3, 4))
    return module


def read(traced, **options):
    return gw.from_pydot(graph_drawer.FxGraphDrawer(traced, "m", **options).get_dot_graph())


def operands(node):
    found = []
    torch.fx.node.map_arg((node.args, node.kwargs), lambda operand: found.append(operand.name))
    return found


def test_named_arguments_give_the_true_operands(traced):
    graph = read(traced, skip_node_names_in_args=False, ignore_parameters_and_buffers=True)
    *body, end = traced.graph.nodes
    assert {n.name: [v.name for v in n.inputs] for n in graph.nodes} == {
        node.name: operands(node) for node in body
    }
    assert [value.name for value in graph.outputs] == operands(end)
    assert [node.op for node in graph.nodes if node.kind == "op"] == [
        *("BatchNorm1d", "mul", "sub", "truediv", "chunk", "getitem", "getitem", "cat", "neg")
    ]
    assert (graph["cat"].output.shape, graph["chunk"].output.shape) == ((3, 6), None)
    assert (graph["scale"].kind, graph.notes) == ("parameter", [])


def test_without_them_every_dependency_is_there_and_the_guess_is_stated(traced):
    graph = read(traced)
    for node in list(traced.graph.nodes)[:-1]:
        found = {value.name for value in graph[node.name].inputs if "." not in value.name}
        assert found == set(operands(node))
    kinds = [value.producer.kind for value in graph["norm"].inputs]
    assert kinds == ["input", *["parameter"] * 2, *["constant"] * 3]
    assert "skip_node_names_in_args=False" in graph.notes[0]


def test_a_lone_edge_may_stand_for_two_operands():
    graph = read(torch.fx.symbolic_trace(lambda x: x * x))
    assert "read twice" in graph.notes[0]
