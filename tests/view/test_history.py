import gc
import itertools
import weakref

import numpy as np
import pytest

import graphwidget as gw
from graphwidget import GraphView
from graphwidget.view import history


def test_history_is_bounded_and_even(network):
    view, g = GraphView(), network()
    for _ in range(1000):
        view.push(g)
    steps = view.steps
    assert (len(steps), steps[0], steps[-1]) == (history.DEFAULT_STEPS, 0, 999)
    assert max(b - a for a, b in itertools.pairwise(steps)) <= 2 * 1000 / len(steps)


def test_history_is_bounded_in_bytes(network, monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 6000)
    view = GraphView()
    for _ in range(50):
        view.push(network())
    assert sum(map(len, view.get_state()["_history"]["packets"].values())) <= 6000
    assert view.steps[-1] == 49


def test_each_packet_is_sent_once_and_updates_are_throttled(network):
    view = GraphView()
    for step in range(60):
        view.push(network(scale=step / 60, extra=step % 2))
    whole = view.get_state()["_history"]
    paths = [path for data, _ in view.comm.sent for path in data.get("buffer_paths", [])]
    sent = [path[2] for path in paths if path[0] == "_history"]
    assert sorted(sent) == sorted(whole["packets"])
    assert len(sent) == 60 + 2
    assert len(view.comm.updates("_history")) < 30


def test_only_the_latest_and_the_first_bad_step_stay_whole(network):
    view, graphs = GraphView(), []
    for step in range(300):
        g = network(scale=np.nan if step in (7, 9) else 1.0)
        graphs.append(weakref.ref(g))
        view.push(g)
    gc.collect()
    assert [step for step, graph in enumerate(graphs) if graph()] == [7, 299]
    assert (view.step, view.first_nonfinite, 7 in view.steps) == (7, graphs[7](), True)


def test_a_selection_in_an_older_structure_names_the_same_node(network):
    view, heard = GraphView(), []
    view.on_select(heard.append)
    view.push(network(extra=True))
    view.push(network())
    view.set_state({"step": 0, "selected": network(extra=True)["h"].id})
    assert [(node.name, node.id) for node in heard] == [("h", network(extra=True)["h"].id)]


@pytest.mark.parametrize("step", [5, 4, 1.5, True])
def test_steps_must_rise(network, step):
    view = GraphView()
    view.push(network(), step=5)
    with pytest.raises(gw.GraphWidgetError, match="above 5"):
        view.push(network(), step=step)
    assert view.steps == (5,)


def test_assigning_a_graph_ends_the_history(network):
    view = GraphView()
    view.push(network(scale=np.nan))
    view.graph = network()
    assert (view.steps, view.step, view._history["steps"]) == ((), None, [])
