"""Nodes, names, arguments and clusters."""

import dataclasses
import math

import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import ancestors, assert_equals, mlp, nn, ops, randn, torch

F = nn.functional


class Custom(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def test_outputs_are_named_by_position_or_path():
    @dataclasses.dataclass
    class Result:
        parts: dict
        label: str

    x = randn(3)
    assert gw.trace(lambda x: [x + 1, (2 * x, None)], x).output_names == ("0", "1.0")
    graph = gw.trace(lambda x: Result({"a": x.exp()}, "text"), x)
    assert graph.output_names == ("parts.a",)
    assert_equals(graph.outputs[0].data, x.exp())


def test_arguments_reach_the_model_untouched():
    table, ids, cfg, seen = nn.Embedding(5, 2), torch.tensor([1, 4]), {"k": 2}, []

    def function(x, mask, mode, cfg):
        seen.extend((x, mask, mode, cfg))
        return table(x).sum()

    graph = gw.trace(function, (ids, None), {"mode": "sum", "cfg": cfg}, backward=True)
    assert all(a is b for a, b in zip(seen, (ids, None, "sum", cfg), strict=True))
    assert [(value.name, value.dtype) for value in graph.inputs] == [("x", "int64")]


@pytest.mark.parametrize(
    ("function", "op", "attrs"),
    [
        (lambda x: x.view(3, 2), "view", {"size": (3, 2)}),
        (lambda x: x.reshape(-1), "reshape", {"shape": (-1,)}),
        (lambda x: x.permute(1, 0), "permute", {"dims": (1, 0)}),
        (lambda x: x.transpose(0, 1), "transpose", {"dim0": 0, "dim1": 1}),
        (lambda x: x.sum(1, True), "sum", {"dim": 1, "keepdim": True}),
        (lambda x: torch.cat([x, x], 1), "cat", {"dim": 1}),
        (lambda x: x.max(1), "max", {"dim": 1}),
        (lambda x: x.clamp(0, 1), "clamp", {"min": 0, "max": 1}),
        (lambda x: x.softmax(-1), "softmax", {"dim": -1}),
        (lambda x: F.softmax(x, 1), "softmax", {"dim": 1}),
        (lambda x: x + 2, "add", {"other": 2}),
        (lambda x: 2 - x, "rsub", {"other": 2}),
        (lambda x: x // 2, "floordiv", {"other": 2}),
        (lambda x: x**2, "pow", {"exponent": 2}),
        (lambda x: 2**x, "rpow", {"other": 2}),
        (lambda x: x.to(torch.float16), "to", {"dtype": "float16"}),
        (lambda x: x[0, None], "getitem", {"index": (0, None)}),
        (lambda x: x.T, "T", {}),
        (lambda x: torch.einsum("ij->j", x), "einsum", {"equation": "ij->j"}),
        (lambda x: torch.linalg.vector_norm(x, 1), "vector_norm", {"ord": 1}),
        (lambda x: torch.ops.aten.tril.default(x, 1), "tril", {"diagonal": 1}),
        (lambda x: torch.zeros(2, 3), "zeros", {"size": (2, 3)}),
        (lambda x: torch.arange(1, 5), "arange", {"start": 1, "end": 5}),
        (lambda x: x.masked_fill(x > 0, -math.inf), "masked_fill", {"value": -math.inf}),
        (lambda x: torch.where(x > 0, x, -math.inf), "where", {"other": -math.inf}),
        (lambda x: torch.full((2,), math.inf), "full", {"size": (2,), "fill_value": math.inf}),
        (lambda x: torch.tensor(-math.inf), "tensor", {"data": -math.inf}),
        (lambda x: F.conv1d(x, x[None], None, 2), "conv1d", {"stride": 2}),
    ],
)
def test_ops_and_arguments_have_the_names_that_users_know(function, op, attrs):
    node = gw.trace(function, randn(2, 3)).nodes[-1]
    assert (node.op, dict(node.attrs)) == (op, attrs)


def test_facts_and_calls_that_do_nothing_make_no_nodes():
    def function(x):
        assert (x.shape, x.size(0), x.dim(), len(x), x.is_cuda) == ((2,), 2, 1, 2, False)
        assert str(x)
        return F.dropout(x.contiguous().float().to("cpu"), training=False) + x

    graph = gw.trace(function, randn(2))
    assert ops(graph) == ["add"]
    assert graph["add"].inputs == graph.inputs * 2


def test_each_op_has_the_users_line():
    model = mlp()
    graph = gw.trace(lambda x: model(x).exp(), randn(1, 4))
    assert {node.source.file for node in graph if node.kind == "op"} == {__file__}
    assert "model(x).exp()" in graph["linear"].source.text


def test_a_cell_run_three_times_has_one_set_of_weights():
    def run(self, x):
        return self.cell(x, self.cell(x, self.cell(x)))

    graph = gw.trace(Custom(run, cell=nn.GRUCell(2, 2)), randn(1, 2))
    assert list(graph.clusters) == ["cell", "cell#2", "cell#3"]
    assert {cluster.class_name for cluster in graph.clusters.values()} == {"GRUCell"}
    weights = [node for node in graph if node.kind == "parameter"]
    assert [(len(w.output.consumers), w.cluster.path) for w in weights] == [(3, "cell")] * 4


def test_edges_pass_through_an_identity_block():
    def run(self, x):
        same = self.block(x.exp())
        return same, same * 2

    graph = gw.trace(Custom(run, block=nn.Identity()), randn(2))
    assert graph["mul"].inputs == graph.outputs[:1] == graph.clusters["block"].outputs
    assert graph.outputs[0].producer.op == "exp"


def test_methods_other_than_a_call_are_seen():
    child = Custom(lambda self, x: self.fc(x).exp(), fc=nn.Linear(2, 2))
    child.encode = lambda x: child.fc(x).tanh()
    model = Custom(lambda self, x: self.child.fc.forward(self.child.encode(x)), child=child)
    graph = gw.trace(model, randn(1, 2))
    assert ops(graph) == ["linear", "tanh", "linear"]
    assert graph["child.fc.weight"].cluster.path == "child.fc"


def test_a_container_is_a_cluster_unless_its_children_interleave():
    def traced(between):
        def run(self, x):
            for layer in self.layers:
                x = between(layer(x))
            return x

        layers = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2)])
        return gw.trace(Custom(run, layers=layers), randn(1, 2)).clusters

    stacked = traced(lambda x: x)
    assert list(stacked) == ["layers", "layers.0", "layers.1"]
    assert (stacked["layers"].class_name, stacked["layers.1"].label) == ("ModuleList", "1")
    assert list(traced(torch.relu)) == ["layers.0", "layers.1"]


def test_a_shared_module_is_named_where_it_is_called():
    act = nn.ReLU()
    model = nn.Sequential(nn.Sequential(act), nn.Sequential(act))
    assert list(gw.trace(model, randn(2)).clusters) == ["0", "0.0", "1", "1.0"]


def test_a_module_that_no_layer_owns_is_named_after_each_caller():
    gate = nn.Sequential(nn.Tanh())
    model = nn.Sequential(*(Custom(lambda _, x: gate(x)) for _ in range(2)))
    paths = list(gw.trace(model, randn(2)).clusters)
    assert paths == ["0", "0.gate", "0.gate.0", "1", "1.gate", "1.gate.0"]


def test_buffers_and_attributes_are_named_constants():
    child = Custom(lambda self, x: x * self.scale + self.shift, shift=torch.ones(2))
    child.register_buffer("scale", torch.full((2,), 3.0))
    graph = gw.trace(nn.Sequential(child), randn(2))
    constants = [(node.name, node.cluster.path) for node in graph if node.kind == "constant"]
    assert constants == [("0.scale", "0"), ("0.shift", "0")]


def test_models_that_were_not_given_are_found():
    encoder, decoder, x = mlp(), nn.Sequential(nn.Linear(2, 1)), randn(1, 4)
    assert gw.trace(lambda x: encoder(x), x)["0.weight"].cluster.path == "0"
    graph = gw.trace(lambda x: decoder(encoder(x)), x)
    assert graph["decoder.0.weight"].cluster.parent.path == "decoder"
    assert graph["encoder.2.bias"].kind == "parameter"


def test_a_model_that_is_used_but_not_called_lends_its_names():
    class Stack(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = nn.Parameter(torch.ones(4))
            self.layers = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])

        def encode(self, x):
            for layer in self.layers:
                x = layer(x)
            return x * self.scale

    model = Stack()
    graph = gw.trace(lambda x: model.encode(x), randn(2, 4))
    assert list(graph.clusters) == ["layers", "layers.0", "layers.1"]
    assert {node.name for node in graph if node.kind == "parameter"} == set(model.state_dict())
    assert "layers.1.weight" in gw.trace(lambda x: x @ model.layers[1].weight, randn(2, 4))


def test_a_recording_finds_its_inputs_and_outputs():
    model, criterion, targets = mlp(), nn.MSELoss(), randn(3, 2)
    with gw.record(model) as graph:
        batch = randn(3, 4)
    with gw.record(model) as graph:
        criterion(model(input=batch), targets).backward()
    assert [value.name for value in graph.inputs] == ["input", "targets"]
    assert graph.output_names == ("output", "loss")
    assert graph["mse_loss"].cluster.path == "criterion"


def test_without_results_the_sinks_are_the_outputs():
    x = randn(2)
    with gw.record() as graph:
        x.exp().sum()
        x.tanh()
    assert [value.name for value in graph.outputs] == ["sum", "tanh"]


def test_a_compiled_model_is_traced_as_the_model_it_wraps():
    plain, x = mlp(), randn(1, 4)
    nested = mlp()
    nested[0] = torch.compile(nested[0], backend="eager")
    expected = [node.name for node in gw.trace(plain, x)]
    for model in (torch.compile(plain, backend="eager"), nested):
        graph = gw.trace(model, x)
        assert [node.name for node in graph] == expected
        assert list(graph.clusters) == ["0", "1", "2"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("grad", [True, False])
def test_torchscript_keeps_its_edges(grad):
    model = nn.Sequential(nn.Tanh(), torch.jit.script(nn.Linear(2, 2)), nn.ReLU())
    with torch.set_grad_enabled(grad):
        graph = gw.trace(model, randn(1, 2))
    assert {"input", "1.weight"} <= ancestors(graph.outputs[0])


def doubled(x):
    return x * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_scripted_function_is_one_op():
    scripted = torch.jit.script(doubled)
    graph = gw.trace(lambda x: scripted(x.sin()), randn(2))
    assert graph["doubled"].inputs == graph["sin"].outputs


def test_a_layer_that_forward_creates_keeps_its_weights():
    def run(self, x):
        self.made = nn.Linear(2, 2)
        return self.made(x)

    model, x = Custom(run), randn(1, 2)
    assert_equals(gw.trace(model, x).outputs[0].data, model.made(x))


def test_a_batch_from_a_worker_is_an_input():
    model, data = mlp(), randn(2, 4)
    with gw.record(model) as graph:
        for batch in torch.utils.data.DataLoader(data, batch_size=2, num_workers=1):
            model(batch)
    assert_equals(graph["input"].output.data, data)


def test_a_lazy_module_stays_usable():
    model, x = nn.Sequential(nn.LazyLinear(3)), randn(2, 5)
    graph = gw.trace(model, x, backward=lambda y: y.sum())
    assert_equals(graph.outputs[0].data, model(x))
    assert_equals(graph["0.weight"].output.data, model[0].weight)


def test_ops_inside_vmap_have_shapes_and_edges():
    x = randn(3, 2)
    graph = gw.trace(lambda x: torch.vmap(lambda row: row.exp())(x) + 1, x)
    assert_equals(graph.outputs[0].data, x.exp() + 1)
    assert {"x", "exp"} <= ancestors(graph.outputs[0])


def test_record_checks_its_arguments():
    with pytest.raises(gw.GraphWidgetError, match="use trace"):
        gw.record(lambda x: x)
    with pytest.raises(gw.GraphWidgetError, match="max_bytes"):
        gw.record(max_bytes=-1)
