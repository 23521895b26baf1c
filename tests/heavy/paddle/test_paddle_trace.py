import numpy as np

import graphwidget as gw
from tests.capture.contract import X, ancestors, assert_close, only
from tests.heavy.eager_contract import EagerContract
from tests.libraries import need

paddle = need("paddle")
nn = paddle.nn


class Mlp(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(3, 4), nn.Linear(4, 2)

    def forward(self, x):
        return self.fc2(paddle.tanh(self.fc1(x)))


class Reader(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm = nn.Embedding(9, 4), nn.LSTM(4, 4)
        self.layers = nn.LayerList(
            [nn.TransformerEncoderLayer(4, 2, 8, 0.0, "gelu") for _ in range(2)]
        )

    def forward(self, ids):
        x, _ = self.lstm(self.embed(ids))
        for layer in self.layers:
            x = layer(x)
        a, b = paddle.split(x, 2, axis=-1)
        return paddle.concat([1 - a, b[:, ::-1] ** 2], -1).mean(1).T


class TestPaddle(EagerContract):
    framework = need("graphwidget.capture.frameworks.paddle.compat").Paddle()
    ops = paddle

    def array(self, data):
        return paddle.to_tensor(data)

    def gradients(self, fn, *data):
        inputs = [paddle.to_tensor(item, stop_gradient=False) for item in data]
        return [grad.numpy() for grad in paddle.grad(fn(*inputs), inputs)]

    def mlp(self, *weights):
        model = Mlp()
        for parameter, data in zip(model.parameters(), weights, strict=True):
            parameter.set_value(data)
        return model

    def noise(self):
        return paddle.randn([5, 3])

    def seed(self, number):
        paddle.seed(number)

    def state(self, model):
        weights = [
            (name, tensor.numpy().tobytes(), tensor.grad is None, tensor.stop_gradient)
            for name, tensor in model.state_dict().items()
        ]
        layers = [(m.training, "__call__" in vars(type(m))) for m in model.sublayers(True)]
        random_state = paddle.get_rng_state()
        draw = paddle.rand([2]).tolist()
        paddle.set_rng_state(random_state)
        return weights, layers, draw, repr(paddle._C_ops.matmul), repr(paddle.Tensor.__add__)

    def grad_of(self, fn, x):
        x.stop_gradient = False
        return paddle.grad(fn(x), x)[0]

    def stateful(self):
        return nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1D(3), nn.Dropout(0.5))

    def zoo(self):
        paddle.seed(0)
        conv = [nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten()]
        yield nn.Sequential(*conv, nn.Linear(8, 2)), paddle.rand([3, 1, 6, 6])
        yield Reader(), paddle.to_tensor([[1, 2, 3], [4, 5, 8]])

    def weight_gradients(self, model, x):
        (model(x) ** 2).sum().backward()
        return {name: p.grad.numpy() for name, p in model.named_parameters() if p.grad is not None}

    def test_a_static_layer_is_traced_op_by_op(self, model):
        static = paddle.jit.to_static(model, full_graph=True)
        assert only(gw.trace(static, self.array(X)), "tanh").output.data is not None

    def test_a_custom_gradient_is_respected(self):
        class Reverse(paddle.autograd.PyLayer):
            @staticmethod
            def forward(context, x):
                return paddle.exp(x)

            @staticmethod
            def backward(context, grad):
                return -grad

        g = gw.trace(lambda x: (Reverse.apply(x) * 3).sum(), self.array(X), backward=True)
        assert "x" in ancestors(g.outputs[0])
        assert_close(only(g, "exp").output.grad, np.full_like(X, 3))
        assert_close(g.inputs[0].grad, np.full_like(X, -3))

    def test_a_recomputed_block_gives_whole_gradients_and_stores_none(self, model):
        from paddle.distributed.fleet.utils import recompute

        def f(x):
            return recompute(model, x, preserve_rng_state=False).sum() + model(x).sum()

        g = gw.trace(f, self.array(X), backward=True)
        assert_close(g["model.fc2.bias"].output.grad, [10, 10])
        assert all(parameter.grad is None for parameter in model.parameters())

    def test_stored_gradients_stay(self, model):
        model(self.array(X)).sum().backward()
        g = gw.trace(model, self.array(X), backward=lambda y: 3 * y.sum())
        assert_close(g["fc2.bias"].output.grad, [15, 15])
        assert_close(model.fc2.bias.grad.numpy(), [5, 5])

    def test_odd_tensors(self):
        def f(x):
            return x.astype("bfloat16"), x[:0], x.sum(), x > 0

        narrow, empty, scalar, mask = gw.trace(f, self.array(X)).outputs
        assert (narrow.dtype, mask.dtype) == ("bfloat16", "bool")
        np.testing.assert_allclose(narrow.data, X, rtol=1e-2)
        assert empty.data.shape == (0, 3)
        assert_close(scalar.data, X.sum())
