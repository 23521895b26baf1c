import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwidget as gw
from graphwidget import Graph, GraphView
from graphwidget.analysis.masks import find_masks
from graphwidget.view.profile import BINS, profile


def ask(view, **fields):
    request = {"type": "window", "id": "1", "structure": view._structure["key"], "part": "value"}
    reply, buffers = view.comm.ask(**{**request, **fields})
    assert reply["id"] == "1"
    if buffers:
        return np.frombuffer(buffers[0], reply["dtype"]).reshape(reply["shape"])
    return reply


def holding(array):
    g = gw.Graph()
    g.input("x", array)
    return g


def test_a_window_is_the_slice(network):
    g = network()
    view, window = GraphView(g), [[1, 2, 1], [0, 3, 2], [1, 4, 1]]
    h = g["h"].output
    np.testing.assert_array_equal(ask(view, row=1, window=window), h.data[1:2, ::2, 1:])
    np.testing.assert_array_equal(
        ask(view, row=1, window=window, part="grad"), h.grad[1:2, ::2, 1:]
    )


@pytest.mark.parametrize(
    "array",
    [
        np.array([2**53 + 1, -1]),
        np.array([0.1, -0.0], np.float16),
        np.array([1.5, np.inf], ">f4"),
        np.array([True, False]),
        np.array([1 + 2j, 3], np.complex64),
    ],
    ids=lambda array: str(array.dtype),
)
def test_odd_dtypes_arrive_exactly(array):
    assert ask(GraphView(holding(array)), row=0, window=[[0, 2, 1]]).tolist() == array.tolist()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"row": -1}, "no value"),
        ({"row": True}, "no value"),
        ({"part": ["value"]}, "no part"),
        ({"part": "grad"}, "no gradient"),
        ({"side": "a"}, "other run"),
        ({"type": "eval"}, "unknown type"),
        ({"structure": "older"}, "has changed"),
        ({"step": 3}, "preview of this step"),
        ({"window": [[0, 1, 1]]}, "each of 2 axes"),
        ({"window": [[0, 1, 0], [0, 1, 1]]}, "does not fit"),
        ({"window": [[0, 601, 1], [0, 1, 1]]}, "does not fit"),
        ({"window": [[0, 1.0, 1], [0, 1, 1]]}, "does not fit"),
        ({"window": [[0, 600, 1], [0, 600, 1]]}, "at most 262,144"),
    ],
)
def test_a_bad_request_gets_an_error_under_its_id(fields, cause):
    view = GraphView(holding(np.zeros((600, 600), np.int8)))
    assert cause in ask(view, **{"row": 0, "window": [[0, 1, 1]] * 2, **fields})["error"]


def test_a_comparison_serves_both_sides_and_their_difference():
    a, b = np.array([2**53, 5, -7]), np.array([2**53 + 1, 2, -7])
    view = GraphView(gw.compare(holding(a), holding(b)))
    read = [
        ask(view, row=0, window=[[0, 3, 1]], side=side).tolist() for side in ("a", None, "diff")
    ]
    assert read == [a.tolist(), b.tolist(), [1, -3, 0]]
    assert view.color_by == "error"


@given(st.integers(0, 2**32), st.sampled_from([np.finfo(np.float32).min, -1e9, -1e4, -65504]))
def test_a_mask_constant_does_not_flatten_the_histogram(seed, fill):
    scores = np.random.default_rng(seed).normal(size=(16, 16)).astype(np.float32)
    visible = np.tril(np.ones((16, 16), bool))
    g = Graph()
    mask = g.constant("mask", np.where(visible, 0, fill).astype(np.float32))
    masked = g.op("add", g.input("scores", scores), mask, data=scores + mask.data)
    g.op("softmax", masked)
    found = profile(masked.data, find_masks(g)[masked])
    counts, edges = np.histogram(scores[visible].astype(float), BINS)
    assert found["histogram"] == {"low": edges[0], "high": edges[-1], "counts": counts.tolist()}
    assert found["masked"]["count"] == (~visible).sum()
    assert scores[tuple(found["places"]["min"])] == scores[visible].min()


def test_large_results_are_no_mask():
    found = profile(np.linspace(-1e6, 1e6, 101))
    assert (found["masked"], sum(found["histogram"]["counts"])) == (None, 101)


def test_the_first_nan_and_inf_are_located():
    array = np.zeros((3, 1 << 19), np.float32)
    array[2, 7], array[2, 9], array[1, 5] = np.nan, np.nan, -np.inf
    places = profile(array)["places"]
    assert (places["nan"], places["inf"]) == ([2, 7], [1, 5])


@pytest.mark.parametrize("array", [np.zeros((0, 3)), np.array(np.nan)], ids=["empty", "nan"])
def test_no_finite_element_gives_no_histogram(array):
    assert profile(array)["histogram"] is None
