import numpy as np
import pytest

import graphwidget as gw
from tests.capture.contract import W1, X, ancestors, assert_close, only
from tests.libraries import need

jax = need("jax")
jnp, lax = jax.numpy, jax.lax

W = jnp.asarray(W1[:, :3])


def rnn(w, xs, reverse=False):
    def step(h, x):
        h = jnp.tanh(h @ w + x)
        return h, jnp.sin(h)

    h, ys = lax.scan(step, jnp.zeros(3), xs, reverse=reverse)
    return h.sum() + (ys * xs).sum()


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_shows_its_last_iteration_and_true_gradients(reverse):
    g = gw.trace(rnn, (W, X, reverse), backward=True)
    for value, expected in zip(g.inputs, jax.grad(rnn, (0, 1))(W, X, reverse), strict=True):
        assert_close(value.grad, expected)
    scan = only(g, "scan")
    assert scan.attrs["body shows"] == "iteration 5 of 5"
    assert any("one iteration" in note for note in g.notes)
    h = scan.outputs[0].data
    [tanh] = g.find(op="tanh", cluster=scan.bodies[0])
    assert_close(tanh.output.data, h)
    assert_close(tanh.output.grad, 1 + np.cos(h) * X[0 if reverse else -1])
    assert g["w"].output in scan.inputs


def test_a_nan_inside_a_scan_is_shown_in_the_iteration_that_made_it():
    def f(xs):
        return lax.scan(lambda total, x: (total + jnp.log(x), None), 0.0, xs)[0]

    g = gw.trace(f, jnp.array([1.0, 2.0, -3.0, 4.0]))
    assert only(g, "scan").attrs["body shows"] == "iteration 3 of 4"
    assert only(g, "log").inputs[0].data == -3
    assert g.find_nonfinite().node.op == "log"


def test_an_empty_scan_shows_types():
    g = gw.trace(rnn, (W, X[:0]))
    assert (only(g, "tanh").output.shape, only(g, "tanh").output.data) == ((3,), None)


def test_side_effects_of_a_loop_happen_once():
    seen = []

    def step(total, x):
        jax.debug.callback(lambda value: seen.append(float(value)), x)
        return total + jnp.exp(x), None

    g = gw.trace(lambda xs: lax.scan(step, 0.0, xs)[0], jnp.arange(3.0))
    jax.effects_barrier()
    assert sorted(seen) == [0, 1, 2]
    assert only(g, "exp").output.data is None


@pytest.mark.parametrize("flag", [True, False])
def test_only_the_taken_branch_has_numbers(flag):
    def f(x, flag):
        return lax.cond(flag, jnp.sin, lambda x: jnp.exp(x) * x, x).sum()

    g = gw.trace(f, (X, jnp.array(flag)), backward=True)
    taken, other = (only(g, op).output for op in (("sin", "exp") if flag else ("exp", "sin")))
    assert_close(taken.data, np.sin(X) if flag else np.exp(X))
    assert_close(taken.grad, np.ones_like(X) if flag else X)
    assert (other.shape, other.data, other.grad) == (X.shape, None, None)
    assert [body.label for body in only(g, "cond").bodies] == ["branch_false", "branch_true"]
    assert_close(g.inputs[0].grad, jax.grad(f)(X, flag))


def test_a_switch_may_return_a_literal_or_its_argument():
    def f(index, x):
        return lax.switch(index, [lambda x: 1.0, lambda x: x, jnp.sin], x) * x

    for index in range(3):
        g = gw.trace(f, (jnp.array(index), jnp.array(2.0)), backward=True)
        assert_close(g.outputs[0].data, f(index, 2.0))
        assert_close(g.inputs[1].grad, jax.grad(f, 1)(index, 2.0))


def test_a_while_loop_has_both_bodies_and_gradients():
    def f(x, rate):
        return lax.while_loop(lambda x: x < 20, lambda x: x * rate, x)

    g = gw.trace(f, (jnp.array(1.0), jnp.array(3.0)), backward=True)
    loop = only(g, "while")
    assert [body.label for body in loop.bodies] == ["while_cond", "while_body"]
    assert loop.attrs["body shows"] == "iteration 3 of 3"
    assert [value.data for value in only(g, "mul").inputs] == [9, 3]
    assert [value.grad for value in g.inputs] == [27, 27]


def test_loops_nest():
    def f(x):
        def outer(_, x):
            return lax.fori_loop(0, 2, lambda i, x: lax.cond(i > 0, jnp.sin, jnp.cos, x), x)

        return lax.fori_loop(0, 3, outer, x).sum()

    g = gw.trace(f, X, backward=True)
    assert_close(only(g, "sin").output.data.sum(), f(X))
    assert_close(only(g, "sin").output.grad, np.ones_like(X))
    assert_close(g.inputs[0].grad, jax.grad(f)(X))


def test_a_weight_that_a_loop_closes_over_has_the_whole_gradient():
    g = gw.trace(lambda xs: rnn(W, xs), X, backward=True)
    assert_close(g["W"].output.grad, jax.grad(rnn)(W, X))


def test_a_gradient_that_cannot_be_whole_is_not_shown():
    layer = jax.jit(lambda h: h @ W)

    def f(h):
        return lax.fori_loop(0, 2, lambda _, h: layer(h), h).sum() + W.sum()

    g = gw.trace(f, X, backward=True)
    assert "W" in ancestors(only(g, "scan").output)
    assert g["W"].output.grad is None
    assert any("closes over" in note for note in g.notes)
    assert_close(g.inputs[0].grad, jax.grad(f)(X))


def test_an_edit_in_a_branch_that_is_no_longer_taken():
    graph = gw.trace(lambda x: jax.lax.cond(x.sum() > 0, jnp.cos, jnp.sin, x), jnp.ones(2))
    assert graph.rerun({"cos": 7.0}).outputs[0].data.tolist() == [7, 7]
    with pytest.raises(gw.GraphWidgetError, match="never reached 'cos'"):
        graph.rerun({"x": -1.0, "cos": 7.0})
