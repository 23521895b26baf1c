"""Both of PyTorch's exporters, against what the modules themselves returned."""

import numpy as np
import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
need("onnxruntime")
nn = torch.nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.act = nn.Linear(4, 4), nn.ReLU()

    def forward(self, x):
        return self.act(self.q(self.act(x))) + x, x * 2


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln, self.ln_1, self.attn = nn.LayerNorm(4), nn.LayerNorm(4), Attention()
        self.mlp = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Tanh(), nn.Linear(4, 4)))

    def forward(self, x):
        hidden, cache = self.attn(self.ln(x))
        return self.mlp(self.ln_1(hidden + cache))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.h = nn.ModuleList([Layer(), Layer()])
        self.cell = nn.Sequential(nn.Linear(4, 4), nn.Sigmoid())
        self.heads = nn.ModuleDict({"a": nn.Linear(4, 2)})
        self.residual = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])

    def forward(self, x):
        for layer in self.h:
            x = layer(x)
        for layer in self.residual:
            x = x * layer(x)
        return self.heads["a"](self.cell(self.cell(x)))


@pytest.fixture(scope="module", params=["torchscript", "dynamo"])
def exported(request, tmp_path_factory):
    if request.param == "dynamo":
        need("onnxscript")
    torch.manual_seed(0)
    model, x = Net().eval(), torch.randn(2, 3, 4)
    path = tmp_path_factory.mktemp("export") / "net.onnx"
    torch.onnx.export(model, (x,), path, dynamo=request.param == "dynamo", verbose=False)
    return model, x, gw.load(path, inputs=x)


def test_each_call_of_a_module_is_a_cluster_that_returns_what_it_did(exported):
    model, x, graph = exported
    returned = {}

    def note(path, result):
        calls = sum(known.partition("#")[0] == path for known in returned)
        first = result[0] if isinstance(result, tuple) else result
        returned[f"{path}#{calls + 1}" if calls else path] = first.detach().numpy()

    hooks = [
        module.register_forward_hook(lambda _, __, result, path=path: note(path, result))
        for path, module in model.named_modules()
        if path
    ]
    model(x)
    for hook in hooks:
        hook.remove()
    assert graph.clusters.keys() == returned.keys() | {"h", "heads"}
    for path, expected in returned.items():
        actual = graph.clusters[path].outputs[0].data
        np.testing.assert_allclose(actual, expected, atol=1e-5, err_msg=path)


def test_weights_have_readable_names_and_no_identities(exported):
    model, _, graph = exported
    assert not graph.find(op="Identity")
    np.testing.assert_array_equal(graph["h.0.attn.q.bias"].output.data, model.h[0].attn.q.bias.data)
    transposed = graph["h.0.attn.q.MatMul_weight"]
    assert transposed.cluster.path == "h.0.attn.q"
    np.testing.assert_array_equal(transposed.output.data, model.h[0].attn.q.weight.data.T)
