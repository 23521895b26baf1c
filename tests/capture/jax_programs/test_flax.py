import gc
import weakref

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.contract import X, assert_close
from tests.libraries import need

jax = need("jax")
nn = need("flax.linen")
nnx = need("flax.nnx")
jnp = jax.numpy


class LinenBlock(nn.Module):
    @nn.compact
    def __call__(self, x):
        dense = nn.Dense(3, name="dense")
        return nn.LayerNorm()(dense(nn.relu(dense(x))))


class LinenNet(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(2, name="head")(LinenBlock(name="block")(x))


class Net(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.layers = getattr(nnx, "List", list)([nnx.Linear(3, 3, rngs=rngs) for _ in range(2)])
        self.layers[1].kernel = self.layers[0].kernel
        self.norm = nnx.BatchNorm(3, rngs=rngs)
        self.drop = nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.drop(self.norm(x))


def energy(y):
    return (y**3).sum()


def numbers_in(model):
    leaves = jax.tree.leaves(nnx.state(model, nnx.Not(nnx.RngKey)))
    return [np.asarray(leaf).tolist() for leaf in leaves]


@pytest.mark.parametrize("jit", [False, True])
def test_linen_modules_are_clusters_with_true_gradients(jit):
    model = LinenNet()
    variables = model.init(jax.random.key(0), X)
    apply = jax.jit(model.apply) if jit else model.apply
    apply(variables, X)
    g = gw.trace(apply, (variables, X), backward=energy)
    prefix = "apply.LinenNet." if jit else ""
    for path in ("block.dense", "block.dense#2", "block.LayerNorm_0", "head"):
        assert g.clusters[prefix + path].nodes
    assert g.clusters[prefix + "block"].class_name == "LinenBlock"
    expected = jax.grad(lambda v: energy(model.apply(v, X)))(variables)["params"]
    kernel = g["variables.params.block.dense.kernel"]
    assert (kernel.kind, kernel.cluster.path) == ("parameter", prefix + "block.dense")
    assert_close(kernel.output.grad, expected["block"]["dense"]["kernel"])

    graph = weakref.ref(g)
    del g, kernel
    gc.collect()
    assert graph() is None


def test_a_linen_module_must_be_bound():
    model = nn.Dense(2)
    with pytest.raises(gw.GraphWidgetError, match=r"model\.apply"):
        gw.trace(model, X)
    g = gw.trace(model.bind(model.init(jax.random.key(0), X)), X, backward=jnp.sum)
    assert_close(g["params.bias"].output.grad, np.full(2, 5))


@pytest.mark.parametrize("way", ["module", "method", "argument", "closure", "jit"])
def test_nnx_state_is_left_alone_however_the_model_is_reached(way):
    model = Net()
    before = numbers_in(model)
    fn, args, prefix = {
        "module": (model, X, ""),
        "method": (model.__call__, X, ""),
        "argument": (lambda model, x: model(x), (model, X), "model."),
        "closure": (lambda x: model(x), X, "model."),
        "jit": (nnx.jit(lambda model, x: model(x)), (model, X), "model."),
    }[way]
    g = gw.trace(fn, args, backward=energy)
    assert numbers_in(model) == before
    assert_close(g.outputs[0].data, Net()(X))
    expected = nnx.grad(lambda model: energy(model(X)))(Net())
    [kernel] = jax.tree.leaves(expected["layers"][0]["kernel"])
    assert_close(g[f"{prefix}layers.0.kernel"].output.grad, kernel)
    [layers] = (cluster for cluster in g.clusters.values() if cluster.label == "layers")
    assert [(c.label, c.class_name) for c in layers.children] == [("0", "Linear"), ("1", "Linear")]


def test_a_training_step_may_close_over_its_optimizer_and_random_keys():
    optax = need("optax")
    rngs = nnx.Rngs(0)
    model = nnx.Linear(3, 3, rngs=rngs)
    optimizer = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)

    def step(x):
        x = nnx.Dropout(0.5)(x, rngs=rngs)
        grads = nnx.grad(lambda model: model(x).sum())(model)
        # Up to Flax 0.10, an optimizer holds its model.
        optimizer.update(*[grads] if hasattr(optimizer, "model") else [model, grads])
        return model.kernel[...]

    before = [numbers_in(item) for item in (model, optimizer, rngs)]
    g = gw.trace(step, X)
    assert [numbers_in(item) for item in (model, optimizer, rngs)] == before
    assert_close(g.outputs[0].data, step(X))


@pytest.mark.parametrize("closure", [False, True])
def test_a_weight_that_two_modules_share_has_the_whole_gradient(closure):
    a, b = (nnx.Linear(3, 3, rngs=nnx.Rngs(0)) for _ in range(2))
    b.kernel = a.kernel
    fn, args = (lambda x: b(a(x)), X) if closure else (lambda a, b, x: b(a(x)), (a, b, X))
    g = gw.trace(fn, args, backward=energy)
    [node] = (node for node in g.nodes if node.name.endswith("kernel"))
    assert_close(node.output.grad, jax.grad(lambda w: energy(X @ w @ w))(a.kernel[...]))


def test_a_module_that_is_merged_inside_the_function_has_its_clusters():
    rngs = nnx.Rngs(0)
    definition, state = nnx.split(nnx.Sequential(nnx.Linear(3, 3, rngs=rngs)))
    g = gw.trace(lambda params, x: nnx.merge(definition, params)(x), (state, X))
    assert g.outputs[0].producer.cluster.path == "Sequential.layers.0"
    assert "__wrapped__" not in vars(nnx.Linear.__call__)
