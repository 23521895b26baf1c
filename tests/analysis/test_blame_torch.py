import math

import pytest

import graphwidget as gw
from tests.libraries import need

torch = need("torch")
F = torch.nn.functional


def blamed(fn, *data):
    inputs = tuple(torch.tensor(values, requires_grad=True) for values in data)
    finding = gw.trace(fn, inputs, backward=lambda y: y.sum()).find_nonfinite()
    return finding and (finding.node.op, finding.phase)


def assigned_mask(x):
    y = x.clone()
    y[0] = -math.inf
    return y


class BadBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.tanh() + 1

    @staticmethod
    def backward(ctx, grad):
        return grad / 0


def filled_in(x):
    y = torch.empty(2, 2).fill_(0)
    y[0] = x.log()
    y[1] = x
    return y


@pytest.mark.parametrize(
    ("fn", "x", "expected"),
    [
        (lambda x: x.log().tanh() * 2, [-1.0, 1.0], ("log", "forward")),
        (lambda x: x.exp() / x.exp().sum(), [100.0, 1.0], ("exp", "forward")),
        (lambda x: x * 2, [math.nan], ("input", "forward")),
        (lambda x: (x * 1e5).half().softmax(0), [1.0, 2.0], ("half", "forward")),
        (filled_in, [-1.0, 1.0], ("log", "forward")),
        (lambda x: (x * 2).sqrt() + 1, [0.0, 1.0], ("sqrt", "backward")),
        (lambda x: torch.where(x > 0, x.sqrt(), x), [-1.0, 1.0], ("sqrt", "backward")),
        (lambda x: torch.where(x < 50, x.exp(), x), [100.0, 1.0], ("exp", "backward")),
        (lambda x: x.sin() + x.sqrt() + x.cos(), [0.0, 1.0], ("sqrt", "backward")),
        (lambda x: (x + 1).sqrt() + x.acos() + x**2, [1.0, 0.0], ("acos", "backward")),
        (lambda x: x.acos() + x.sqrt() + x.log(), [1.0, 0.5], ("acos", "backward")),
        (lambda x: 1 / (1 + (-x).exp()), [-100.0], ("exp", "backward")),
        (lambda x: (x.log(), x + 1)[1], [-1.0], None),
        (lambda x: x.detach().sqrt() + x, [0.0], None),
        (lambda x: BadBackward.apply(x).cos() + x.sin(), [1.0], ("tanh", "backward")),
        (lambda x: x.masked_fill(x > 0, -math.inf).softmax(0), [1.0, 2.0], ("softmax", "forward")),
        (lambda x: x * 0, [-math.inf, 1.0], ("input", "forward")),
    ],
)
def test_blame(fn, x, expected):
    assert blamed(fn, x) == expected


@pytest.mark.parametrize(
    ("fn", "blamed_for_the_sum"),
    [
        (lambda x: x.masked_fill(x > 1, -math.inf), "masked_fill"),
        (lambda x: x + torch.full((2,), -math.inf), "full"),
        (lambda x: x + torch.tensor([0, -math.inf]), "tensor"),
        (lambda x: torch.where(x > 1, x, -math.inf), "where"),
        (assigned_mask, "setitem"),
        (lambda x: F.pad(x, (0, 1), value=-math.inf).log_softmax(0), "sum"),
    ],
)
def test_a_returned_mask_is_innocent_until_it_makes_the_loss_infinite(fn, blamed_for_the_sum):
    assert gw.trace(fn, torch.tensor([1.0, 2.0])).find_nonfinite() is None
    assert blamed(fn, [1.0, 2.0]) == (blamed_for_the_sum, "forward")


@pytest.mark.parametrize(
    "mask",
    [
        lambda h, hidden: h.masked_fill(hidden, -math.inf),
        lambda h, hidden: torch.where(hidden, -math.inf, h),
        lambda h, hidden: torch.where(~hidden, h, -math.inf),
        lambda h, hidden: h.where(~hidden, torch.tensor(-math.inf)),
    ],
)
def test_an_infinity_under_a_mask_is_not_blamed(mask):
    def blame(hidden):
        return gw.trace(lambda x: mask(x.log(), hidden), torch.tensor([0.0, 1.0])).find_nonfinite()

    assert blame(torch.tensor([True, False])) is None
    assert blame(torch.tensor([False, True])).node.op == "log"


def test_the_message_holds_the_users_line():
    def model(x):
        return torch.log(x - 3)

    message = gw.trace(model, torch.tensor([1.0, 4.0])).find_nonfinite().message
    assert "in [-2, 1]" in message
    assert message.endswith("return torch.log(x - 3)")


@pytest.mark.parametrize("flaw", [math.nan, math.inf])
@pytest.mark.parametrize("width", [4, 600])
def test_a_bad_weight_is_blamed(flaw, width):
    model = torch.nn.Sequential(torch.nn.Linear(4, width), torch.nn.Linear(width, width))
    model[1].weight.data[1, 2] = flaw
    assert gw.trace(model, torch.ones(1, 4)).find_nonfinite().node.name == "1.weight"


def test_blame_needs_no_kept_tensor():
    g = gw.trace(lambda x: (x - 1).log() * 2, torch.zeros(100, 100), max_bytes=0)
    assert g.find_nonfinite().node.op == "log"


def test_a_healthy_transformer_with_masks_gives_none():
    torch.manual_seed(0)
    model = torch.nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
    x = torch.randn(2, 5, 8)
    masks = {
        "tgt_mask": model.generate_square_subsequent_mask(5),
        "src_key_padding_mask": torch.arange(5).expand(2, 5) > 3,
    }
    g = gw.trace(model, (x, x), masks, backward=lambda y: y.square().sum())
    assert any(node.output.stats and node.output.stats.inf for node in g)
    assert g.find_nonfinite() is None
