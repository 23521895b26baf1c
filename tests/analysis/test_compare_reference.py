"""The NumPy ops that `compare` replays, against PyTorch's."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.analysis.compare.reference import evaluate, has_reference
from tests.libraries import need

torch = need("torch")
F = torch.nn.functional


def every_op(x, image, w, v, ids):
    positive = x.abs() + 1
    for name in "neg square sqrt rsqrt reciprocal exp expm1 log log1p sin cos tan tanh erf".split():  # noqa: SIM905
        getattr(positive, name)()
    for op in (F.sigmoid, F.silu, F.softplus, F.relu, F.leaky_relu, F.gelu, torch.round):
        op(x)
    yield x.floor(), x.ceil(), x.trunc(), x.sign(), F.gelu(x, approximate="tanh"), x.clamp(0, 1)
    yield 1 - x, 2 / x, 2**x, x**2, x % 3, x - v, torch.add(x, v, alpha=2), x.maximum(v) / v
    yield x.minimum(v), x.sum(), x.mean((0, 1), keepdim=True), x.cumsum(1), x.softmax(0)
    yield (
        x.log_softmax(-1),
        torch.where(x > 0, x, 0.0),
        x.masked_fill(x > 0, 1),
        F.embedding(ids, x),
    )
    yield F.linear(x, x, v), x @ x.T, torch.addmm(v, x, x, alpha=2), torch.einsum("ij,j->i", x, v)
    yield (
        F.layer_norm(x, (4,), v, v, 0.1),
        F.rms_norm(x, (4,), v, 0.1),
        F.group_norm(image, 2, v, v),
    )
    yield F.batch_norm(image, v, v.abs(), v, v), F.batch_norm(image, None, None, training=True)
    yield F.conv2d(image, w, v, (2, 1), 1, (1, 2), 2), F.conv1d(image[..., 0], w[..., 0], groups=2)
    yield F.scaled_dot_product_attention(image, image, image, is_causal=True, scale=0.3)
    yield F.scaled_dot_product_attention(x, x, x, x >= x[:, :1])
    yield F.scaled_dot_product_attention(x, x, x, x)
    yield x[1:, None, ids], x[ids], image.permute(3, 0, 2, 1), image.movedim(0, 2), image.mT
    yield x.split([1, 3], 1), x.unbind(1), x.narrow(1, -3, 2), x.select(1, 2), x.expand(2, 4, 4)
    yield torch.cat([x, positive], 1), torch.stack([x, positive], -1), x.index_select(1, ids)
    yield x.gather(1, ids[None]), image.transpose(1, 3).flatten(1)


def test_each_gives_what_pytorch_gave():
    torch.manual_seed(0)
    shapes = (4, 4), (2, 4, 7, 6), (4, 2, 3, 2), (4,)
    args = (*(torch.randn(shape, dtype=torch.float64) for shape in shapes), torch.tensor([2, 0]))
    g = gw.trace(lambda *args: list(every_op(*args)), args)
    for node in g:
        if node.kind == "op" and node.output.dtype != "bool":
            assert has_reference(node), node
            results = evaluate(node, [value.data for value in node.inputs], np.float64)
            for result, value in zip(results or [], node.outputs, strict=True):
                np.testing.assert_allclose(result, value.data, atol=1e-6, err_msg=repr(node))


@pytest.mark.parametrize("op", ["sum", "unknown"])
def test_an_op_that_is_not_what_its_name_says_raises_no_alarm(op):
    def run(dtype):
        g = gw.Graph()
        x = g.input("x", np.random.default_rng(0).normal(size=64).astype(dtype))
        g.output(g.op(op, x, data=np.prod(x.data.astype(float) ** 2) ** 0.25))
        return g

    assert gw.compare(run(np.float32), run(np.float16)).first is None
