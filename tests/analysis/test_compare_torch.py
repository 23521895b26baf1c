import copy
import warnings

import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU()
        nn.init.uniform_(self.norm.running_mean)
        nn.init.uniform_(self.norm.weight, 1, 2)

    def forward(self, x):
        return x + self.act(self.norm(self.conv(x)))


class Net(nn.Module):
    def __init__(self, between=lambda h: h):
        super().__init__()
        torch.manual_seed(0)
        self.blocks = nn.Sequential(Block(), Block())
        self.hidden, self.head = nn.Linear(4, 6), nn.Linear(6, 2)
        self.between = between
        self.eval()

    def forward(self, x):
        return self.head(self.between(self.hidden(self.blocks(x)) * 2) * 2)


class WrongBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad * 3


@pytest.fixture
def x():
    return torch.randn(2, 3, 4, 4, generator=torch.Generator().manual_seed(1))


def run(model, x):
    return gw.trace(model, x, backward=lambda y: y.square().sum())


def statuses(result):
    return {row.status for row in result.rows}


def test_an_added_op_is_reported_and_shifts_nothing(x):
    result = gw.compare(run(Net(), x), run(Net(lambda h: h * 1), x))
    (added,) = (row for row in result.rows if row.status != "match")
    assert added.status == "added"
    assert 1 in added.b.producer.attrs.values()
    assert result.first is None
    assert gw.compare(result.a, run(Net(torch.tanh), x)).first.op == "tanh"


def test_a_layer_inserted_into_a_sequential_renames_the_rest_but_shifts_nothing(x):
    first, second, third = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
    a = gw.trace(nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third), x)
    b = gw.trace(nn.Sequential(first, nn.ReLU(), nn.ReLU6(), second, nn.ReLU(), third), x)
    result = gw.compare(a, b)
    assert [row.b.name for row in result.rows if row.status != "match"] == [
        b.clusters["2"].nodes[0].name
    ]
    assert result.first is None


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_renumbered_layers_are_known_by_their_weights(x, dtype):
    def traced(*layers, dtype=torch.float32):
        return gw.trace(copy.deepcopy(nn.Sequential(*layers)).to(dtype), x.to(dtype))

    torch.manual_seed(0)
    one, two, three, new = (nn.Sequential(nn.Linear(4, 4), nn.Tanh()) for _ in range(4))
    original = traced(one, two, three)
    shifted = gw.compare(original, traced(one, nn.Identity(), two, three, dtype=dtype))
    assert statuses(shifted) == {"match"}

    longer = gw.compare(original, traced(one, new, two, three, dtype=dtype))
    added = [row.b for row in longer.rows if row.status == "added"]
    assert {value.producer for value in added} == set(longer.b.find(cluster="1"))
    assert longer.first.cluster.path == "1.0"
    assert gw.compare(original, traced(one, three, two, dtype=dtype)).first.name == "1.0.weight"


def test_an_overflow_that_is_absorbed_is_no_fault_and_hides_none():
    def traced(dtype, factor):
        return gw.trace(lambda x: (x**3).tanh() * factor, torch.tensor([50.0, 1.0], dtype=dtype))

    original = traced(torch.float32, 1)
    harmless = gw.compare(original, traced(torch.float16, 1))
    assert harmless.first is None
    assert "'pow' overflows in one run" in repr(harmless)
    assert gw.compare(original, traced(torch.float16, 3)).first.op == "mul"


def test_autocast_is_no_difference(x):
    with torch.autocast("cpu"):
        b = gw.trace(Net(lambda h: h.float()), x)
    assert gw.compare(gw.trace(Net(), x), b).first is None


def test_a_wrong_backward_is_where_equal_values_part(x):
    result = gw.compare(run(Net(torch.clone), x), run(Net(WrongBackward.apply), x))
    assert "differs" not in statuses(result)
    assert result.first.op != "linear"
    assert result.b["mul"] in (result.first, *(v.producer for v in result.first.inputs))


def test_a_gradient_that_is_only_rounding_does_not_differ():
    torch.manual_seed(0)
    # Normalizing removes the bias, whose true gradient is therefore zero.
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))
    x = torch.randn(32, 8)
    result = gw.compare(run(model, x), run(copy.deepcopy(model).double(), x.double()))
    assert (result.first, result.worst()) == (None, [])


def test_a_run_over_its_budget_is_not_compared(x):
    result = gw.compare(gw.trace(Net(), x), gw.trace(Net(), x, max_bytes=0))
    assert {row.status for row in result.rows if row.b.producer.kind == "op"} == {"not compared"}


def test_gpt2_in_bfloat16():
    transformers = need("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    ids = torch.tensor([[464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290]])
    original = gw.trace(model, ids)
    narrow = copy.deepcopy(model).bfloat16()
    untouched = gw.compare(original, gw.trace(narrow, ids))
    assert untouched.first is None
    assert statuses(untouched) == {"match"}

    narrow.transformer.h[3].mlp.c_fc.weight.data *= 3
    first = gw.compare(original, gw.trace(narrow, ids)).first
    assert first.cluster.path == "transformer.h.3.mlp.c_fc"


@pytest.mark.parametrize("dynamo", [False, True])
def test_an_onnx_export_is_compared_at_module_boundaries(x, tmp_path, dynamo):
    need("onnxruntime")
    need("onnxscript")
    model = Net()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (x,), tmp_path / "net.onnx", input_names=["x"], dynamo=dynamo)
    exported = gw.load(tmp_path / "net.onnx", inputs={"x": x.numpy()})
    traced = gw.trace(model, x)
    for result in (gw.compare(exported, traced), gw.compare(traced, exported)):
        assert (result.first, statuses(result)) == (None, {"match"})
    compared = {row.b.producer.cluster.path for row in result.rows if row.b.producer.cluster}
    assert {"blocks.0.act", "blocks.1", "hidden", "head"} <= compared

    model.hidden.weight.data *= 1.1
    assert gw.compare(gw.trace(model, x), exported).first.cluster.path == "hidden"
