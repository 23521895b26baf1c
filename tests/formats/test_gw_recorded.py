"""What the recorders make survives a .gw file."""

import numpy as np
import pytest

import graphwidget as gw
from tests.formats.gw_samples import account_of
from tests.libraries import need

torch = need("torch")


def assert_survives(g, path):
    g.save(path / "run.gw")
    loaded = gw.load(path / "run.gw")
    assert account_of(loaded) == account_of(g)
    return loaded


def test_a_training_pass_with_a_live_weight(tmp_path):
    nn = torch.nn
    model = nn.Sequential(nn.Linear(600, 600), nn.BatchNorm1d(600), nn.ReLU(inplace=True))
    g = gw.trace(model, torch.randn(3, 600), backward=lambda y: y[..., :2].sum())
    unread = gw.trace(model, torch.randn(3, 600), max_bytes=0)
    before = model[0].weight.detach().numpy().copy()
    loaded = assert_survives(g, tmp_path)
    model[0].weight.data.mul_(2)
    assert np.array_equal(loaded["0.weight"].output.data, before)
    assert assert_survives(unread, tmp_path)["0.weight"].output.data is None


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x.bfloat16(),
        lambda x: x.to(torch.float8_e4m3fn),
        lambda x: x > 0,
        lambda x: torch.complex(x, x).conj(),
        lambda x: x.to_sparse(),
        lambda x: x[:0],
        lambda x: x.sum(),
        lambda x: x.to("meta") + 1,
        lambda x: x.long() + 2**53,
        lambda x: x.log() / 0,
        lambda x: x @ x,
    ],
)
@pytest.mark.parametrize("max_bytes", [0, 1 << 20])
def test_odd_tensors_and_failures(tmp_path, make, max_bytes):
    x = torch.arange(-2.0, 4.0).view(2, 3)
    assert_survives(gw.trace(make, x, errors="keep", max_bytes=max_bytes), tmp_path)


def test_a_jax_loop(tmp_path):
    jax = need("jax")

    def loop(x, key):
        noise = jax.random.normal(key, x.shape, x.dtype)
        return jax.lax.scan(lambda carry, _: (carry * noise, None), x, length=2)[0].sum()

    x = jax.numpy.ones(3, "bfloat16")
    assert_survives(gw.trace(loop, (x, jax.random.key(0)), backward=True), tmp_path)
