import graphwidget as gw
from tests.analysis.axes.coded import CODED, check_moves
from tests.analysis.axes.second_traces import written_out_attention
from tests.libraries import need

mx = need("mlx.core")


def test_single_ops():
    check_moves(lambda fn: gw.trace(fn, mx.array(CODED)), mx)


def test_a_language_model():
    written_out_attention(mx, mx.array)
