"""Results that are kept as the bytes of their storage, against PyTorch's own."""

import math
import pickle
import weakref

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.tensors import read_together
from tests.capture.pytorch.helpers import randn, torch

DTYPES = "float16 bfloat16 float32 float64 int8 uint8 int16 int32 int64 bool complex64"


def as_numpy(tensor):
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_view_has_its_own_elements_and_statistics(dtype, keeping):
    def views(x):
        h = x.abs().to(getattr(torch, dtype))
        return h, h.permute(2, 0, 1), h[1:, ::2, 3], h[2, 1, 1], h[:1].expand(7, -1, -1), h[:0]

    x = randn(3, 4, 5) * 20
    graph = pickle.loads(pickle.dumps(gw.trace(views, x)))
    dropped = gw.trace(views, x, max_bytes=0)
    for value, summary, tensor in zip(graph.outputs, dropped.outputs, views(x), strict=True):
        np.testing.assert_array_equal(value.data, as_numpy(tensor), strict=True)
        assert (value.shape, value.dtype) == (tensor.shape, dtype)
        assert (value.stats.max, value.stats.zeros) == (summary.stats.max, summary.stats.zeros)
        assert (value.stats.norm or 0) == pytest.approx(summary.stats.norm or 0, rel=1e-12)


def test_views_are_paid_for_once_and_a_write_again(keeping):
    def f(x):
        h = x * 2
        return h.t(), h[1:], h.add_(1), h.t()

    x = randn(8, 8)
    assert all(node.output.data is not None for node in gw.trace(f, x, max_bytes=3 * x.nbytes))
    graph = gw.trace(f, x, max_bytes=2 * x.nbytes)
    assert [n.name for n in graph if n.output.data is not None] == ["x", "mul", "t", "getitem"]


def test_a_negated_view_has_its_sign():
    x = torch.complex(randn(3), randn(3, seed=2))
    graph = gw.trace(lambda x: (x * 1).conj().imag, x)
    np.testing.assert_array_equal(graph.outputs[0].data, -x.imag.numpy())


def test_a_long_run_holds_none_of_the_users_storages():
    storages = []

    def chain(x):
        for _ in range(300):
            x = x + 1
            storages.append(weakref.ref(x.detach().untyped_storage()))
        return x

    graph = gw.trace(chain, torch.zeros(4))
    assert not any(storage() for storage in storages[:-1])
    assert [node.output.stats.max for node in graph.find("add")] == list(range(1, 301))
    assert [node.inputs[0].producer.op for node in graph.find("add")] == ["input"] + ["add"] * 299


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("shape", [(), (3,), (7, 19), (32, 64)])
def test_statistics_are_the_same_one_by_one_and_together(dtype, shape):
    def variants(x):
        results = []
        for scale in range(1, 9):
            h = x.to(getattr(torch, dtype)) * scale
            flipped = h.permute(tuple(range(h.dim()))[::-1])
            results += [h, flipped, h + 1000, h.relu(), h * 0, h.log(), 1 / h.relu(), h * 0 - 3]
        return results

    x = randn(math.prod(shape)).reshape(shape)
    alone, together = (gw.trace(variants, x).outputs for _ in range(2))
    with read_together([value.tensor for value in together], summarize=True):
        assert all("stats" in vars(value.tensor) for value in together)
    for single, batched, tensor in zip(alone, together, variants(x), strict=True):
        assert batched.stats == single.stats
        finite = tensor.double().numpy()[tensor.isfinite().numpy()]
        assert batched.stats.nan == tensor.isnan().sum()
        assert batched.stats.std == (pytest.approx(finite.std(), rel=1e-9) if finite.size else None)
