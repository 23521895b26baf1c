import graphwidget as gw
from tests.analysis.axes.coded import CODED, PRODUCTS, check_moves
from tests.libraries import need

ms = need("mindspore")


def test_single_ops():
    check_moves(
        lambda fn: gw.trace(fn, ms.Tensor(CODED)),
        need("mindspore.numpy"),
        skip=[c for c in PRODUCTS if "einsum" in c],
    )
