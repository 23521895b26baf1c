import os

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.contract import X, ancestors, assert_close, only
from tests.heavy.eager_contract import EagerContract
from tests.libraries import need

ms = need("mindspore")
nn, ops = ms.nn, ms.ops


class Mlp(nn.Cell):
    def __init__(self, w1, b1, w2, b2):
        super().__init__()
        self.fc1 = nn.Dense(3, 4, ms.Tensor(w1.T.copy()), ms.Tensor(b1))
        self.fc2 = nn.Dense(4, 2, ms.Tensor(w2.T.copy()), ms.Tensor(b2))

    def construct(self, x):
        return self.fc2(ops.tanh(self.fc1(x)))


class Reader(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 4)
        self.layers = nn.CellList(
            [nn.TransformerEncoderLayer(4, 2, 8, 0.0, "gelu") for _ in range(2)]
        )

    def construct(self, ids):
        x = self.embed(ids)
        for layer in self.layers:
            x = layer(x)
        a, b = ops.split(x, 2, axis=-1)
        return ops.cat([1 - a, ms.mint.mul(b, b[:, :1])], -1).mean(1).T


class TestMindSpore(EagerContract):
    is_timed = False
    framework = need("graphwidget.capture.frameworks.mindspore.compat").MindSpore()
    ops = ops

    def array(self, data):
        return ms.Tensor(data.copy())

    def gradients(self, fn, *data):
        grads = ms.grad(fn, tuple(range(len(data))))(*map(self.array, data))
        return [grad.asnumpy() for grad in grads]

    def mlp(self, *weights):
        return Mlp(*weights)

    def test_a_rerun_says_that_random_kernels_draw_anew(self):
        graph = gw.trace(lambda x: ms.ops.dropout(x, 0.5), ms.ops.ones(64))
        with pytest.warns(RuntimeWarning, match="dropout draws other random numbers"):
            graph.rerun()

    def state(self, model):
        weights = [
            (name, p.asnumpy().tobytes(), p._grad is None, p.requires_grad, len(p.hooks()))
            for name, p in model.parameters_and_names()
        ]
        cells = [(c.training, "__call__" in vars(type(c))) for _, c in model.cells_and_names()]
        library = repr(ms.Tensor.__add__), os.environ.get("MS_JIT"), ms.get_rng_state().tolist()
        return weights, cells, library

    def grad_of(self, fn, x):
        return ms.grad(fn)(x)

    def stateful(self):
        return nn.SequentialCell(nn.Dense(3, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.5)).set_train()

    def zoo(self):
        ms.set_seed(0)
        conv = [nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()]
        images = np.random.default_rng(0).random((3, 1, 4, 4), np.float32)
        yield nn.SequentialCell(*conv, nn.Dense(8, 2)), self.array(images)
        yield Reader(), ms.Tensor([[1, 2, 3], [4, 5, 8]])

    def weight_gradients(self, model, x):
        named = {name: p for name, p in model.parameters_and_names() if p.requires_grad}
        grads = ms.grad(lambda x: ops.square(model(x)).sum(), None, list(named.values()))(x)
        return {name: grad.asnumpy() for name, grad in zip(named, grads, strict=True)}

    def test_a_compiled_function_is_traced_op_by_op(self):
        @ms.jit
        def f(x):
            return ops.exp(ops.tanh(x))

        assert_close(only(gw.trace(f, self.array(X)), "tanh").output.data, np.tanh(X))

    def test_a_custom_gradient_is_respected(self):
        class Reverse(nn.Cell):
            def construct(self, x):
                return ops.exp(x)

            def bprop(self, x, result, grad):
                return (-grad,)

        reverse = Reverse()
        g = gw.trace(lambda x: (reverse(x) * 3).sum(), self.array(X), backward=True)
        assert "x" in ancestors(g.outputs[0])
        assert_close(g.clusters["reverse"].outputs[0].grad, np.full_like(X, 3))
        assert_close(g.inputs[0].grad, np.full_like(X, -3))

    def test_a_tensor_made_from_another_keeps_the_edge(self):
        g = gw.trace(lambda x: ops.exp(ms.Tensor(ops.tanh(x))), self.array(X))
        assert "x" in ancestors(g.outputs[0])

    def test_odd_tensors(self):
        def f(x):
            return x.astype(ms.bfloat16), x[:0], x.sum(), x > 0

        narrow, empty, scalar, mask = gw.trace(f, self.array(X)).outputs
        assert (narrow.dtype, mask.dtype) == ("bfloat16", "bool")
        np.testing.assert_allclose(narrow.data, X, rtol=1e-2)
        assert empty.data.shape == (0, 3)
        assert_close(scalar.data, X.sum())
