import numpy as np
import pytest

import graphwidget as gw
from graphwidget.analysis import unwritten
from graphwidget.analysis.unwritten import find_unwritten
from tests.libraries import need

torch = need("torch")
ROWS = torch.tensor([2, 0])


def sliced(out, x):
    out[1:, ::2] = x[1:, ::2]
    out[ROWS, ..., 1] = 5.0
    return out


def through_views(out, x):
    early = out.view(2, 8)
    out[2].copy_(x[2])
    torch.mul(x[0], 2, out=out[3])
    out.t()[1:2].zero_()
    out.chunk(2, dim=1)[1][0].fill_(3)
    return early


def scattered(out, x):
    out.index_copy_(0, ROWS, x[:2])
    out = out.scatter(1, torch.tensor([[0], [3]]), x)
    out[x > 13] = 1.0
    out[ROWS + 1, ROWS] = x[0, :2]
    return out.index_put_((ROWS + 1, ROWS + 1), x[0, :2]).masked_fill_(x == 7, 0)


def moved(out, x):
    out[:2] = x[:2]
    target = torch.zeros(8, 4)
    target[:] = torch.cat([out.permute(1, 0), x]).clone()
    return target[ROWS].narrow(1, 1, 3).half()


def by_an_unknown_op(out, x):
    return out.put_(ROWS, x[0, :2] + 0.123)


def whole(out, x):
    out[:] = 2 * x
    return out


@pytest.mark.parametrize(
    "write", [sliced, through_views, scattered, moved, by_an_unknown_op, whole]
)
def test_unwritten_elements_are_those_where_a_marker_would_survive(write):
    x = torch.arange(16.0).view(4, 4)
    expected = write(torch.full_like(x, torch.nan), x).isnan().numpy()
    g = gw.trace(lambda x: write(x.new_empty(4, 4), x), x)
    found = find_unwritten(g)
    assert found[g["new_empty"].output].all()
    np.testing.assert_array_equal(found.get(g.outputs[0], False), expected)


def test_a_write_counts_even_if_memory_held_that_number_before():
    def f(x):
        out = torch.empty_like(x)
        out[0] = torch.from_numpy(np.array(out.tolist()[0], np.float32))
        return out

    g = gw.trace(f, torch.ones(2, 3))
    assert find_unwritten(g)[g.outputs[0]].tolist() == [[False] * 3, [True] * 3]


def test_values_need_not_be_kept():
    g = gw.trace(lambda x: through_views(torch.empty_like(x), x), torch.ones(4, 4), max_bytes=0)
    assert find_unwritten(g)[g.outputs[0]].sum() == 4


def test_arithmetic_on_unwritten_elements_is_not_excused():
    g = gw.trace(lambda x: (torch.empty_like(x) + x, torch.empty_like(x).add_(x)), torch.ones(3))
    assert {value.producer.op for value in find_unwritten(g)} == {"empty_like"}


def test_numpy():
    def f(x):
        out = np.empty_like(x)
        out[1][:1] = 3
        np.add(x[0], 1, out=out[0])
        return out.T

    g = gw.trace(f, np.ones((2, 2)))
    assert find_unwritten(g)[g.outputs[0]].tolist() == [[False, False], [False, True]]


def test_past_the_budget_it_is_not_known_which(monkeypatch):
    monkeypatch.setattr(unwritten, "MOST_TRACKED", 8)
    g = gw.trace(lambda x: sliced(torch.empty_like(x), x), torch.ones(4, 4))
    assert find_unwritten(g)[g.outputs[0]] is None
