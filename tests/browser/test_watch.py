"""A training loop in JupyterLab, seen while its cell is still running."""

import pytest
from playwright.sync_api import expect

from tests.browser import jobs
from tests.browser.lab import ready
from tests.libraries import need

need("torch")

LOOP = """
import os, time, torch
import graphwidget as gw

def wait_for(gate):
    while not os.path.exists(f"{GATES}/{gate}"):
        time.sleep(0.05)

torch.manual_seed(0)
block = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh())
model = torch.nn.Sequential(block, torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
with gw.watch(model, every=2) as view:
    display(view)
    for step in range(30):
        if step in (5, 15, 25):
            wait_for(step)
        x = torch.full((3, 4), float("nan") if step == 20 else step + 0.5)
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
"""
INPUT = '[data-node-id="0"]'


@pytest.fixture
def training(lab, tmp_path):
    notebook = lab(f"GATES = {str(tmp_path)!r}" + LOOP)
    notebook.start(0)
    root = notebook.view()
    root.locator(INPUT).wait_for()
    return notebook, ready(root), lambda step: (tmp_path / str(step)).touch()


def test_the_picture_changes_in_mid_loop(training):
    notebook, root, release = training
    inspector = root.locator("[data-inspector]")
    root.locator(INPUT).click()
    expect(inspector).to_contain_text("4.5")
    root.locator('[data-cluster-toggle="0"]').click()
    expect(root.locator('[data-cluster-path="0"]')).to_have_attribute("aria-expanded", "false")
    place = ready(root).locator(INPUT).bounding_box()

    release(5)
    expect(inspector).to_contain_text("14.5")
    assert root.locator(INPUT).bounding_box() == place
    expect(root.locator('[data-cluster-path="0"]')).to_have_attribute("aria-expanded", "false")

    slider = root.get_by_role("slider", name="Step")
    slider.press("Home")
    slider.press("ArrowRight")
    expect(inspector).to_contain_text("2.5")

    release(15)
    release(25)
    notebook.finish(0)
    assert notebook.evaluate("view.steps") == list(range(0, 30, 2))


def test_the_first_nan_is_shown_and_survives_a_reload(training):
    notebook, root, release = training
    release(5)
    release(15)
    expect(root.get_by_role("alert")).to_contain_text("NaN")
    release(25)
    notebook.finish(0)
    notebook.reload()
    root = notebook.view()
    expect(root.get_by_role("alert")).to_contain_text("NaN")
    root.get_by_role("slider", name="Step").press("Home")
    expect(root.get_by_role("alert")).to_have_count(0)
    notebook.eventually("view.step", 0)


def test_the_history_goes_into_the_exported_page(show):
    namespace = jobs.built()
    view = namespace["view"]
    for step in range(3):
        view.push(namespace["network"](scale=step + 1.0), step=10 * step)
    view.selected = "h"
    root = show(view)
    jobs.read_beyond_the_preview(root, scale=3.0)
    root.get_by_role("slider", name="Step").press("Home")
    expect(root.locator("[data-inspector]")).to_contain_text("47.1")
