"""FLOPs against PyTorch's counter, also for the same work in other frameworks and in files."""

import io

import numpy as np
import pytest

import graphwidget as gw
from tests.analysis.costs.references import counted_flops
from tests.capture.pytorch.helpers import nn, randn, torch
from tests.libraries import need

pytestmark = pytest.mark.filterwarnings("ignore")

F, r = nn.functional, randn
packed = nn.utils.rnn.pack_padded_sequence


def called(code):
    return lambda: eval(code, globals())


@pytest.mark.parametrize(
    "code",
    [
        "r(2, 1, 3, 4) @ r(5, 4, 6)",
        "torch.addmm(r(5), r(3, 4), r(4, 5))",
        "torch.baddbmm(r(2, 3, 5), r(2, 3, 1), r(2, 1, 5))",
        "F.linear(r(2, 3, 4), r(5, 4), r(5))",
        "torch.tensordot(r(2, 3, 4), r(3, 4, 5))",
        "torch.einsum('bhqd,bhkd->bhqk', r(2, 3, 4, 5), r(2, 3, 6, 5))",
        "torch.einsum('abi,ij->bj', r(2, 3, 4), r(4, 5)) + torch.outer(r(3), r(5))",
        "torch.einsum('ij,jk,kl->il', r(20, 3), r(3, 9), r(9, 2))",
        "nn.Conv1d(4, 6, 3, stride=2)(r(4, 9))",
        "nn.Conv2d(4, 6, (3, 2), groups=2, dilation=2)(r(2, 4, 9, 8))",
        "nn.ConvTranspose2d(4, 6, 3, stride=2, groups=2)(r(2, 4, 5, 3))",
        "F.conv3d(r(1, 2, 4, 4, 4), r(3, 2, 2, 2, 2))",
        "F.scaled_dot_product_attention(r(2, 4, 3, 8), r(2, 4, 5, 8), r(2, 4, 5, 6))",
        "nn.MultiheadAttention(8, 2, kdim=3, vdim=5, add_bias_kv=True, add_zero_attn=True)"
        "(r(4, 2, 8), r(6, 2, 3), r(6, 2, 5))",
        "nn.TransformerDecoderLayer(8, 2, 12, batch_first=True)(r(2, 3, 8), r(2, 5, 8))",
        "nn.LSTM(3, 5, 2, bidirectional=True, proj_size=4)(r(6, 2, 3))",
        "nn.GRU(3, 5, batch_first=True)(r(2, 6, 3))",
        "nn.RNN(3, 5)(r(6, 3))",
        "nn.LSTM(3, 5)(packed(r(6, 2, 3), [6, 2]))",
        "nn.LSTMCell(3, 5)(r(2, 3)), nn.GRUCell(3, 5)(r(3))",
    ],
)
def test_pytorch(code):
    with gw.record() as graph:
        called(code)()
    assert graph.cost.flops == counted_flops(called(code)) > 0


@pytest.mark.parametrize("layer", ["TransformerEncoderLayer", "MultiheadAttention"])
def test_a_fused_layer_counts_as_its_parts(layer):
    model = getattr(nn, layer)(8, 2, batch_first=True).eval()
    inputs = (r(2, 5, 8),) * (3 if layer == "MultiheadAttention" else 1)
    with torch.no_grad(), gw.record(model) as graph:
        model(*inputs)
    assert graph.cost.flops == counted_flops(lambda: model.train()(*inputs))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.up = nn.Conv2d(3, 4, 3), nn.ConvTranspose2d(4, 2, 2, stride=2)
        self.rnn, self.head = nn.LSTM(8, 5, batch_first=True), nn.Linear(5, 7)

    def forward(self, x):
        return self.head(self.rnn(self.up(self.conv(x).relu()).flatten(1, 2))[0])


def test_modules_and_the_meta_device():
    model, x = Net(), r(2, 3, 6, 6)
    graph = gw.trace(model, x)
    assert graph.cost.flops == counted_flops(lambda: model(x))
    assert graph.clusters["conv"].cost.flops == counted_flops(lambda: model.conv(x))
    assert graph["relu"].cost.flops == 0
    assert sum(node.cost.flops for node in graph) == graph.cost.flops
    meta = gw.trace(model.to("meta"), x.to("meta")).cost
    assert (meta.flops, meta.parameters) == (graph.cost.flops, graph.cost.parameters)


def test_onnx():
    model, x, file = Net(), r(2, 3, 6, 6), io.BytesIO()
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False}
    torch.onnx.export(model, (x,), file, **options)
    assert gw.from_onnx(file.getvalue(), [x.numpy()]).cost.flops == counted_flops(lambda: model(x))
    unsized = gw.from_onnx(file.getvalue())
    assert unsized.cost.flops is None
    assert "inputs=" in str(unsized.summary())


def test_an_exported_program():
    model = nn.Sequential(nn.Conv1d(3, 4, 2), nn.TransformerEncoderLayer(8, 2, 12)).eval()
    x = r(2, 3, 9)
    program = torch.export.export(model, (x,))
    for form in (program, program.run_decompositions()):
        view = gw.GraphView(form)
        assert view.graph.cost.flops == counted_flops(lambda: model(x))
        assert not view.graph.cost.not_counted
        view.close()


def test_numpy():
    graph = gw.trace(lambda x: np.einsum("ij,kj", x, x) @ np.dot(x, x.T), np.ones((3, 4)))
    assert graph.cost.flops == counted_flops(called("r(3, 4) @ r(4, 3) @ (r(3, 4) @ r(4, 3))"))


def test_jax_counts_loops_and_the_branch_that_ran():
    jax = need("jax")
    lax, w = jax.lax, jax.numpy.ones((4, 4))

    def run(x, image):
        x = lax.scan(lambda x, _: (x @ w, None), x, length=5)[0]
        x = lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] @ w), (0, x))[1]
        x = lax.cond(x.sum() > 0, lambda: x @ w, lambda: x @ w @ w)
        return x, lax.conv_transpose(image, jax.numpy.ones((2, 2, 4, 6)), (2, 2), "VALID")

    graph = gw.trace(run, (w[:3], jax.numpy.ones((1, 5, 5, 4))))
    step = counted_flops(called("r(3, 4) @ r(4, 4)"))
    up = counted_flops(called("nn.ConvTranspose2d(4, 6, 2, 2)(r(1, 4, 5, 5))"))
    assert graph.cost.flops == (5 + 3 + 1) * step + up


@pytest.mark.parametrize("path", ["mindspore/mlp.mindir", "one/mlp.circle", "onnx/torch_mlp.onnx"])
def test_perceptrons_in_files(sample_files, path):
    graph = gw.load(sample_files / path)
    weights = [n.output.shape for n in graph if n.kind == "parameter" and len(n.output.shape) == 2]
    rows = graph.inputs[0].shape[0]
    expected = 2 * rows * sum(a * b for a, b in weights) if isinstance(rows, int) else None
    assert weights
    assert graph.cost.flops == expected


def test_an_unknown_op_is_reported():
    graph = gw.trace(lambda x: torch.linalg.inv(x @ x), r(3, 3))
    assert graph.nodes[-1].cost.flops is None
    assert graph.cost.flops == 54
    assert "not counted: 1 × inv" in repr(graph.cost)
    assert ">= 54" in str(graph.summary())
    assert "not counted: 1 × inv" in str(graph.summary())
    drawing = gw.from_dot("digraph { a -> b }").cost
    assert (drawing.flops, drawing.parameters, drawing.saved_bytes) == (None, None, None)
