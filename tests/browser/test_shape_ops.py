"""Runs of shape ops fold into marks on their edges, and come back when they matter."""

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import choose, in_view, node, press
from tests.browser.lab import ready


def heads(x):
    split = np.tanh(x).reshape(2, 2, 3).transpose(1, 0, 2)
    return np.exp(split[:, None])[:, :, 1:].reshape(-1)


@pytest.fixture
def graph():
    return gw.trace(heads, np.arange(12.0).reshape(2, 6))


def marks(root):
    return root.locator('[data-group="shape"][aria-expanded="false"]')


def ops_shown(root, graph):
    return [n.op for n in graph.nodes if n.kind == "op" and node(root, graph, n.name).count()]


FOLDED = ["tanh", "exp", "getitem", "reshape"]
ALL = ["tanh", "reshape", "transpose", "getitem", "exp", "getitem", "reshape"]


def test_a_run_is_a_mark_that_opens_and_folds_on_a_click(show, graph):
    root = show(graph)
    assert ops_shown(root, graph) == FOLDED
    hint = marks(root).locator("title")
    expect(hint).to_contain_text("reshape → transpose → getitem")
    expect(hint).to_contain_text("2\u00d76 → 2\u00d71\u00d72\u00d73")
    press(root, "Open all")
    marks(root).click()
    assert ops_shown(ready(root), graph) == ALL
    root.locator('[data-group="shape"] .gw-glyph').click()
    assert ops_shown(ready(root), graph) == FOLDED


def test_the_trait_and_the_menu_bring_the_boxes_back(show, graph):
    root = show(graph, show_shape_ops=True)
    assert ops_shown(root, graph) == ALL
    expect(root.locator('[data-group="shape"]')).to_have_count(0)
    choose(root, "More", "Show shape ops")
    assert ops_shown(root, graph) == FOLDED


@pytest.mark.parametrize("traits", [{"selected": "transpose"}, {"expanded": ["transpose"]}])
def test_an_op_in_use_keeps_its_box_until_its_run_is_folded(show, graph, traits):
    root = show(graph, **traits)
    press(root, "Fold all")
    expect(node(root, graph, "transpose")).to_be_visible()
    root.locator('[data-group="shape"] .gw-header > .gw-glyph').click()
    assert ops_shown(ready(root), graph) == FOLDED
    expect(root.locator("[data-inspector]")).to_have_count(0)


def test_search_and_focus_unfold_to_an_op(show, page, graph):
    root = show(graph)
    root.get_by_role("combobox").fill("transpose")
    expect(marks(root)).to_have_attribute("data-hit", "true")
    page.keyboard.press("Enter")
    expect(node(ready(root), graph, "transpose")).to_have_attribute("aria-selected", "true")

    view = gw.GraphView(graph)
    view.focus("transpose")
    root = show(view)
    view.close()
    assert in_view(root, node(root, graph, "transpose"))


def test_the_keyboard_opens_a_mark(show, page, graph):
    root = show(graph)
    root.get_by_role("tree").focus()
    for key in ("Home", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(node(root, graph, "transpose")).to_be_visible()


def test_a_blamed_op_keeps_its_box(show):
    graph = gw.Graph()
    x = graph.input("x", np.ones(2))
    bad = graph.op("reshape", x, data=np.array([[1, np.nan]]), name="bad")
    turned = graph.op("transpose", bad, data=bad.data.T)
    graph.output(graph.op("exp", turned, data=np.exp(turned.data)))
    root = show(graph)
    expect(node(root, graph, "bad")).to_have_attribute("data-fault", "origin")
    expect(marks(root).locator("title")).to_contain_text("NaN")


def test_the_op_that_raised_keeps_its_box(show):
    graph = gw.trace(lambda x: np.exp(x.T.reshape(5)), np.ones((2, 3)), errors="keep")
    root = show(graph)
    expect(node(root, graph, graph.error.node.name)).to_have_attribute("data-fault", "raised")
    expect(marks(root)).to_have_count(1)
