import graphwidget as gw
from tests.libraries import need

paddle = need("paddle")
nn = paddle.nn


def test_flops_and_parameters():
    model = nn.Sequential(nn.Conv2D(3, 4, 2), nn.ReLU(), nn.Linear(5, 6))
    cost = gw.trace(model, paddle.ones((2, 3, 6, 6))).cost
    assert (cost.flops, cost.parameters) == (2 * (50 * 48 + 40 * 30), 52 + 36)
    x = paddle.ones((2, 5, 8))
    assert gw.trace(nn.MultiHeadAttention(8, 2), x).cost.flops == 2 * 10 * (4 * 64 + 2 * 5 * 8)
    assert gw.trace(nn.LSTM(8, 3), x).cost.flops == 2 * 10 * 12 * (8 + 3)
