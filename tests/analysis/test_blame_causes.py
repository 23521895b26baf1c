"""NaNs and Infs whose cause, or whose end, is no plain op of the forward pass."""

import copy
import functools
import math

import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.libraries import need

torch = need("torch")
nn, F = torch.nn, torch.nn.functional
INF, NAN = math.inf, math.nan


def mlp(activation=nn.ReLU):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 6), activation(), nn.Linear(6, 3))


def asserted(y):
    assert not y.isnan().any(), "diverged"
    return y


def checked_in_python(y):
    if math.isnan(y.sum().item()):
        raise ValueError("diverged")


@pytest.mark.parametrize(
    "end",
    [
        lambda y: y.argmax(-1),
        lambda y: y.argmax().item() * torch.ones(1),
        lambda y: y.topk(2).indices,
        lambda y: y.argsort(),
        lambda y: torch.eye(4)[y.max(-1).indices],
        lambda y: (y.argmax(-1) == 1).float().mean(),
        lambda y: y > 0,
        lambda y: y.long(),
        lambda y: torch.distributions.Categorical(logits=y).sample(),
        lambda y: torch.distributions.Normal(y, 1.0).sample(),
        lambda y: torch.multinomial(y.softmax(-1), 1),
        lambda y: torch.testing.assert_close(y, torch.zeros(1, 4)),
        lambda y: torch._assert_async(y.isfinite().all()),
        asserted,
        checked_in_python,
    ],
)
def test_a_nan_that_ends_in_a_choice_or_a_check(end):
    g = gw.trace(lambda x: end(x.log() * 2), torch.tensor([[1.0, -1, 2, 3]]), errors="keep")
    assert g.find_nonfinite().node.op == "log"


@pytest.mark.parametrize(
    "end",
    [
        lambda y: y.isnan(),
        lambda y: torch.where(y != y, 0, y).argmax(),
        lambda y: torch.zeros_like(y, dtype=torch.long),
        lambda y: y.nan_to_num() @ torch.ones(5),
    ],
)
def test_a_nan_that_the_code_expects(end):
    g = gw.trace(lambda x: end(x.log()), torch.tensor([1.0, -1]), errors="keep")
    assert g.find_nonfinite() is None


def test_an_infinity_sways_a_choice_only_if_it_wins():
    x = torch.tensor([0.0, 0.5, 100.0])
    assert gw.trace(lambda x: x.exp().argmax(), x).find_nonfinite().node.op == "exp"
    assert gw.trace(lambda x: x.log().argmax(), x).find_nonfinite() is None


@pytest.mark.parametrize("flaw", [INF, -INF])
@pytest.mark.parametrize("model", [mlp(), mlp()[:1], mlp(nn.Tanh), nn.Softplus(-1), torch.neg])
@pytest.mark.parametrize("backward", [False, torch.sum])
def test_an_infinity_in_dense_data_is_the_inputs(model, flaw, backward):
    x = torch.randn(2, 4)
    x[1, 2] = flaw
    g = gw.trace(model, x, backward=backward)
    finding = g.find_nonfinite()
    if isinstance(model, nn.Softplus) and g.outputs[0].stats.inf == 0:
        assert finding is None
    else:
        assert finding.node.kind == "input"
        assert "at [1, 2]" in finding.message


def assigned(h, number):
    h[0, 3] = number


@pytest.mark.parametrize("number", [INF, -INF, NAN])
@pytest.mark.parametrize(
    ("write", "op"),
    [
        (assigned, "setitem"),
        (lambda h, number: h[0].fill_(number), "fill_"),
        (lambda h, number: h.masked_fill_(h == h.max(), number), "masked_fill_"),
        (lambda h, number: h.index_fill_(1, torch.tensor([2]), number), "index_fill_"),
    ],
)
def test_a_written_infinity_that_is_no_mask(write, op, number):
    model = mlp()

    def run(x):
        h = model[0](x)
        write(h, number)
        return model[2](h).sum()

    finding = gw.trace(run, torch.ones(2, 4)).find_nonfinite()
    assert finding.node.op == op
    assert " wrote " in finding.message


def test_a_reader_that_ignores_it_does_not_excuse_what_a_layer_spreads():
    model = mlp()

    def run(x):
        h = model[0](x)
        h[0, 3] = -INF
        return model[2](h), h.max()

    assert gw.trace(run, torch.ones(2, 4)).find_nonfinite().node.op == "setitem"
    pooled = nn.Sequential(nn.MaxPool1d(2), nn.Conv1d(1, 1, 1))
    x = torch.tensor([[-INF, -INF, 1.0, 2.0]])
    assert gw.trace(pooled, x).find_nonfinite().node.kind == "input"


def test_an_overwritten_nan_is_not_blamed():
    def run(x):
        y = x.log()
        y[0] = x[1].acos()
        return y

    assert gw.trace(run, torch.tensor([-1.0, 2.0])).find_nonfinite().node.op == "acos"


@pytest.fixture
def poisoned_empty():
    """PyTorch's deterministic mode fills new memory with NaN."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.usefixtures("poisoned_empty")
@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (lambda out, x: out, None),
        (lambda out, x: out.T.reshape(-1)[1:], None),
        (lambda out, x: (out[1].copy_(x.acos()), out)[1], "acos"),
        (lambda out, x: out.sum(), "sum"),
    ],
)
def test_elements_that_were_never_written(rest, expected):
    def run(x):
        out = torch.empty(3, 2)
        out[0] = x
        return rest(out, x)

    g = gw.trace(run, torch.tensor([1.0, 2.0]))
    assert g.outputs[0].stats.nan
    finding = g.find_nonfinite()
    assert (finding and finding.node.op) == expected
    assert expected != "sum" or "never written" in finding.message


def normalize(grad):
    return grad / (grad - grad)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, by):
        ctx.by = by
        return x * 2 + 1

    @staticmethod
    def backward(ctx, grad):
        return grad.mul_(ctx.by), None


def under_trace(run, x):
    return gw.trace(run, x, backward=True)


def under_record(run, x):
    with gw.record() as g:
        run(x).backward()
    return g


recorders = pytest.mark.parametrize("recorded", [under_trace, under_record])


@recorders
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("hook", [normalize, functools.partial(normalize)])
def test_a_tensor_hook_is_named(recorded, shared, hook):
    model = mlp()

    def run(x):
        h = model[0](x)
        h.register_hook(hook)
        return model[2](h.exp() + h.sin() if shared else h).square().sum()

    finding = recorded(run, torch.ones(2, 4)).find_nonfinite()
    assert finding.phase == "backward"
    assert finding.message.startswith("The hook 'normalize' put NaN or Inf into the gradient")
    assert finding.message.endswith("def normalize(grad):")


@recorders
@pytest.mark.parametrize("width", [4, 600])
def test_a_hook_on_a_weight_is_named(recorded, width):
    model = nn.Linear(width, width)
    model.weight.register_hook(normalize)
    finding = recorded(lambda x: model(x).sum(), torch.ones(1, width)).find_nonfinite()
    assert finding.node.name.endswith("weight")
    assert "'normalize'" in finding.message


@recorders
@pytest.mark.parametrize(
    "register",
    ["register_full_backward_hook", "register_full_backward_pre_hook", "register_backward_hook"],
)
def test_a_modules_backward_hook_is_named(recorded, register):
    def spoil(module, grads, *_):
        return (normalize(grads[0]),)

    model = mlp()
    getattr(model[1], register)(spoil)
    model[2].register_full_backward_hook(lambda *_: None)
    finding = recorded(lambda x: model(x).sum(), torch.ones(2, 4)).find_nonfinite()
    assert finding.message.startswith("The backward hook 'spoil' on ")


@recorders
def test_a_hook_on_an_autograd_node_is_suspected(recorded):
    model = mlp()

    def run(x):
        h = model[0](x).relu()
        h.grad_fn.register_hook(lambda sent, _: (sent[0] * NAN,))
        return model[2](h).sum()

    assert "look for a hook" in recorded(run, torch.ones(2, 4)).find_nonfinite().message


@recorders
def test_a_custom_backward_is_named(recorded, tmp_path):
    model = mlp()
    g = recorded(lambda x: model[2](Scale.apply(model[0](x), INF)).sum(), torch.ones(2, 4))
    message = g.find_nonfinite().message
    assert message.startswith("The backward of the autograd.Function Scale returned NaN or Inf")
    assert message.endswith("def backward(ctx, grad):")
    g.save(tmp_path / "g.gw")
    for twin in (gw.load(tmp_path / "g.gw"), copy.deepcopy(g), g.fuse(lambda node: True)):
        assert "autograd.Function Scale returned" in twin.find_nonfinite().message


@recorders
def test_hooks_and_functions_that_only_pass_it_on_are_innocent(recorded):
    model = mlp()
    model[1].register_full_backward_hook(lambda *_: None)

    def run(x):
        h = Scale.apply(model(x), 2.0)
        h.register_hook(lambda grad: grad * 2)
        return (h - h.detach()).sqrt().sum()

    finding = recorded(run, torch.ones(2, 4)).find_nonfinite()
    assert finding.message.startswith("sqrt made the gradient")
    assert "hook" not in finding.message


def test_a_hook_is_not_blamed_for_what_the_gradient_held_before():
    weight = nn.Parameter(torch.ones(2))
    weight.grad = torch.full((2,), NAN)
    weight.register_post_accumulate_grad_hook(lambda _: None)
    with gw.record() as g:
        (weight * 2).sum().backward()
    assert not facts.CAUSES.of(g) or ()


def test_a_probe_that_fails_neither_ends_the_backward_pass_nor_accuses_a_hook(monkeypatch):
    monkeypatch.setattr(
        "graphwidget.capture.frameworks.torch.autograd.nonfinite._bounds", lambda _: 1 / 0
    )
    x = torch.zeros(2, requires_grad=True)
    x.register_hook(lambda grad: grad)
    with gw.record() as g:
        (x.sqrt() + x).sum().backward()
    assert x.grad.isinf().all()
    assert g.find_nonfinite().message.startswith("sqrt made the gradient")


def test_a_gradient_that_ruins_the_next_step_is_blamed_not_the_weight():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with gw.record() as g:
        for _ in range(2):
            optimizer.zero_grad()
            y = model(torch.ones(2, 4))
            (y - y.detach()).sqrt().sum().backward()
            optimizer.step()
    finding = g.find_nonfinite()
    assert (finding.node.name, finding.phase) == ("sqrt", "backward")


def test_a_bad_weight_is_said_to_come_from_elsewhere():
    model = mlp().half()
    model[0].weight.data[1, 2] = INF
    message = gw.trace(model, torch.ones(2, 4).half()).find_nonfinite().message
    assert "No op of this graph made that" in message
    assert "Adam" in message


def test_the_mask_of_a_fully_masked_row_is_listed_first():
    attention, x = nn.MultiheadAttention(4, 2), torch.randn(3, 2, 4)
    padding = torch.tensor([[False, False, True], [True, True, True]])
    g = gw.trace(lambda q, k, v: attention(q, k, v, padding)[0], (x, x + 1, x + 2))
    finding = g.find_nonfinite()
    assert finding.node.op == "multi_head_attention_forward"
    assert "is masked throughout" in finding.message
    assert "Inputs: masked_fill_ in [0, 0] with 4 Inf;" in finding.message


def test_results_have_unique_names():
    model = mlp()
    with gw.record() as g:
        for _ in range(3):
            model(torch.ones(1, 4)).sum().backward()
    assert len(set(g.output_names)) == len(g.output_names) == 6
