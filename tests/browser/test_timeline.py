"""The timeline and the curves of a run with a history."""

import numpy as np
import pytest
from playwright.sync_api import expect

from graphwidget import Graph, GraphView
from tests.browser.panels import (
    button,
    digits,
    index_field,
    inspect,
    readout,
    statistic,
    type_index,
)

BASE = np.random.default_rng(0).uniform(1, 2, size=(3, 5, 5)).astype(np.float32)


def step_graph(step, poisoned=False):
    g = Graph("run")
    if step == 20:
        g.input("extra", np.zeros(2))
    data = BASE * np.float32(step + 1)
    x = g.input("x", BASE)
    g.output(g.op("mul", x, data=data * np.nan if poisoned else data, grad=1 / data, name="h"))
    return g


@pytest.fixture
def view():
    view = GraphView(Graph("run"))
    for step in (0, 10, 20, 30, 40):
        view.push(step_graph(step, poisoned=step == 30), step=step)
    yield view
    view.close()


def test_curves_follow_a_value_through_steps_of_another_structure(show, view):
    root = show(view)
    inspector = inspect(root, "h")
    for position, step in ((2, 20), (0, 0), (4, 40)):
        root.get_by_role("slider", name="Step").fill(str(position))
        expect(root.locator("[data-step]")).to_have_attribute("data-step", str(step))
        expect(inspector.locator("h2")).to_have_text("h")
        data = BASE.astype(float) * (step + 1)
        assert statistic(inspector, "mean") == pytest.approx(data.mean())
        for part, array in (("value", data), ("grad", 1 / data)):
            number = inspector.locator(f'[data-curve="{part}"] figcaption b').get_attribute("title")
            assert float(number) == pytest.approx(np.linalg.norm(array))
    assert inspector.locator('[data-curve="grad"] path').get_attribute("d").count("L") == 4
    expect(inspector.locator('[data-curve="value"] .gw-curve-nan')).to_have_count(1)


def test_a_marked_step_shows_its_blame_and_the_viewer_keeps_its_place(show, view):
    root = show(view)
    inspector = inspect(root, "h")
    type_index(inspector, "[2, 4, 3]")
    button(root, "NaN or Inf at step 30").click()
    expect(root.locator('[data-banner="finding"]')).to_be_visible()
    expect(readout(inspector)).to_have_text("NaN")
    button(root, "Previous step").click()
    expect(inspector).to_contain_text("Earlier steps keep only")
    button(root, "Latest").click()
    expect(button(root, "Latest")).to_have_attribute("aria-pressed", "true")
    expect(index_field(inspector)).to_have_value("[2, :, :]")
    expect(readout(inspector)).to_have_text(digits(BASE[2, 4, 3] * np.float32(41)))
