"""What `compare` blames, excuses and says, on small PyTorch runs."""

import copy
import warnings

import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
nn, F = torch.nn, torch.nn.functional
DTYPES = [torch.float32, torch.bfloat16, torch.float16]


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(8, 32)


def stack():
    layers = [m for _ in range(6) for m in (nn.Linear(32, 32), nn.GELU(), nn.LayerNorm(32))]
    return nn.Sequential(*layers, nn.Dropout(0.02), nn.Linear(32, 4)).eval()


def against(model, other, x, dtype=torch.float32, **options):
    return gw.compare(gw.trace(model, x), gw.trace(other.to(dtype), x.to(dtype)), **options)


def functions(f, g, x, dtype=torch.float32, **options):
    return gw.compare(gw.trace(f, x, **options), gw.trace(g, x.to(dtype), **options))


def row_of(result, value):
    return next(row for row in result.rows if row.b is value)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("factor", [1.2, 1.02, 1.007])
def test_an_added_op_is_judged_against_its_operand_even_if_a_norm_undoes_it(x, dtype, factor):
    model = stack()
    other = copy.deepcopy(model)
    other[13].register_forward_hook(lambda _, __, y: y * factor)
    result = against(model, other, x, dtype)
    assert result.first.op == "mul"
    assert row_of(result, result.first.output).error == pytest.approx(1 - 1 / factor, rel=0.15)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dropout_that_was_left_on_or_off(x, dtype):
    model = stack()
    result = against(model, copy.deepcopy(model).train(), x, dtype)
    assert result.first.op == "dropout"
    backwards = gw.compare(result.b, result.a)
    assert backwards.first.cluster.path == "19"
    assert "Before it, A has 'dropout' in 18" in repr(backwards)


@pytest.mark.parametrize(
    ("f", "g"),
    [
        (lambda x: (x / 2).tanh(), lambda x: (x * 0.5).tanh()),
        (lambda x: x.tanh().exp(), lambda x: (x.tanh() * 3 / 3).exp()),
        (lambda x: x.sin() + x.cos(), lambda x: x.cos().clone() + x.sin()),
        (F.silu, lambda x: x * x.sigmoid()),
        (lambda x: x.view(-1, 4).sum(1), lambda x: x.view(64, 4).sum(-1)),
        (lambda x: x.amax(1), lambda x: x.amax(-1, keepdim=False)),
        (lambda x: x * float(x.max()), lambda x: x * float(x.max())),
        (lambda x: x.masked_fill(x[:1] > 9, torch.finfo(x.dtype).min).softmax(0),) * 2,
    ],
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_another_way_to_the_same_result_is_no_fault(x, f, g, dtype):
    result = functions(f, g, x, dtype)
    assert (result.first, result.worst()) == (None, [])


def test_an_added_op_that_its_own_module_undoes_is_only_reported(x):
    result = functions(lambda x: x.softmax(-1), lambda x: (x - x.max()).softmax(-1), x)
    assert result.first is None
    assert "2 ops added" in repr(result)


@pytest.mark.parametrize("dtype", DTYPES)
def test_swapped_operands_and_outputs(x, dtype):
    result = functions(lambda x: x.sin() - x.cos(), lambda x: x.cos() - x.sin(), x, dtype)
    assert result.first.op == "sub"
    assert "reads other operands" in repr(result)
    result = functions(lambda x: (x.sin(), x.cos()), lambda x: (x.cos(), x.sin()), x, dtype)
    assert "returned in place of 'sin'" in repr(result)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("scale", [1, 30])
def test_a_changed_argument_is_reported_however_little_it_does(x, dtype, scale):
    def norm(eps):
        return lambda x: F.layer_norm(x, (32,), eps=eps)

    result = functions(norm(1e-5), norm(0.1), x * scale, dtype)
    assert result.first.op == "layer_norm"
    assert result.rows[-1].status == "differs"
    assert "eps changed from 1e-05 to 0.1" in str(result.rows[-1])
    lenient = gw.compare(result.a, result.b, rtol=0.5)
    assert lenient.first is None
    assert "eps changed from 1e-05 to 0.1" in repr(lenient)


def test_a_slight_change_gives_way_to_a_fault_and_is_still_listed(x):
    result = functions(
        lambda x: F.layer_norm(x, (32,), eps=1e-5).exp(),
        lambda x: F.layer_norm(x, (32,), eps=1e-4).exp() * 2,
        x,
    )
    assert result.first.op == "mul"
    assert "eps changed" in repr(result)


def test_the_given_tolerance_rules_added_ops_too(x):
    result = functions(torch.tanh, lambda x: x.tanh() * 1.05, x)
    assert gw.compare(result.a, result.b, rtol=0.1).first is None
    assert gw.compare(result.a, result.b, atol=0.1).first is None
    assert "rtol=0.01" in repr(strict := gw.compare(result.a, result.b, rtol=0.01))
    assert strict.first.op == "mul"


@pytest.mark.parametrize(
    "loss", [lambda y: y.square().mean(), lambda y: y.relu().mean()], ids=["constant", "readme"]
)
@pytest.mark.parametrize("seed", range(4))
def test_a_clean_copy_of_a_transformer_layer_has_one_verdict(loss, seed):
    torch.manual_seed(seed)
    model, x = nn.TransformerEncoderLayer(64, 4, batch_first=True), torch.randn(1, 10, 64)
    a = gw.trace(model, x, backward=loss)
    result = gw.compare(a, gw.trace(model.bfloat16(), x.bfloat16(), backward=loss))
    assert (result.first, result.worst()) == (None, [])
    assert "no fault" in repr(result)
    assert "an op may add 0.01" in repr(result)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_gradient_that_is_scaled(x, dtype):
    def f(factor):
        def run(x):
            y = x.tanh()
            y.register_hook(lambda grad: grad * factor)
            return y.exp().sum()

        return run

    result = functions(f(1), f(1.3), x, dtype, backward=True)
    assert result.first.op in ("tanh", "exp")
    assert "The values agree" in repr(result)


def test_replaced_ops_are_measured_at_module_results_and_outputs(x):
    model = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        quantized = torch.ao.quantization.quantize_dynamic(model, {nn.Linear})
        result = against(model, quantized, x)
    for value, layers in ((result.b.clusters["0"].outputs[0], 1), (result.b.outputs[0], 3)):
        exact, rough = model[:layers](x).detach(), quantized[:layers](x)
        by_peak = (exact - rough).abs().max() / torch.maximum(exact.abs(), rough.abs()).max()
        by_norm = (exact - rough).norm() / max(exact.norm(), rough.norm())
        assert row_of(result, value).error == pytest.approx(float(max(by_peak, by_norm)), rel=1e-3)
    assert result.first.cluster.path == "0"
    assert gw.compare(result.a, result.b, rtol=0.1).first is None


@pytest.mark.parametrize("change", [lambda y: y * 100, lambda y: y.flip(0), lambda y: y / 0])
def test_statistics_or_previews_that_differ_are_a_difference(x, change):
    a, b = (gw.trace(torch.tanh, given, max_bytes=0) for given in (x, change(x)))
    result = gw.compare(a, b)
    assert result.first.kind == "input"
    exact = gw.compare(gw.trace(torch.tanh, x), gw.trace(torch.tanh, change(x)))
    assert 0 < result.rows[0].error <= exact.rows[0].error * 1.001


def test_the_headline_says_what_was_not_compared(x):
    model = stack()
    result = gw.compare(gw.trace(model, x), gw.trace(model, x, max_bytes=4 * x.nbytes))
    count = sum(row.status == "not compared" for row in result.rows)
    headline = repr(result).splitlines()[0]
    assert f"no fault in what was compared. Not compared: {count} values not kept." in headline


@pytest.mark.parametrize("max_bytes", [0, 1 << 20])
def test_elements_that_were_never_written_are_not_compared(x, max_bytes):
    def f(x, factor=2):
        out = torch.empty_like(x)
        out[:4].copy_(factor * x[:4])
        return out.t()

    def traced(**kwargs):
        return gw.trace(f, x, kwargs=kwargs, max_bytes=max_bytes)

    torch.use_deterministic_algorithms(True)  # This fills new memory with NaN.
    try:
        a = traced()
    finally:
        torch.use_deterministic_algorithms(False)
    assert a["empty_like"].output.stats.nan == x.numel()
    assert gw.compare(a, traced()).first is None
    assert gw.compare(a, traced(factor=3)).first.op == "mul"


def test_random_ops_are_said_to_have_run_from_one_seed(x):
    a, b = gw.trace(F.dropout, x), gw.trace(F.dropout, x)
    assert "Random ops ran from one seed" in repr(gw.compare(a, b))
    torch.rand(1)
    result = gw.compare(a, gw.trace(F.dropout, x))
    assert result.first.op == "dropout"
    assert "It draws random numbers" in repr(result)
    assert "seed" not in repr(functions(torch.tanh, torch.tanh, x))


def test_a_choice_that_rounding_tips_is_named_and_is_no_fault():
    def f(scores):
        return torch.arange(3.0)[scores.argmax(-1)] * 2

    result = functions(f, f, torch.tensor([[1.0, 1.001, 0.0]]), torch.bfloat16)
    assert result.first is None
    assert [row.status for row in result.rows if row.b.name in ("argmax", "mul")] == [
        "not compared"
    ] * 2
    assert "Rounding alone took the runs apart at 'argmax'" in repr(result)
    assert "but rounding changes an output" in repr(result).splitlines()[0]


def test_rounding_that_an_op_magnifies_is_named_and_never_a_match(x):
    result = functions(lambda x: x - 1000, lambda x: x - 1000, x + 1000, torch.bfloat16)
    assert (result.first, result.rows[-1].status) == (None, "not compared")
    assert "Rounding alone took the runs apart at 'sub'" in repr(result)


def test_a_run_that_raised_differs_from_one_that_did_not(x):
    def f(width):
        return gw.trace(lambda x: x.tanh().view(width, -1), x, errors="keep")

    for result in (gw.compare(f(4), f(5)), gw.compare(f(5), f(4))):
        assert result.first.op == "view"
        assert "raised" in repr(result)


def test_a_wrong_axis_in_an_export_is_placed_between_two_modules(x, tmp_path):
    onnx = need("onnx")
    need("onnxruntime")

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.scores, self.head = nn.Linear(32, 8), nn.Linear(8, 2)

        def forward(self, x):
            return self.head(self.scores(x).softmax(-1))

    model, path = Net().eval(), tmp_path / "net.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (x,), path, input_names=["x"], dynamo=False)
    proto = onnx.load(path)
    next(node for node in proto.graph.node if node.op_type == "Softmax").attribute[0].i = 0
    traced, exported = gw.trace(model, x), gw.from_onnx(proto, {"x": x.numpy()})
    for result in (gw.compare(traced, exported), gw.compare(exported, traced)):
        start, end = repr(result).splitlines()[0].split("part between ")[1].split(" and ")
        assert "scores" in start
        assert "head" in end


def test_a_loss_that_cancels_does_not_excuse_a_wrong_gradient(x):
    def f(factor):
        def run(x):
            y = x.sin()
            y.register_hook(lambda grad: grad * factor)
            return (y - y.detach().mean(dtype=torch.float32)).sum()

        return run

    result = functions(f(1), f(1.3), x, torch.bfloat16, backward=True)
    assert row_of(result, result.b.outputs[0]).status == "not compared"
    assert "The values agree, but the gradient" in repr(result)
