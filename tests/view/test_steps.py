"""A view that shows an earlier step of its history."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget import GraphView


@pytest.fixture
def pushed(network):
    """Steps 0 to 7, of scale step / 8. The odd ones number their nodes differently."""

    def pushed(nan_at=None, **traits):
        view = GraphView(**traits)
        for step in range(8):
            view.push(network(np.nan if step == nan_at else step / 8, extra=step % 2))
        return view

    return pushed


def colors_by_step(view, header_of):
    history = view.get_state()["_history"]
    return [header_of(history["packets"][keys[2]]) for keys in history["steps"]]


def largest_input(node):
    return node.output.stats.max if node.name == "x" else None


@pytest.mark.parametrize("early", [True, False])
def test_a_function_colours_each_step_by_its_own_numbers(pushed, header_of, early):
    view = pushed(color_by=largest_input if early else "op")
    view.color_by = largest_input
    assert colors_by_step(view, header_of) == [{str(s % 2): 23 * s / 8} for s in range(8)]


def test_a_function_that_needs_the_elements_leaves_earlier_steps_uncoloured(pushed, header_of):
    view = pushed()
    with pytest.warns(UserWarning, match="7 earlier step"):
        view.color_by = lambda node: node.output.data.max()
    assert [bool(colors) for colors in colors_by_step(view, header_of)] == [False] * 7 + [True]


def test_on_select_gets_the_step_on_show(pushed, network):
    view, heard = pushed(), []
    view.on_select(heard.append)
    view.step = 4
    view.selected = "h"
    view.step = 5
    view.step = None
    expected = [network(step / 8)["h"].output for step in (4, 5, 7)]
    assert [node.name for node in heard] == ["h"] * 3
    assert [node.output.stats for node in heard] == [value.stats for value in expected]
    assert [node.output.grad_stats for node in heard] == [value.grad_stats for value in expected]
    assert heard[0].output.data is None


def test_small_values_and_large_integers_of_an_earlier_step_are_exact():
    view, heard = GraphView(), []
    view.on_select(heard.append)
    for step in range(2):
        g = gw.Graph()
        g.input("ids", np.arange(40) + 2**60 + step)
        g.input("loss", np.float32(0.1 + step))
        view.push(g)
    view.step = 0
    view.selected = "ids"
    view.selected = "loss"
    assert (heard[0].output.stats.max, heard[1].output.data) == (2**60 + 39, np.float32(0.1))


def test_focus_goes_to_the_first_nan(pushed):
    view = pushed(nan_at=2)
    view.step = None
    node = view.first_nonfinite["halves"]
    view.focus(node.outputs[1])
    assert (view.step, view.selected, view.selected_output) == (2, node.id, 1)
    view.focus(view.graph["extra"])
    assert (view.step, view.selected) == (None, view.graph["extra"].id)


def test_a_step_out_of_range_is_named(pushed, network):
    with pytest.raises(gw.GraphWidgetError, match="no step 8; the steps run from 0 to 7"):
        pushed().step = 8
    with pytest.raises(gw.GraphWidgetError, match="no step 0; there is no history"):
        GraphView(network(), step=0)


def test_thinning_keeps_the_steps_where_nans_begin(network):
    view, good, bad = GraphView(), network(), network(np.nan)
    for step in range(600):
        view.push(bad if step in (7, 101, 102, 333) else good)
    assert {7, 101, 333} <= set(view.steps)
