import numpy as np
import pytest

import graphwidget as gw
from graphwidget.capture.frameworks.mlx.pending import pending_primitives
from graphwidget.capture.objects import graph_of
from tests.capture.contract import RecorderContract, X, Y, ancestors, assert_close, only
from tests.libraries import need

mx = need("mlx.core")
nn = need("mlx.nn")
utils = need("mlx.utils")
exp = mx.exp


class MLP(nn.Module):
    def __init__(self, *weights):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(3, 4), nn.Linear(4, 2)
        for layer, w, b in ((self.fc1, *weights[:2]), (self.fc2, *weights[2:])):
            layer.weight, layer.bias = mx.array(w.T), mx.array(b)

    def __call__(self, x):
        return self.fc2(mx.tanh(self.fc1(x)))


def numbers_in(model):
    return [(name, array.tolist()) for name, array in utils.tree_flatten(model.parameters())]


class TestMlx(RecorderContract):
    ops = mx
    array = staticmethod(mx.array)
    mlp = MLP

    def gradients(self, fn, *data):
        return [np.array(grad) for grad in mx.grad(fn, range(len(data)))(*map(mx.array, data))]

    def noise(self):
        return mx.random.normal((5, 3))

    def seed(self, number):
        mx.random.seed(number)

    def state(self, model):
        owners = (mx, mx.array, mx.fast, nn, nn.Linear, MLP)
        members = [{name: id(item) for name, item in vars(owner).items()} for owner in owners]
        return numbers_in(model), mx.random.state[0].tolist(), members


@mx.custom_function
def reverse_gradient(x):
    return x * 2


reverse_gradient.vjp(lambda x, grad, _: -grad)
compiled = mx.compile(lambda x, y: mx.sin(x) * y)
slope = mx.grad(lambda x: mx.sin(x).sum())
outer = mx.vmap(lambda x, y: x[:, None] * y)


def writes(x, y):
    z = x * 1
    z[0] = y[1] * z[2]
    z *= y
    return z.at[mx.array([1, 1])].add(x[0])


def unseen(x, y, cos=mx.cos):
    return x * cos(y * 1)


FUNCTIONS = {
    "operators": lambda x, y: (2 - x.T) ** 2 @ -y / 3,
    "several results": lambda x, y: mx.split(x, 3, axis=1)[1] * sum(y),
    "activations": lambda x, y: nn.gelu(nn.ReLU()(x) + nn.Tanh()(y)),
    "constructor": lambda x, y: mx.array([x[0], mx.array(y)[1]]),
    "imported name": lambda x, y: exp(x) + y,
    "fast": lambda x, y: mx.fast.layer_norm(x, y[0], None, 1e-5),
    "random": lambda x, y: mx.random.normal(x.shape, loc=x, scale=y),
    "stop_gradient": lambda x, y: x * mx.stop_gradient(mx.sqrt(x * 0) + x) + y,
    "bfloat16": lambda x, y: x.astype(mx.bfloat16) * y,
    "writes": writes,
    "custom_function": lambda x, y: reverse_gradient(x) * y,
    "compiled": compiled,
    "calls compiled": lambda x, y: compiled(x, y) + mx.checkpoint(mx.cos)(x),
    "compiled default": lambda x, y, f=compiled: f(x, y),
    "grad": lambda x, y: slope(x) * mx.grad(lambda y: (y**3).sum())(y),
    "vmap": lambda x, y: outer(x, y),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_equal_mlxs_own(name):
    f, x, y = FUNCTIONS[name], mx.array(X), mx.array(Y)
    mx.random.seed(0)
    g = gw.trace(f, (x, y), backward=lambda z: (z**2).sum())
    assert_close(g.outputs[0].data, np.array(f(x, y)))
    mx.random.seed(0)
    expected = mx.grad(lambda x, y: (f(x, y) ** 2).sum(), (0, 1))(x, y)
    for value, grad in zip(g.inputs, expected, strict=True):
        assert_close(value.grad, np.array(grad))
    assert not g.notes


def test_a_compiled_function_shows_its_ops():
    g = gw.trace(compiled, (mx.array(X), mx.array(Y)))
    assert [node.op for node in g.nodes][2:] == ["sin", "multiply"]


def test_a_call_that_was_not_seen_keeps_its_edge_and_shows_no_partial_gradient():
    g = gw.trace(unseen, (mx.array(X), mx.array(Y)), backward=mx.sum)
    x, y = g.inputs
    assert "y" in ancestors(only(g, "untraced").output)
    assert_close(x.grad, np.cos(Y))
    assert y.grad is None


def test_a_write_to_an_argument_is_undone():
    def f(x):
        x[0] = 0
        x += 1
        return x

    x = mx.array(X)
    g = gw.trace(f, x)
    assert_close(np.array(x), X)
    assert_close(g.inputs[0].data, X)
    assert only(g, "setitem").overwrites == 0


def test_a_transformer_in_training_has_true_gradients_and_keeps_its_state():
    encoder = nn.TransformerEncoder(2, 8, 2, dropout=0.2)
    model = nn.Sequential(nn.Embedding(9, 8), lambda h: encoder(h, None), nn.BatchNorm(8))
    model.encoder = encoder
    ids, before = mx.array([[1, 5, 2]]), numbers_in(model)
    mx.random.seed(0)
    g = gw.trace(model, ids, backward=lambda y: mx.sin(y).sum())
    assert numbers_in(model) == before
    _, grads = nn.value_and_grad(model, lambda: mx.sin(model(ids)).sum())()
    for name, grad in utils.tree_flatten(grads):
        np.testing.assert_allclose(g[name].output.grad, grad, rtol=1e-3, atol=1e-4)
    assert [block.label for block in g.clusters["encoder.layers"].children] == ["0", "1"]
    assert g.clusters["encoder.layers.1.attention"].class_name == "MultiHeadAttention"


def test_lazy_arrays_give_their_graph_and_stay_lazy():
    x = mx.array(X)
    total = mx.exp(x).sum(axis=0)
    g = graph_of({"total": total, "root": mx.rsqrt(mx.log(x))})
    assert {"Exp", "Sum", "Log", "Rsqrt"} <= {node.op for node in g.nodes}
    assert g.output_names == ("total", "root")
    assert (only(g, "Exp").output.shape, only(g, "Exp").output.data) == ((5, 3), None)
    assert_close(only(g, "Exp").inputs[0].data, X)
    assert "Exp" in [primitive.op for primitive in pending_primitives({"total": total})]
    assert_close(np.array(total), np.exp(X).sum(0))
    assert "evaluated" in graph_of(total).notes[0]


def test_a_lazy_graph_through_a_compiled_function_is_whole():
    result = mx.exp(nn.gelu(mx.array(X) @ mx.array(Y).T))
    [value] = graph_of(result).outputs
    assert {"Matmul", "Transpose", "Exp"} <= ancestors(value)
    assert value.shape == (5, 5)
    assert pending_primitives({"result": result})


@pytest.mark.parametrize("made_before", [False, True])
def test_what_a_checkpoint_closes_over_has_mlxs_gradient_not_the_true_one(made_before):
    held = {}

    def block(a):
        return mx.tanh(a) * held["y"]

    early = mx.checkpoint(block)

    def f(x, y):
        held["y"] = y
        return ((early if made_before else mx.checkpoint(block))(x) + y).sum()

    x, y = mx.array(X), mx.array(Y)
    g = gw.trace(f, (x, y), backward=True)
    for value, expected in zip(g.inputs, mx.grad(f, (0, 1))(x, y), strict=True):
        assert_close(value.grad, np.array(expected))
    assert "closes over y" in g.notes[0]
