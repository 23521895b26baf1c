import graphwidget as gw
from tests.libraries import need

mx, nn = need("mlx.core"), need("mlx.nn")


def test_flops_and_parameters():
    model = nn.Sequential(nn.Conv2d(3, 4, 2), nn.ReLU(), nn.Linear(4, 6))
    cost = gw.trace(model, mx.ones((2, 6, 6, 3))).cost
    assert (cost.flops, cost.parameters) == (2 * 50 * (48 + 24), 52 + 30)
    attention = gw.trace(nn.MultiHeadAttention(8, 2), (mx.ones((2, 5, 8)),) * 3)
    assert attention.cost.flops == 2 * 10 * (4 * 64 + 2 * 5 * 8)
