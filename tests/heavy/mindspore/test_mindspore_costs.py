import numpy as np

import graphwidget as gw
from tests.libraries import need

ms = need("mindspore")
nn = ms.nn


def test_flops_and_parameters():
    model = nn.SequentialCell(nn.Conv2d(3, 4, 2, pad_mode="valid"), nn.ReLU(), nn.Dense(5, 6))
    cost = gw.trace(model, ms.Tensor(np.ones((2, 3, 6, 6), "float32"))).cost
    assert (cost.flops, cost.parameters) == (2 * (50 * 48 + 40 * 30), 48 + 36)
    x = ms.Tensor(np.ones((5, 2, 8), "float32"))
    attention = gw.trace(nn.MultiheadAttention(8, 2), (x, x, x))
    assert attention.cost.flops == 2 * 10 * (4 * 64 + 2 * 5 * 8)
    assert gw.trace(nn.LSTM(8, 3), x).cost.flops == 2 * 10 * 12 * (8 + 3)
