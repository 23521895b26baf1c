"""Probes find the op at which samples mix or the future leaks, and let sound models pass."""

import numpy as np
import pytest

import graphwidget as gw
from tests.analysis.diagnose.helpers import F, Net, alarms, nn, randn, torch
from tests.libraries import need

# Batch, tokens and heads have one size, so that no size gives an axis away.
X = randn(4, 4, 8)
IDS = torch.randint(20, (3, 6), generator=torch.Generator().manual_seed(0))


def around(middle, **parts):
    torch.manual_seed(0)
    forward = lambda m, x: m.last(middle(m, m.first(x).tanh()))  # noqa: E731
    return Net(forward, first=nn.Linear(8, 8), last=nn.Linear(8, 5), **parts)


def attend(h, diagonal=0, heads=lambda h: h.unflatten(2, (4, 2)).transpose(1, 2)):
    q = heads(h)
    hidden = torch.ones(h.shape[1], h.shape[1]).tril(diagonal) == 0
    scores = (q @ q.mT).masked_fill(hidden, -torch.inf)
    return (scores.softmax(-1) @ q).transpose(1, 2).flatten(2)


def routed(m, h):
    rows = h.flatten(0, 1)
    chosen, result = rows[:, 0] > 0, torch.zeros_like(rows)
    result[chosen], result[~chosen] = m.expert(rows[chosen]), rows[~chosen]
    return result.view_as(h)


def normed(m, h):
    return m.norm(h.mT).mT


def encoder(**options):
    return nn.TransformerEncoderLayer(8, 2, 8, **options)


def conv(m, h, left):
    return m.conv(F.pad(h.mT, (left, 2 - left))).mT


MIXING = {
    "softmax": lambda: around(lambda m, h: h.softmax(0)),
    "mean": lambda: around(lambda m, h: h - h.mean(0)),
    "max": lambda: around(lambda m, h: h / h.max()),
    "lstm": lambda: around(lambda m, h: m.rnn(h)[0][:, -1], rnn=nn.LSTM(8, 8)),
    "cumsum": lambda: around(lambda m, h: normed(m, h).cumsum(0), norm=nn.BatchNorm1d(8)),
    "roll": lambda: around(lambda m, h: normed(m, h + h.roll(1, 0)), norm=nn.BatchNorm1d(8)),
}
LEAKING = {
    "softmax": lambda: around(lambda m, h: attend(h, diagonal=1)),
    "scaled_dot_product_attention": lambda: around(
        lambda m, h: F.scaled_dot_product_attention(g := attend(h), g, g)
    ),
    "conv1d": lambda: around(lambda m, h: conv(m, h, 1), conv=nn.Conv1d(8, 8, 3)),
    "gru": lambda: around(lambda m, h: m.rnn(h)[0], rnn=nn.GRU(8, 4, 1, True, True, 0, True)),
    "mean": lambda: around(lambda m, h: h + h.mean(1, keepdim=True)),
}
SOUND = {
    "attention": lambda: around(lambda m, h: F.dropout(attend(h))),
    "left_padding": lambda: around(lambda m, h: conv(m, h, 2), conv=nn.Conv1d(8, 8, 3)),
    "lstm": lambda: around(lambda m, h: m.rnn(h)[0], rnn=nn.LSTM(8, 8, batch_first=True)),
    "time_major_inside": lambda: around(
        lambda m, h: m.rnn(h.transpose(0, 1))[0].transpose(0, 1), rnn=nn.LSTM(8, 8)
    ),
    "batch_norm": lambda: around(normed, norm=nn.BatchNorm1d(8)),
    "experts": lambda: around(routed, expert=nn.Linear(8, 8)),
    "one_by_one": lambda: around(lambda m, h: torch.stack([row.cumsum(0) for row in h])),
    "shifted_by_the_maximum": lambda: around(lambda m, h: (h - h.max()).softmax(-1)),
}


def found(graph, **options):
    findings = graph.diagnose(probe=True, **options)
    wanted = {"mixed-batch", "future-leak"} if options.get("causal") else {"mixed-batch"}
    assert not wanted & findings.unchecked.keys(), findings
    return [(finding.rule, finding.node.op) for finding in alarms(findings)]


@pytest.mark.parametrize("op", MIXING)
def test_the_first_op_that_mixes_samples(op):
    assert found(gw.trace(MIXING[op](), X)) == [("mixed-batch", op)]


@pytest.mark.parametrize("op", LEAKING)
def test_the_first_op_that_leaks_the_future(op):
    graph = gw.trace(LEAKING[op](), X)
    assert found(graph, causal=True) == [("future-leak", op)]
    assert found(graph) == []


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_passes_both(name):
    assert found(gw.trace(SOUND[name](), X), causal=True) == []


def test_a_view_in_the_place_of_a_transposition_is_blamed_before_the_op_that_mixes():
    model = around(lambda m, h: m.rnn(h.view(6, 3, 8))[0][-1], rnn=nn.GRU(8, 8))
    assert found(gw.trace(model, randn(3, 6, 8))) == [("mixed-batch", "view")]
    model = around(lambda m, h: attend(h, heads=lambda h: h.view(3, 4, 6, 2)))
    assert found(gw.trace(model, randn(3, 6, 8)), causal=True) == [("future-leak", "view")]


def test_named_axes_are_followed():
    graph = gw.trace(around(lambda m, h: m.rnn(h)[0], rnn=nn.LSTM(8, 8)), X)
    [doubt] = graph.diagnose(probe=True)
    assert (doubt.severity, doubt.node.op, "name_axes" in doubt.message) == ("note", "lstm", True)
    graph.name_axes(graph.inputs[0], "token", "batch", None)
    assert graph.diagnose(probe=True, causal=True) == []

    graph = gw.trace(around(lambda m, h: m.block(h), block=encoder()), X)
    graph.name_axes(graph.inputs[0], "batch", "token", None)
    assert found(graph) == [("mixed-batch", "multi_head_attention_forward")]


def test_a_function_that_returns_only_its_loss():
    words = nn.Embedding(20, 8)

    def loss(model):
        return lambda ids: F.cross_entropy(model(words(ids[:, :-1])).mT, ids[:, 1:] % 5)

    assert found(gw.trace(loss(SOUND["attention"]()), IDS, backward=True), causal=True) == []
    leaky = gw.trace(loss(LEAKING["softmax"]()), IDS, backward=True)
    assert found(leaky, causal=True) == [("future-leak", "softmax")]


def test_a_contrastive_loss_is_meant_to_mix():
    tower = nn.Linear(8, 8)
    pair = (X[:, 0], X[:, 1])
    graph = gw.trace(lambda a, b: F.cross_entropy(tower(a) @ tower(b).T, torch.arange(4)), pair)
    assert found(graph) == []


def test_the_graph_and_its_file_keep_what_probes_found(tmp_path):
    graph = gw.trace(MIXING["softmax"](), X)
    assert "mixed-batch" in graph.diagnose().unchecked
    view = gw.GraphView(graph)
    [finding] = graph.diagnose(probe=True)
    assert view.findings == [finding]
    graph.save(tmp_path / "run.gw")
    loaded = gw.load(tmp_path / "run.gw")
    assert [(f.rule, f.node.name) for f in loaded.diagnose()] == [("mixed-batch", "softmax")]
    with pytest.raises(gw.GraphWidgetError, match="no call to run again"):
        loaded.diagnose(probe=True)


def test_a_probe_that_cannot_tell_says_so():
    def reason(model, x):
        findings = gw.trace(model, x).diagnose(probe=True)
        assert findings == []
        return findings.unchecked["mixed-batch"]

    assert "two or more samples" in reason(MIXING["softmax"](), X[:1])
    noise = np.random.default_rng(0)
    assert "differ" in reason(around(lambda m, h: h + noise.random()), X)


def test_jax_and_numpy():
    jnp = need("jax.numpy")
    for xp in (np, jnp):
        w, x = xp.asarray(randn(4, 4).numpy()), xp.asarray(X[:, 0, :4].numpy())
        assert found(gw.trace(lambda w, x, xp=xp: xp.tanh(x @ w), (w, x))) == []
        [(rule, op)] = found(gw.trace(lambda w, x: x @ w - (x @ w).sum(0), (w, x)))
        assert (rule, op.removeprefix("reduce_")) == ("mixed-batch", "sum")
