import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.contract import B1, W1, X, Y, assert_close, only, outline
from tests.libraries import need

jax = need("jax")
jnp, lax = jax.numpy, jax.lax


@jax.custom_vjp
def clip_gradient(x):
    return x * 2


clip_gradient.defvjp(lambda x: (x * 2, None), lambda _, grad: (jnp.clip(grad, -0.1, 0.1),))


@jax.custom_jvp
def straight_through(x):
    return jnp.round(x)


straight_through.defjvp(lambda primals, tangents: (jnp.round(*primals), *tangents))

FUNCTIONS = {
    "activations": lambda x: jax.nn.softmax(jax.nn.gelu(jax.nn.relu(x) + jax.nn.silu(x))),
    "indexing": lambda x: x.at[1].set(x[0] ** 2)[jnp.array([1, 1, 3]), 1:],
    "mask": lambda x: x[x > 0],
    "several results": lambda x: jnp.split(x, 3, 1)[1] * lax.top_k(x, 2)[0] * jnp.sort(x)[:, :1],
    "linear algebra": lambda x: jnp.linalg.solve(x.T @ x, jnp.einsum("ij,ik->jk", x, x**2)),
    "random": lambda x: x * jax.random.normal(jax.random.split(jax.random.key(0))[1], x.shape),
    "vmap": jax.vmap(lambda row: jax.nn.relu(jnp.outer(row, row))),
    "inner grad": jax.grad(lambda x: jax.nn.softplus(jnp.sin(x)).sum()),
    "remat": jax.checkpoint(lambda x: jnp.sin(x) * x),
    "custom_vjp": lambda x: clip_gradient(jnp.sin(x)),
    "custom_jvp": lambda x: straight_through(3 * x) * x,
    "stop_gradient": lambda x: x * lax.stop_gradient(jnp.sqrt(x * 0) + x),
    "zero by structure": lambda x: x + jnp.floor(jnp.sqrt(x * 0)),
    "complex": lambda x: jnp.abs(jnp.fft.fft(x) * 1j),
    "bfloat16": lambda x: jnp.asarray(x, jnp.bfloat16).astype(jnp.float32),
    "numpy operands": lambda x: jnp.array([x[0], np.ones(3)]) + np.arange(3) * jnp.float32(2),
}


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_equal_jaxs_own(name, wrap):
    f = FUNCTIONS[name] if name == "mask" else wrap(FUNCTIONS[name])
    g = gw.trace(f, jnp.asarray(X), backward=lambda y: (y**2).sum())
    result, vjp = jax.vjp(f, jnp.asarray(X))
    assert_close(g.outputs[0].data, result)
    np.testing.assert_allclose(g.inputs[0].grad, vjp(2 * result)[0], rtol=1e-3, atol=1e-4)


def test_a_custom_rule_may_close_over_a_traced_value():
    def f(x, y):
        mask = y > 0

        @jax.custom_vjp
        def gate(a):
            return a

        gate.defvjp(lambda a: (a, None), lambda _, grad: (grad * mask,))
        return gate(x).sum()

    g = gw.trace(f, (jnp.asarray(X), jnp.asarray(Y)), backward=True)
    assert_close(g["x"].output.grad, Y > 0)


def test_a_custom_rule_is_one_op_whose_body_has_no_gradient():
    g = gw.trace(lambda x: clip_gradient(x).sum(), X, backward=True)
    [body] = only(g, "clip_gradient").bodies
    [inner] = body.nodes
    assert_close(inner.output.data, X * 2)
    assert inner.output.grad is None


def test_jit_and_named_scopes_are_clusters_one_per_call():
    @jax.jit
    def block(x):
        with jax.named_scope("gate"):
            return jnp.tanh(x)

    def f(x):
        with jax.named_scope("encoder"):
            return block(block(x))

    g = gw.trace(f, X)
    paths = [node.cluster.path for node in g.find(op="tanh")]
    assert paths == ["encoder.block.gate", "encoder.block#2.gate"]
    assert {node.source.text for node in g.find(op="tanh")} == {"return jnp.tanh(x)"}


def test_pytree_leaves_are_named_by_path():
    @functools.partial(jax.tree_util.register_dataclass, data_fields=["w", "b"], meta_fields=[])
    class Layer:
        def __init__(self, w, b):
            self.w, self.b = w, b

    def f(params, x):
        [layer] = params["layers"]
        return (x @ layer.w + layer.b).sum()

    params = {"layers": [Layer(W1, B1)], "spare": B1}
    g = gw.trace(f, (params, jnp.asarray(X)), backward=True)
    expected = jax.grad(f)(params, X)
    assert g["params.layers.0.w"].kind == "parameter"
    assert_close(g["params.layers.0.w"].output.grad, expected["layers"][0].w)
    assert_close(g["params.layers.0.b"].output.grad, expected["layers"][0].b)
    assert_close(g["params.spare"].output.grad, expected["spare"])


def test_scalars_are_attributes_and_builtin_functions_one_op():
    g = gw.trace(lambda x: jax.nn.relu(x * 2.5), X)
    assert [node.op for node in g.nodes] == ["input", "mul", "relu"]
    assert only(g, "mul").attrs["arg1"] == 2.5


def test_closed_over_numpy_weights_are_named():
    g = gw.trace(lambda x: jnp.dot(x, W1).sum(), jnp.asarray(X), backward=True)
    assert_close(g["W1"].output.grad, X.T @ np.ones((5, 4)))


def test_values_survive_donation():
    x = jnp.array(X)
    g = gw.trace(jnp.sin, x)
    jax.jit(lambda x: x + 1, donate_argnums=0)(x)
    assert x.is_deleted()
    assert_close(g.inputs[0].data, X)


def test_jitted_functions_work_as_before_afterwards():
    f = jax.jit(lambda x: jnp.sin(x) @ W1)
    first = gw.trace(f, X)
    assert_close(np.asarray(f(X)), np.sin(X) @ W1)
    assert outline(gw.trace(f, X)) == outline(first)


def test_a_detour_through_python_is_noted():
    g = gw.trace(lambda x: x / float(x.max()), jnp.asarray(X))
    assert_close(g.outputs[0].data, X / X.max())
    assert "float(x.max())" in g.notes[0]


def test_keep_reaches_inside_a_jitted_function():
    g = gw.trace(jax.jit(lambda x, y: jnp.tanh(x) + y.T), (X, Y), errors="keep")
    assert g.error.node.op == "add"
    assert_close(g.error.node.inputs[0].data, np.tanh(X))


def test_an_op_without_a_derivative_leaves_no_partial_gradient():
    def f(x):
        return (jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x) + x).sum()

    g = gw.trace(f, X, backward=True)
    assert g.inputs[0].grad is None
    assert_close(only(g, "add").output.grad, np.ones_like(X))
    assert "pure_callback" in g.notes[0]


def test_the_branch_that_where_discarded_is_blamed():
    g = gw.trace(lambda x: jnp.where(x > 0, jnp.sqrt(x), 0).sum(), X, backward=True)
    finding = g.find_nonfinite()
    assert (finding.node.op, finding.phase) == ("sqrt", "backward")


def test_a_mask_that_the_user_wrote_is_not_blamed():
    def f(x):
        return jax.nn.softmax(jnp.where(jnp.tri(5, 3) > 0, x, -jnp.inf))

    assert gw.trace(f, X, backward=lambda y: y[:, 0].sum()).find_nonfinite() is None


def test_mutable_references_are_refused():
    new_ref = getattr(jax, "new_ref", None) or need("jax._src.core").mutable_array

    def f(x):
        ref = new_ref(x)
        ref[0] = 1.0
        return ref[...]

    with pytest.raises(gw.GraphWidgetError, match="mutable references"):
        gw.trace(f, X)


def test_shardings_on_several_host_devices():
    """In a process of its own, since the number of devices is fixed when JAX starts."""
    script = Path(__file__).with_name("several_devices.py")
    command = [sys.executable, "-c", script.read_text()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr


def test_a_tracer_that_the_function_stored_still_works():
    stored = []
    gw.trace(lambda x: stored.append(jnp.sin(x)), X)
    assert_close(np.asarray(stored[0] + 1), np.sin(X) + 1)
    g = gw.trace(lambda x: x + stored[0], jnp.asarray(X))
    assert all(value in g for node in g.nodes for value in node.inputs)


def test_trace_inside_jit_is_refused():
    with pytest.raises(gw.GraphWidgetError, match="outside jit"):
        jax.jit(lambda x: gw.trace(jnp.sin, x))(X)


def test_keep_reports_a_fault_that_only_jit_has():
    g = gw.trace(jax.jit(lambda x: x if x.sum() > 0 else -x), X, errors="keep")
    assert "TracerBoolConversionError" in g.error.message


def test_a_lone_python_float_is_an_input():
    g = gw.trace(lambda a: jnp.sin(jnp.asarray(a)), 2.0, backward=True)
    assert [node.op for node in g.nodes] == ["input", "sin"]
    assert_close(g["a"].output.grad, np.cos(2))
