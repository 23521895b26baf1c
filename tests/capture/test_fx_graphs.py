import pytest

import graphwidget as gw
from graphwidget.capture.objects import graph_of
from tests.capture.contract import X, ancestors, assert_close, only
from tests.libraries import need

torch = need("torch")
ShapeProp = need("torch.fx.passes.shape_prop").ShapeProp
nn = torch.nn
# It rewrites in-place ops and `chunk`, and does not tell the calls of a module apart.
OLD_EXPORT = torch.__version__ < "2.7"


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(3, 4), nn.Linear(2, 2)])
        self.scale = nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        a, b = self.layers[0](x).chunk(2, dim=1)
        return torch.cat([self.layers[1](self.layers[1](a)), b * self.scale], dim=1).relu_()


class Branching(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))


@pytest.fixture(scope="module")
def net():
    return Net()


@pytest.fixture(scope="module")
def exported(net):
    batch = torch.export.Dim("batch")
    return torch.export.export(net, (torch.tensor(X),), dynamic_shapes=({0: batch},))


def check_structure(g, net, is_exported=False):
    weights = dict(net.named_parameters())
    assert {"x", *weights} <= ancestors(g.outputs[0])
    for name, weight in weights.items():
        assert g[name].kind == "parameter"
        assert_close(g[name].output.data, weight.detach())
    if is_exported and OLD_EXPORT:
        assert list(g.clusters) == ["layers.0", "layers.1"]
    else:
        assert list(g.clusters) == ["layers.0", "layers.1", "layers.1#2"]
        assert only(g, "relu_").overwrites == 0
    assert only(g, "cat").attrs["dim"] == 1
    assert g.outputs[0].data is None


def test_an_fx_graph_has_structure_and_after_shape_propagation_shapes(net):
    traced = torch.fx.symbolic_trace(net)
    check_structure(graph_of(traced), net)
    assert graph_of(traced.graph).outputs[0].shape is None
    ShapeProp(traced).propagate(torch.tensor(X))
    g = graph_of(traced)
    assert (g.outputs[0].shape, g.outputs[0].dtype) == ((5, 4), "float32")
    assert [value.shape for value in only(g, "chunk").outputs] == [(5, 2), (5, 2)]


def test_an_exported_program_has_symbolic_shapes_and_source_lines(net, exported):
    g = graph_of(exported)
    check_structure(g, net, is_exported=True)
    rows, columns = g.outputs[0].shape
    assert (type(rows), columns) == (str, 4)
    chunk = only(g, "split" if OLD_EXPORT else "chunk")
    assert only(g, "mul").inputs[0] is chunk.outputs[1]
    assert chunk.source.text.startswith("a, b = ")


def test_an_exported_branch_has_its_bodies():
    g = graph_of(torch.export.export(Branching(), (torch.tensor(X),)))
    bodies = only(g, "cond").bodies
    assert [body.outputs[0].producer.op for body in bodies] == ["sin", "cos"]
    assert [value.name for value in g.inputs] == ["x"]


class Writing(nn.Module):
    def __init__(self):
        super().__init__()
        self.act = nn.ReLU(inplace=True)

    def forward(self, x, y):
        h = x * 2
        before = h.sin()
        h[0].add_(y[0])
        self.act(h)
        return {"before": before, "after": h.max(1).values}


@pytest.mark.parametrize("is_exported", [False, True])
def test_what_follows_a_write_reads_it(is_exported):
    args = torch.tensor(X), torch.tensor(X)
    if is_exported:
        program = torch.export.export(Writing(), args)
    else:
        program = torch.fx.symbolic_trace(Writing())
        ShapeProp(program).propagate(*args)
    g = graph_of(program)
    assert g.output_names == ("before", "after")
    before, after = g.outputs
    assert "y" not in ancestors(before)
    exported_name = "relu" if OLD_EXPORT else "relu_"
    assert {"x", "y", exported_name if is_exported else "act"} <= ancestors(after)
    assert after is only(g, "max").outputs[0]


@pytest.mark.parametrize("kind", ["graph", "module", "exported"])
def test_trace_with_inputs_gives_values_and_gradients(kind, net, exported):
    traced = torch.fx.symbolic_trace(net)
    program = {"graph": traced.graph, "module": traced, "exported": exported}[kind]
    x = torch.tensor(X)
    g = gw.trace(program, x, backward=torch.sum)
    assert_close(g.outputs[0].data, net(x).detach())
    [expected] = torch.autograd.grad(net(x).sum(), net.layers[0].weight)
    assert_close(g["layers.0.weight"].output.grad, expected)
    assert [node.op for node in g.clusters["layers.0"].nodes if node.kind == "op"] == ["linear"]
    assert [value.name for value in g.inputs] == ["x"]
