"""What the kernel works out for the inspector: pooled pictures, rankings and labels."""

import base64
import json
import re

import numpy as np
import pytest

from graphwidget import Graph, GraphView
from graphwidget.view.inspector import slices
from tests.view.test_requests import ask, holding

WORDS = [f"word{i}" for i in range(3000)]


@pytest.fixture(params=[7, 1 << 22], ids=["in pieces", "at once"])
def matrix(request, monkeypatch):
    monkeypatch.setattr(slices, "PIECE_ELEMENTS", request.param)
    return np.random.default_rng(0).integers(-20, 20, (12, 17)).astype(np.float32)


def logits():
    g = Graph()
    scores = np.random.default_rng(0).normal(size=(2, len(WORDS)))
    g.output(g.op("linear", g.input("x", np.ones((2, 4))), data=scores))
    g.name_axes("x", "batch", None)
    g.name_axes("linear", None, "vocab", labels={"vocab": WORDS})
    return g


def test_pooling_keeps_each_blocks_ends_and_its_nan(matrix):
    matrix[3, 4], matrix[11, 16] = np.nan, -np.inf
    window, part = [[1, 12, 2], [3, 17, 1]], matrix[1::2, 3:]
    ends = ask(GraphView(holding(matrix)), type="pooled", row=0, window=window, blocks=[4, 3])
    blocks = [[part[i : i + 4, j : j + 3] for j in range(0, 14, 3)] for i in (0, 4)]
    expected = [[[end(block) for block in row] for row in blocks] for end in (np.min, np.max)]
    np.testing.assert_array_equal(ends, expected)


def test_the_largest_are_those_of_a_stable_sort(matrix):
    matrix[1, 3] = -np.inf
    view, part = GraphView(holding(matrix)), matrix[1::2, 3:]
    request = {"type": "largest", "id": "1", "structure": view._structure["key"], "part": "value"}
    reply, (elements,) = view.comm.ask(**request, row=0, window=[[1, 12, 2], [3, 17, 1]])
    rows, columns = np.unravel_index(np.argsort(-part, None, "stable")[:10], part.shape)
    assert reply["indices"] == np.transpose([1 + 2 * rows, 3 + columns]).tolist()
    assert np.frombuffer(elements, "float32").tolist() == part[rows, columns].tolist()
    assert reply["logSumExp"] == pytest.approx(np.log(np.exp(part.astype(float)).sum()))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"type": "pooled", "blocks": [1]}, "each of 2 axes"),
        ({"type": "pooled", "blocks": [0, 1]}, "integers from 1"),
        ({"type": "labels", "axis": 2}, "no axis"),
        ({"type": "labels", "axis": 1, "positions": [3000]}, "from 0 to 2999"),
        ({"type": "labels", "axis": 1, "positions": list(range(3000))}, "at most 1,024"),
        ({"type": "labels", "axis": 1, "positions": [0], "sample": 2}, "no sample"),
        ({"type": "outline", "part": "attention"}, "no fused attention"),
    ],
)
def test_a_bad_request_is_explained(fields, cause):
    assert cause in ask(GraphView(logits()), row=1, window=[[0, 1, 1]] * 2, **fields)["error"]


def test_labels_go_to_a_live_view_only_when_asked_for(header_of):
    view = GraphView(logits())
    assert "word" not in str([header_of(view._structure["packet"]), header_of(view._numbers)])
    reply = ask(view, type="labels", row=1, axis=1, positions=[2999, 5])
    assert reply["texts"] == ["word2999", "word5"]


def test_a_page_carries_only_the_likeliest_of_a_vocabulary(header_of, tmp_path):
    g = logits()
    g.save(tmp_path / "g.html")
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', (tmp_path / "g.html").read_text())[1]
    carried = re.findall(r"word\d+", str(header_of(base64.b64decode(json.loads(data)["texts"]))))
    assert set(carried) == {WORDS[i] for i in np.argsort(-g.outputs[0].data)[:, :10].flat}
