"""Costs as colours and as a table, against counts made by hand."""

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import choose, cluster, node, press
from tests.browser.lab import ready
from tests.libraries import need

torch = need("torch")
nn = torch.nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(5, 10)
        blocks = (nn.Sequential(nn.Linear(10, 10), nn.Tanh()) for _ in range(3))
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Linear(10, 15)

    def forward(self, x):
        return self.head(self.blocks(self.stem(x)))


@pytest.fixture(scope="module")
def graph():
    """With 100 rows: 10,000 FLOPs in the stem, 60,000 in the blocks and 30,000 in the head."""
    return gw.trace(Net(), torch.ones(100, 5))


def level(root, path):
    return cluster(root, path).locator(".gw-level")


def column(root, position):
    return root.locator(f"[data-summary-row] > td:nth-child({position})")


def row(root, path):
    return root.locator(f'[data-summary-row="{path}"]')


def test_a_folded_card_shows_its_cost_and_share(show, graph):
    root = show(graph, color_by="flops", open_clusters=[])
    expect(level(root, "blocks")).to_have_text("60 k · 60%")
    expect(level(root, "head")).to_have_text("30 k")
    # Each tanh and the next linear hold one storage: four of 4,000 bytes, and 2,000 of input.
    choose(root, "Colour by", "Saved for backward")
    expect(level(root, "blocks")).to_have_text("15.6 KiB · 88.9%")
    choose(root, "Colour by", "Time")
    expect(root.get_by_role("region", name="Legend")).to_contain_text("Not measured")
    expect(root.get_by_role("button", name="Measure time")).to_have_count(0)


def test_an_unknown_op_is_said_to_be_left_out(show):
    graph = gw.trace(lambda x: np.linalg.inv(x @ x), np.eye(3))
    root = show(graph, color_by="flops")
    expect(node(root, graph, "inv")).to_contain_text("not counted")
    press(root, "Summary")
    expect(root.locator(".gw-summary tfoot")).to_contain_text(">= 54")


def test_the_table_sorts_and_a_row_and_its_box_select_each_other(show, graph):
    root = show(graph, open_clusters=[])
    press(root, "Summary")
    labels = ["stem", "blocks", "0..2", "0", "1", "head"]
    expect(column(root, 1)).to_have_text(labels)
    expect(column(root, 4)).to_have_text(["60", "330", "330", "330", "0", "165"])
    press(root, "Parameters")
    expect(column(root, 4)).to_have_text(["330", "330", "330", "165", "60", "0"])
    expect(column(root, 1).last).to_have_text("blocks.0..2.1")
    press(root, "Parameters")
    expect(column(root, 4).first).to_have_text("0")
    press(root, "Parameters")
    expect(column(root, 1)).to_have_text(labels)

    for path in ("blocks.0", "blocks.1"):
        row(root, "blocks.0").click()
        expect(cluster(ready(root), path)).to_have_attribute("aria-selected", "true")
    press(root, "Fit")
    cluster(root, "head").locator(".gw-title").click()
    expect(root.locator('[data-summary-row][aria-selected="true"]')).to_have_count(1)
    expect(row(root, "head")).to_have_attribute("aria-selected", "true")


def test_one_steps_times_are_not_shown_for_another(show):
    view = gw.GraphView(color_by="time")
    for _ in range(2):
        graph = gw.trace(nn.Linear(2, 2), torch.ones(2))
        graph.profile(1)
        view.push(graph)
    root = show(view)
    view.close()
    expect(root.locator(".gw-level")).to_have_count(1)
    press(root, "Previous step")
    expect(root.get_by_role("region", name="Legend")).to_contain_text("were not kept")
    expect(root.locator(".gw-level")).to_have_count(0)


CELL = """
import torch, graphwidget as gw
from graphwidget.analysis.costs import totals

counted = []
totals.count_flops = lambda node, count=totals.count_flops: counted.append(node) or count(node)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 1))
g = gw.trace(model, torch.ones(2, 4), backward=lambda y: y.sum())
view = gw.GraphView(g)
view
"""


def test_costs_wait_to_be_asked_for_and_a_click_measures_the_time(lab):
    notebook = lab(CELL)
    notebook.run(0)
    root = notebook.view()
    assert notebook.evaluate("len(counted)") == 0
    press(root, "Summary")
    expect(column(root, 5)).to_contain_text(["128", "32"])
    choose(root, "Colour by", "Time")
    press(root, "Measure time")
    expect(root.locator(".gw-summary th")).to_contain_text(["Forward", "Backward"])
    cost = notebook.evaluate(
        "[g.clusters['0'].cost.seconds, g.clusters['0'].cost.backward_seconds]"
    )
    number, unit = level(ready(root), "0").text_content().split()
    seconds = float(number) * {"µs": 1e-6, "ms": 1e-3, "s": 1}[unit]
    assert seconds == pytest.approx(sum(cost), rel=0.01)
