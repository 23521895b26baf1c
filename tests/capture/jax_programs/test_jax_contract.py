import numpy as np

from tests.capture.contract import RecorderContract
from tests.libraries import need

jax = need("jax")
nnx = need("flax.nnx")
jnp = jax.numpy


class MLP(nnx.Module):
    def __init__(self, *weights):
        self.fc1, self.fc2 = self._linear(*weights[:2]), self._linear(*weights[2:])

    @staticmethod
    def _linear(w, b):
        layer = nnx.Linear(*w.shape, rngs=nnx.Rngs(0))
        layer.kernel, layer.bias = nnx.Param(jnp.asarray(w)), nnx.Param(jnp.asarray(b))
        return layer

    def __call__(self, x):
        return self.fc2(jnp.tanh(self.fc1(x)))


class TestJax(RecorderContract):
    is_timed = False
    ops = jnp
    array = staticmethod(jnp.asarray)
    mlp = MLP

    def gradients(self, fn, *data):
        return [np.asarray(grad) for grad in jax.grad(fn, range(len(data)))(*data)]

    def state(self, model):
        weights = [leaf.tolist() for leaf in jax.tree.leaves(nnx.state(model))]
        return weights, vars(MLP)["__call__"], vars(nnx.Linear)["__call__"]
