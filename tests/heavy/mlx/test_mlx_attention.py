"""With the identity for values, MLX's fused op returns its own attention weights."""

import numpy as np
import pytest

import graphwidget as gw
from tests.libraries import need

mx = need("mlx.core")


def random(*shape):
    return mx.array(np.random.default_rng(shape).normal(size=shape).astype(np.float32))


CASES = {
    "plain": {},
    "causal": {"mask": "causal"},
    "boolean mask": {"mask": mx.array(np.tri(3, 4, -1, dtype=bool))},
    "added mask": {"mask": random(4)},
    "sinks": {"sinks": random(4)},
    "sinks first": {"sinks": random(4), "mask": random(3, 4)},
}


@pytest.mark.parametrize("options", CASES.values(), ids=CASES)
def test_grouped_heads(options):
    def attend(query, key, value):
        return mx.fast.scaled_dot_product_attention(query, key, value, scale=0.6, **options)

    query, key = random(2, 4, 3, 8), random(2, 2, 4, 8)
    g = gw.trace(attend, (query, key, key))
    expected = attend(query, key, mx.broadcast_to(mx.eye(4), (2, 2, 4, 4)))
    np.testing.assert_allclose(g.outputs[0].producer.attention(), expected, atol=1e-5)
