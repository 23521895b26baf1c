"""What an exported page carries when not everything fits, and how it names its graph."""

import base64
import gzip
import json
import re
import sys

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.view.variable_names import name_of
from graphwidget.view.wire.structure import values_in_row_order

KIB = 1024


@pytest.fixture
def g():
    """Many small weights and results between a large input, a large middle and a large output."""

    def ones(kib):
        return np.ones(kib * KIB, "uint8")

    g = gw.Graph()
    x = g.input("image", ones(100))
    for i in range(100):
        x = g.op("mul", x, g.parameter(f"w{i}", ones(4)), data=ones(100 if i == 50 else 5))
    g.output(g.op("linear", x, data=ones(100), name="logits"))
    return g


def embedded(g, path):
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text())[1]
    packet = gzip.decompress(base64.b64decode(json.loads(data)["tensors"]))
    index = json.loads(packet[4 : 4 + int.from_bytes(packet[:4], "little")])
    values = values_in_row_order(g)
    return {values[int(key.split("/")[2])].name for key in index}


def test_inputs_and_outputs_come_first_and_weights_last(g, tmp_path):
    g.save(tmp_path / "g.html", max_bytes=260 * KIB)
    names = embedded(g, tmp_path / "g.html")
    assert {"image", "logits", "mul"} <= names
    assert not {"w0", "mul_50"} & names


def test_the_selection_comes_before_all_and_what_is_too_large_blocks_nothing(g, tmp_path):
    view = gw.GraphView(g, selected=g["mul_50"].id)
    view.save_html(tmp_path / "g.html", max_bytes=150 * KIB)
    view.close()
    names = embedded(g, tmp_path / "g.html")
    assert {"mul_50", "mul"} <= names
    assert not {"image", "logits"} & names


def test_the_name_of_a_graph_evaluates_to_it(monkeypatch):
    graphs = [gw.Graph() for _ in range(6)]
    view = gw.GraphView()
    for graph, number in zip(graphs[:2], (np.nan, 1.0), strict=True):
        graph.output(graph.input("x", [number]))
        view.push(graph)
    variables = {"view": view, "g2": graphs[2], "runs": [gw.compare(graphs[3], graphs[4])]}
    monkeypatch.setitem(sys.modules, "IPython", None)
    for name, item in variables.items():
        monkeypatch.setattr(sys.modules["__main__"], name, item, raising=False)
    assert [eval(name_of(graph), variables) for graph in graphs[:5]] == graphs[:5]
    assert name_of(graphs[5]) is None
    view.close()
