import graphwidget as gw
from tests.analysis.axes.coded import CODED, MOVES, check_moves
from tests.libraries import need

paddle = need("paddle")


def test_single_ops():
    check_moves(
        lambda fn: gw.trace(fn, paddle.to_tensor(CODED)),
        paddle,
        skip=[c for c in MOVES if "keepdims" in c],
    )
