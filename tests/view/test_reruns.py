"""The view's buttons that run the call again, against the same edits made by hand."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget import progress
from tests.libraries import need
from tests.view.test_requests import ask, holding

X = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
WINDOW = [[1, 2, 1], [0, 3, 2], [0, 4, 1]]
BY_HAND = {"zero": lambda x: 0, "scale": lambda x: x * -1.5, "mean": np.mean}


def run(view, action, name=None, **fields):
    """The reports that the page gets."""
    if name is not None:
        fields["row"] = [value.name for value in view._frame.values].index(name)
    view.comm.sent.clear()
    message = {"type": "run", "id": "1", "structure": view._structure["key"], "action": action}
    view.comm.ask(**{**message, **fields})
    return [data["content"] for data, _ in view.comm.sent if data["method"] == "custom"]


def traced(library="numpy", **options):
    module = need(library)
    x = module.tensor(X) if library == "torch" else module.asarray(X)
    return gw.trace(lambda x: module.exp(module.tanh(x)), x, **options)


@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
@pytest.mark.parametrize("window", [None, WINDOW], ids=["whole", "slice"])
@pytest.mark.parametrize("edit", BY_HAND)
def test_an_edit_and_its_python_do_what_they_say(library, window, edit):
    g = traced(library)
    view = gw.GraphView(g)
    assert run(view, "edit", "tanh", edit=edit, factor=-1.5, window=window)[-1]["run"] == "done"
    hidden, index = np.tanh(X), np.s_[1, ::2] if window else ...
    hidden[index] = BY_HAND[edit](hidden[index])
    np.testing.assert_allclose(view.graph.outputs[0].data, np.exp(hidden), rtol=1e-5)

    variables = {"g": g}
    exec(ask(view, type="python")["code"], variables)
    np.testing.assert_array_equal(variables["edited"].outputs[0].data, view.graph.outputs[0].data)


def test_edits_add_up_and_one_step_goes_back():
    g = traced()
    view = gw.GraphView(g, color_by="zeros", selected="tanh")
    run(view, "edit", "tanh", edit="zero", window=WINDOW)
    assert (view.graph[view.selected].op, view.color_by) == ("edit", "error")
    run(view, "edit", "edit", edit="scale", factor=2, window=[[0, 1, 1], *WINDOW[1:]])
    hidden = np.tanh(X)
    hidden[1, ::2], hidden[0, ::2] = 0, 2 * hidden[0, ::2]
    np.testing.assert_array_equal(view.graph.outputs[0].data, np.exp(hidden))
    variables = {"g": g}
    exec(ask(view, type="python")["code"], variables)
    np.testing.assert_array_equal(variables["edited"].outputs[0].data, np.exp(hidden))
    original = ask(view, row=len(view._frame.values) - 1, side="a", window=WINDOW)
    np.testing.assert_array_equal(original, np.exp(np.tanh(X))[1:, ::2])

    run(view, "back")
    assert (view.graph, view.color_by, view.selected) == (g, "zeros", g["tanh"].id)


def test_a_recompute_reports_its_progress_and_fills_both_runs(monkeypatch):
    monkeypatch.setattr(progress, "REFRESH_SECONDS", 0)
    x = np.linspace(0, 1, 1000)
    g = gw.trace(lambda x: np.exp(np.tanh(x)), x, max_bytes=0)
    view = gw.GraphView(g)
    shares = [report["share"] for report in run(view, "recompute", "tanh") if "share" in report]
    assert shares == sorted(shares) and shares[0] < shares[-1] <= 1
    np.testing.assert_array_equal(g["tanh"].output.data, np.tanh(x))

    run(view, "edit", "tanh", edit="zero")
    run(view, "recompute", "exp")
    row = len(view._frame.values) - 1
    difference = ask(view, row=row, side="diff", window=[[0, 1000, 1]])
    np.testing.assert_array_equal(difference, 1 - np.exp(np.tanh(x)))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"edit": "lambda x: x"}, "one of zero, scale, mean"),
        ({"edit": "scale", "factor": "2"}, "finite number"),
        ({"edit": "zero", "window": [[0, 9, 1]] * 3}, "does not fit"),
        ({"edit": "zero", "structure": "older"}, "has changed"),
    ],
)
def test_a_choice_off_the_list_changes_nothing(fields, cause):
    g = traced()
    view = gw.GraphView(g)
    assert cause in run(view, "edit", "tanh", **fields)[-1]["error"]
    assert view.graph is g


def test_a_graph_without_a_call_points_to_keep():
    assert "keep=" in run(gw.GraphView(holding(X)), "edit", "x", edit="zero")[-1]["error"]
