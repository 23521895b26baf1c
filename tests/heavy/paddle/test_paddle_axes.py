import graphwidget as gw
from tests.analysis.axes.coded import CODED, check_moves
from tests.libraries import need

paddle = need("paddle")


def test_single_ops():
    check_moves(lambda fn: gw.trace(fn, paddle.to_tensor(CODED)), paddle)
