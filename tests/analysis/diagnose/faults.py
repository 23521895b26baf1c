"""Planted faults, each with its rule, the name of the node to fix, and words of its message."""

import copy

import numpy as np

import graphwidget as gw
from tests.analysis.diagnose.helpers import (
    LABELS,
    F,
    Net,
    X,
    Y,
    classified,
    mlp,
    net,
    nn,
    randn,
    recorded,
    torch,
    traced,
    trained,
)
from tests.libraries import need

checkpoint = need("torch.utils.checkpoint").checkpoint

FAULTS = {}


def fault(rule, node, *words):
    def register(build):
        FAULTS[build.__name__] = (build, rule, node, words)

    return register


def plant(name, rule, node, build, *words):
    FAULTS[name] = (build, rule, node, words)


def in_net(name, rule, node, forward, *words):
    plant(name, rule, node, lambda: classified(net(forward)), *words)


in_net("log_of_negative", "nonfinite", "log", lambda m, x: m.head(m.a(x).log()))
in_net("slope_of_root", "nonfinite", "sqrt", lambda m, x: m.head((m.a(x) * 0).sqrt()), "backward")
in_net("wrong_key", "raised", "raise", lambda m, x: {}[m.a(x).dim()], "KeyError")

# Overwritten

in_net("add_in_place", "overwritten", "add_", lambda m, x: m.head(m.a(x).relu().add_(1)), "relu")


@fault("overwritten", "setitem", "sigmoid")
def write_through_a_view():
    def forward(m, x):
        h = m.a(x).mul_(2).sigmoid()
        h[:, :4][0] = 0
        return m.head(h)

    return classified(net(forward))


@fault("overwritten", "mul_", "linear_1")
def write_to_an_operand():
    def forward(m, x):
        h = m.a(x)
        skip = m.b(h)
        h *= 2
        return m.head(h + skip)

    return classified(net(forward))


@fault("overwritten", "critic.2.weight", "SGD", "optimizer.step()", "linear")
def step_between_two_passes():
    model = nn.ModuleDict({"maker": nn.Linear(8, 8), "critic": mlp()})
    optimizer = torch.optim.SGD(model.critic.parameters(), 0.1)

    def step():
        score = model.critic(model.maker(X))
        score.mean().backward(retain_graph=True)
        optimizer.step()
        (-score).mean().backward()

    return recorded(step, model)


# Backward twice


def remembering():
    def forward(m, x):
        m.state = m.cell(x, m.state)
        return m.head(m.state[0])

    return net(forward, cell=nn.LSTMCell(8, 16), state=None)


@fault("backward-twice", "lstm_cell", "Net.state")
def state_within_a_recording():
    model = remembering()
    return recorded(lambda: model(X).sum().backward(), model, times=2)


@fault("backward-twice", None, "Net.state")
def state_from_before_a_trace():
    model = remembering()
    model(X).sum().backward()
    return classified(model)


def precomputed():
    weight = nn.Parameter(randn(8, 4))
    return Net(lambda m, x: x @ m.positive, weight=weight, positive=weight.exp())


@fault("backward-twice", "positive", "Net.positive")
def computed_once_from_a_weight():
    model = precomputed()
    return recorded(lambda: model(X).sum().backward(), model, times=2)


@fault("backward-twice", "relu", "shared")
def two_losses_share_a_trunk():
    model = net(None)

    def step():
        shared = model.a(X).relu()
        model.head(shared).sum().backward()
        model.b(shared).sum().backward()

    return recorded(step, model)


# Index range

IDS = torch.tensor([[1, 2, 3], [4, 10, 5]])


def failing(name, rule, node, function, args, *words):
    plant(name, rule, node, lambda: gw.trace(function(), args, errors="keep"), *words)


failing("id", "index-range", "embedding", lambda: nn.Embedding(10, 4), IDS, "10 at position [1, 1]")
failing("gather", "index-range", "gather", lambda: lambda x: x.gather(1, IDS), X, "size is 8")
failing("subscript", "index-range", "getitem", lambda: lambda x: x[:, IDS], X, "size is 8")
failing("plain_index", "index-range", "getitem", lambda: lambda x: x[:, 9], X, "index 9")
failing("one_hot", "index-range", "one_hot", lambda: lambda i: F.one_hot(i, 6), IDS, "size is 6")
plant(
    "classes_from_one",
    "index-range",
    "cross_entropy",
    lambda: classified(mlp(), labels=torch.where(LABELS == 0, -100, LABELS + 1)),
    "class 4 at position [3]",
)

# Mismatch

plant("double_input", "mismatch", "input", lambda: classified(mlp(), X.double()), "float64")
plant("wide_input", "mismatch", "input", lambda: classified(mlp(), randn(32, 9)), "needs 8")
in_net("narrow_layer", "mismatch", "linear_1", lambda m, x: m.b(m.head(m.a(x)).relu() * 2))
in_net("cast", "mismatch", "half", lambda m, x: m.head(m.a(x).half().relu() + 1), "float16")
in_net(
    "promoted",
    "mismatch",
    "tensor",
    lambda m, x: m.head((m.a(x) * torch.tensor(np.ones(16))).relu()),
    "float64",
)
in_net("device", "mismatch", "ones", lambda m, x: m.a(x) + torch.ones(16, device="meta").exp())
in_net("batch_lost", "mismatch", "view", lambda m, x: m.head(m.a(x).repeat(1, 2).view(-1, 16)))
in_net(
    "one_of_six",
    "mismatch",
    "getitem",
    lambda m, x: torch.cat([*[m.a(x) for _ in range(5)], m.a(x[1:]).relu()], 1),
)
plant(
    "float_labels",
    "mismatch",
    "float",
    lambda: traced(lambda m, y: F.cross_entropy(m(X), y.float()), mlp(), LABELS),
)
failing("lstm_input", "mismatch", "input", lambda: nn.LSTM(4, 4), X, "Expected 4, got 8")
failing(
    "flattened",
    "mismatch",
    "flatten",
    lambda: nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Dropout(), nn.Linear(128, 2)),
    randn(2, 1, 8, 8),
    "needs 128 on axis 1, not 72",
)


@fault("mismatch", "zeros")
def state_for_another_batch():
    model = Net(lambda m, x: m.rnn(x, torch.zeros(1, 5, 6)), rnn=nn.GRU(8, 6))
    return gw.trace(model, randn(3, 2, 8), errors="keep")


@fault("mismatch", "4.weight", "float64")
def one_layer_in_another_dtype():
    model = mlp(2)
    model[4].double()
    return classified(model)


# Cut gradient

CUTS = {
    "detach": (lambda h: h.detach(), "detach"),
    "data": (lambda h: h.data, "data"),
    "numpy": (lambda h: torch.tensor(np.tanh(h.detach().numpy())), "detach"),
    "list": (lambda h: torch.tensor(h.tolist()), "tensor"),
    "copy_constructor": (lambda h: torch.tensor(h, requires_grad=True), "tensor"),
    "round": (lambda h: (h * 4).round(), "round"),
    "threshold": (lambda h: (h > 0).float(), "gt"),
    "argmax": (lambda h: F.one_hot(h.argmax(1), 16).float(), "argmax"),
    "integers": (lambda h: (h * 9).long().float(), "long"),
    "after_a_harmless_detach": (lambda h: (h - h.max().detach()).exp().data, "data"),
}
for name, (cut, node) in CUTS.items():
    in_net(name, "cut-gradient", node, lambda m, x, cut=cut: m.head(cut(m.b(m.a(x)))), "4 weights")
in_net("branch", "cut-gradient", "detach", lambda m, x: m.head(m.a(x) + m.b(m.a(x)).detach()))
in_net("difference", "cut-gradient", "detach", lambda m, x: m.a(x) - m.b(m.a(x)).detach())
in_net(
    "new_weight", "cut-gradient", "parameter", lambda m, x: m.a(x) @ nn.Parameter(2 * m.b.weight)
)
in_net("whole_model", "cut-gradient", "detach", lambda m, x: m.head(m.a(x)).detach(), "4 weights")
in_net("weight_data", "cut-gradient", "data", lambda m, x: m.head(m.a(x) @ m.b.weight.data))
in_net("gate", "cut-gradient", "gt", lambda m, x: m.head(m.a(x)) * (m.b(m.a(x))[:, :1] > 0))


@fault("cut-gradient", "linear", "no_grad", "4 weights")
def no_grad_block():
    def forward(m, x):
        with torch.no_grad():
            h = m.a(x).relu()
            h = m.b(h)
        return m.head(h)

    return classified(net(forward))


in_net(
    "reentrant_checkpoint",
    "cut-gradient",
    "linear",
    lambda m, x: m.head(checkpoint(lambda x: m.b(m.a(x)), x, use_reentrant=True)),
    "use_reentrant=False",
)


@fault("cut-gradient", "add", "extra.item()")
def a_term_as_a_number():
    def loss(m):
        h = m.a(X)
        extra = m.b(h).square().mean()
        return F.cross_entropy(m.head(h), LABELS) + extra.item()

    return traced(loss, net(None))


@fault("cut-gradient", "mul", "'scale'")
def a_weight_as_a_number():
    scale = nn.Parameter(torch.tensor(1.5))
    return classified(net(lambda m, x: m.head(m.a(x)) * m.scale.item(), scale=scale))


@fault("cut-gradient", "tensor")
def a_loss_from_numbers():
    def loss(m):
        parts = [F.cross_entropy(m(X), LABELS).item() / 2 for _ in range(2)]
        return torch.tensor(parts, requires_grad=True).sum()

    return traced(loss, mlp())


@fault("cut-gradient", "detach")
def an_optimizer_waits_for_it():
    model = net(lambda m, x: m.head(m.a(x).detach()))
    return trained(model, torch.optim.AdamW(model.parameters()), times=1)


# Optimizers


@fault("not-optimized", "2.weight", "2 weights")
def head_replaced_later():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model[2] = nn.Linear(32, 4)
    return trained(model, optimizer)


@fault("not-optimized", "0.weight", "4 weights")
def optimizer_of_another_copy():
    model = mlp()
    return trained(copy.deepcopy(model), torch.optim.SGD(model.parameters(), 0.1))


@fault("not-optimized", None, "ModuleList")
def layers_in_a_list():
    model = net(lambda m, x: m.head(m.more[0](m.b(m.a(x)))), more=[nn.Linear(16, 16)])
    return trained(model, torch.optim.SGD(model.parameters(), 0.1), times=1)


@fault("not-optimized", "parameter", "__init__")
def a_layer_made_in_forward():
    model = net(lambda m, x: nn.Linear(16, 4)(m.a(x)))
    return trained(model, torch.optim.SGD(model.parameters(), 0.1), times=1)


@fault("not-optimized", "0.weight", "without any gradient")
def cleared_before_the_step():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step():
        model(X).sum().backward()
        optimizer.zero_grad()
        optimizer.step()

    return recorded(step, model)


@fault("stale-gradient", "0.weight_1", "4 weights", "zero_grad")
def never_cleared():
    model = mlp()
    return trained(model, torch.optim.Adam(model.parameters()), 3, clear=lambda: None)


@fault("stale-gradient", "2.weight_1", "2 weights")
def partly_cleared():
    model = mlp()
    return trained(model, torch.optim.Adam(model.parameters()), clear=model[0].zero_grad)


@fault("lost-update", None, "bfloat16", "1e-05")
def small_steps_in_bfloat16():
    model = mlp().bfloat16()
    return trained(model, torch.optim.AdamW(model.parameters(), 1e-5), x=X.bfloat16())


# Losses

BITS = (Y > 0).float()[:, None]


def with_loss(name, rule, node, loss, *words, out=4):
    plant(name, rule, node, lambda: traced(lambda m: loss(m(X)), mlp(out=out)), *words)


def on_labels(name, node, loss):
    with_loss(name, "loss-input", node, lambda y: loss(y, LABELS))


on_labels("softmax_twice", "softmax", lambda y, t: F.cross_entropy(y.softmax(1).view(-1, 4), t))
on_labels("written_out", "div", lambda y, t: F.cross_entropy(y.exp() / y.exp().sum(1, True), t))
on_labels("then_log_softmax", "softmax", lambda y, t: F.nll_loss(y.softmax(1).log_softmax(1), t))
on_labels(
    "loss_written_out",
    "softmax",
    lambda y, t: ((p := y.softmax(1)).exp().sum(1).log() - p[range(32), t]).mean(),
)
on_labels("nll_of_logits", "nll_loss", F.nll_loss)
on_labels("nll_of_probabilities", "softmax", lambda y, t: F.nll_loss(y.softmax(1), t))
on_labels("wrong_axis", "log_softmax", lambda y, t: F.nll_loss(y.log_softmax(0), t))
on_labels("kl_of_probabilities", "softmax", lambda y, t: F.kl_div(y.softmax(1), F.one_hot(t) / 1))
for name, node, loss in [
    ("sigmoid_twice", "sigmoid", lambda y: F.binary_cross_entropy_with_logits(y.sigmoid(), BITS)),
    ("bce_of_logits", "binary_cross_entropy", lambda y: F.binary_cross_entropy(y, BITS)),
]:
    with_loss(name, "loss-input", node, loss, out=1)

for name, node, loss in [
    ("inside_mse", "mse_loss", lambda y: F.mse_loss(y, Y)),
    ("by_hand", "sub", lambda y: ((y - Y) ** 2).mean()),
    ("column_of_labels", "sub", lambda y: (y[:, 0] - Y[:, None]).abs().sum()),
    ("sample_weights", "mul", lambda y: (F.mse_loss(y, BITS, reduction="none") * Y).mean()),
    ("in_the_target", "add", lambda y: F.smooth_l1_loss(y, BITS + 0.9 * Y)),
    ("two_uses", "mul", lambda y: torch.min(y * Y, y.clamp(-1, 1) * Y).mean()),
]:
    with_loss(name, "broadcast", node, loss, "(32, 1)", "(32,)", "(32, 32)", out=1)

# Activations and depth


def with_bias(model, index, bias):
    nn.init.constant_(model[index].bias, bias)
    return classified(model)


plant("dead", "dead-units", "relu_1", lambda: with_bias(mlp(4), 2, -10), "passes nothing")
plant("dead_gelu", "dead-units", "gelu", lambda: with_bias(mlp(2, nn.GELU), 0, -20))
plant("raw_pixels", "saturated", "tanh", lambda: classified(mlp(2, nn.Tanh), X.abs() * 255))
plant("large_weights", "saturated", "sigmoid", lambda: classified(mlp(2, nn.Sigmoid, std=10)))
plant("sigmoids", "vanishing-gradient", "linear_10", lambda: classified(mlp(10, nn.Sigmoid)))
plant("small_weights", "vanishing-gradient", "linear_6", lambda: classified(mlp(6, std=0.01)))
plant("unit_weights", "exploding-gradient", "linear_8", lambda: classified(mlp(8, std=1)))


@fault("dead-units", "relu", "94%")
def most_channels_dead():
    model = nn.Sequential(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 4, 6), nn.Flatten())
    nn.init.constant_(model[0].bias[2:], -9)
    return classified(model, randn(32, 1, 8, 8))


# Modes


def evaluated(name, node, forward, *words):
    plant(name, "train-mode", node, lambda: gw.trace(Net(forward).eval(), X), *words)


evaluated("functional_dropout", "dropout", lambda m, x: F.dropout(x, 0.3), "30%", "self.training")
evaluated("dropout_made_in_forward", "dropout", lambda m, x: nn.Dropout()(x), "__init__")
evaluated(
    "attention_dropout",
    "scaled_dot_product_attention",
    lambda m, x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1),
)
