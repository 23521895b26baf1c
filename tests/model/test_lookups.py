"""Finding a graph's parts, and reading them, from Python."""

from unittest.mock import Mock

import numpy as np
import pytest

import graphwidget as gw
from tests.libraries import need


@pytest.fixture
def g():
    g = gw.Graph()
    x = g.input("x", [1.0, 2.0])
    for label in ("h[0]", "h[1]", "h?"):
        with g.cluster(label), g.cluster("mlp"):
            x = g.op("conv2d" if label == "h[0]" else "conv1d", x, data=[3.0, 4.0])
    g.output(x, name="logits")
    g.output(g.multi_op("max", x, data=[4.0, 1])[1], name="best")
    return g


def test_an_output_by_its_name(g):
    assert "logits" in g
    assert g["logits"].output is g.outputs[0]
    assert "best" not in g
    with pytest.raises(KeyError, match=r"use g.outputs\[1\]"):
        g["best"]


def test_a_path_points_to_the_clusters(g):
    with pytest.raises(KeyError, match=r"use g.clusters\['h\?.mlp'\]"):
        g["h?.mlp"]
    with pytest.raises(KeyError, match=r"Did you mean 'h\?.mlp'.*in g.clusters"):
        g["h?.mpl"]


def test_globs(g):
    def names(*args, **kwargs):
        return [node.name for node in g.find(*args, **kwargs)]

    assert names("conv?d") == names(cluster="*.mlp") == ["conv2d", "conv1d", "conv1d_1"]
    assert names("*1d", "h[?]") == ["conv1d"]
    assert names(cluster="h?") == ["conv1d_1"]
    assert names("relu*") == []
    with pytest.raises(KeyError, match="no cluster"):
        g.find(cluster="block*")


def test_tab_completion(g):
    completer = need("IPython.core.completer")
    namespace = {"g": g, "clusters": g.clusters}
    complete = completer.IPCompleter(Mock(), namespace=namespace, use_jedi=False)

    def offered(text):
        complete.line_buffer = complete.text_until_cursor = text
        return {key.rstrip("']") for key in complete.dict_key_matches(text.partition("'")[2])}

    assert offered("g['lo") == {"logits"}
    assert offered("g['conv1") == {"conv1d", "conv1d_1"}
    assert len(offered("clusters['h")) == 6


def test_reprs_give_the_module(g):
    assert repr(g["conv2d"]) == "<Node 1 'conv2d': conv2d(x) -> float64[2], in h[0].mlp>"
    assert repr(g["conv2d"].output).endswith(", in h[0].mlp>")


def test_a_value_is_an_array(g):
    value = g["logits"].output
    np.testing.assert_array_equal(np.asarray(value), [3.0, 4.0], strict=True)
    assert np.asarray(value, "int8").dtype == "int8"
    np.array(value)[0] = 9
    assert value.data[0] == 3
    with pytest.raises(gw.GraphWidgetError, match="'y' has no elements: the graph knows at most"):
        np.asarray(g.input("y", shape=(2,)))
    with pytest.raises(gw.GraphWidgetError, match="only its statistics were kept"):
        np.asarray(gw.trace(np.tanh, np.ones(999), max_bytes=0).outputs[0])
