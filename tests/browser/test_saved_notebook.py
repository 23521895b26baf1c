"""What a notebook shows without its kernel, and when a view lets go of its graph."""

import base64
import io
import json
import os
import re
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import jobs
from tests.browser.jobs import BUILD, TOGGLE, H
from tests.browser.lab import PROJECT, ready, write_notebook

SAVED = ".graphwidget-saved"
PICTURE = f"{SAVED} img"
COUNTED = """
import weakref
graphs = weakref.WeakSet()

def counted():
    graphs.add(g := network())
    return g
"""


def pixels(png, size):
    pillow = pytest.importorskip("PIL.Image")
    image = pillow.open(io.BytesIO(png)).convert("L")
    return np.asarray(image.resize(size, pillow.Resampling.BOX), float)


def wait_for_picture(page, root, number=0):
    """Until the saved picture has stopped changing, and has the canvas that is on screen."""
    last = None
    for _ in range(30):
        page.wait_for_timeout(1000)
        source = page.locator(PICTURE).nth(number).get_attribute("src")
        # A view that lies between two pixels differs along a few lines.
        if source == last and differing_patches(source, ready(root)) <= 8:
            return source
        last = source
    raise AssertionError(f"{differing_patches(source, root)} patches differ from the screen")


def differing_patches(source, root):
    """Of 8 × 8 pixels, apart from the toolbar and the zoom buttons, which a picture leaves out."""
    screen = root.screenshot()
    whole, canvas = root.bounding_box(), root.get_by_role("tree").bounding_box()
    size = round(whole["width"] / 8), round(whole["height"] / 8)
    top = round((canvas["y"] - whole["y"]) / 8) + 1
    part = np.s_[top : top + int(canvas["height"] / 8) - 2, 1 : int(canvas["width"] / 8) - 8]
    saved = pixels(base64.b64decode(source.split(",")[1]), size)
    return (np.abs(saved - pixels(screen, size))[part] > 24).sum()


def reopen_without_kernel(notebook, jupyter):
    notebook.command("docmanager:save")
    jupyter.shut_down_kernels()
    notebook.page.reload()


def test_saving_works_while_the_view_has_the_focus(lab, page):
    notebook = lab(BUILD + "view")
    notebook.run(0)
    wait_for_picture(page, notebook.view())
    notebook.view().get_by_role("tree").focus()
    page.keyboard.press("Control+s")
    page.wait_for_function(f"!{notebook.PANEL}.context.model.dirty")
    assert "data:image/png" in notebook.path.read_text()


def test_a_reopened_notebook_shows_the_last_picture(lab, jupyter, page):
    notebook = lab(BUILD + "view", "display(gw.GraphView(g, height=200))")
    notebook.run(0)
    notebook.run(1)
    notebook.activate(0)
    first = wait_for_picture(page, notebook.view())
    # A reload makes JupyterLab forget display ids.
    notebook.reload()
    root = notebook.view()
    root.locator(TOGGLE).click()
    expect(root.locator(H)).to_be_visible()
    page.mouse.move(0, 0)
    wait_for_picture(page, notebook.view(1), 1)
    last = wait_for_picture(page, root)
    assert last != first
    expect(page.locator(f"{SAVED}:visible")).to_have_count(0)

    reopen_without_kernel(notebook, jupyter)
    expect(page.locator(f"{PICTURE}:visible")).to_have_count(2)
    expect(page.locator(PICTURE).first).to_have_attribute("src", last)
    expect(page.locator(SAVED).first).to_contain_text("Run this cell")
    expect(page.get_by_text("model not found").first).to_be_attached()
    expect(page.get_by_text("model not found").first).to_be_hidden()
    cells = json.loads(notebook.path.read_text())["cells"]
    assert all(len(json.dumps(cell["outputs"])) < 300_000 for cell in cells)


def test_a_host_that_hides_its_notebook_gets_the_picture_from_the_kernel(lab, page):
    notebook = lab(BUILD + "view.height = 1500", "view")
    notebook.run(0)
    notebook.execute("view.selected = g.input('noise', np.random.rand(300, 300))")
    # Only the page's own search for outputs iterates over them from a blob.
    page.evaluate(f"""() => {{
        const cells = {notebook.PANEL}.model.cells, all = cells[Symbol.iterator].bind(cells);
        cells[Symbol.iterator] = () => (new Error().stack.includes("blob:") ? [].values() : all());
    }}""")
    notebook.run(1)
    root = notebook.view()
    expect(page.locator(PICTURE)).to_be_attached()
    first = page.locator(PICTURE).get_attribute("src")
    root.locator(TOGGLE).click()
    expect(page.locator(PICTURE)).not_to_have_attribute("src", first)
    expect(page.locator(SAVED)).to_be_hidden()
    outputs = page.evaluate(f"{notebook.PANEL}.content.widgets[1].model.outputs.toJSON()")
    assert "5 nodes" in outputs[0]["data"]["text/plain"]
    assert len(json.dumps(outputs)) < 300_000

    notebook.execute("view.close()")
    expect(page.locator(SAVED)).to_have_count(0)


def test_an_untrusted_notebook_shows_the_picture_and_explains_a_snapshot(lab, jupyter, page):
    notebook = lab(BUILD + "view", "view.snapshot()")
    notebook.run(0)
    wait_for_picture(page, notebook.view())
    notebook.run(1)
    notebook.command("docmanager:save")
    jupyter.shut_down_kernels()
    # Any edit from outside breaks the signature.
    notebook.path.write_text(notebook.path.read_text().replace("view.snapshot()", "changed"))
    page.reload()
    expect(page.locator(PICTURE)).to_be_visible()
    expect(page.get_by_text("the notebook is not trusted")).to_be_visible()
    expect(page.locator(".jp-OutputArea iframe")).to_have_count(0)


def test_a_reload_in_mid_run_says_so_and_the_view_returns(lab, page, tmp_path):
    gate = tmp_path / "go"
    loop = f"""import os, time
display(view)
for step in range(3): view.push(network(step + 1.0))
while not os.path.exists({str(gate)!r}): time.sleep(0.05)"""
    notebook = lab(BUILD + loop)
    notebook.start(0)
    root = notebook.view()
    expect(root.locator("[data-step]")).to_have_attribute("data-step", "2")
    wait_for_picture(page, root)
    notebook.command("docmanager:save")
    page.reload()
    expect(page.locator(PICTURE)).to_be_visible()
    expect(page.locator(SAVED)).to_contain_text("still running")
    gate.touch()
    expect(notebook.view().locator("[data-step]")).to_have_attribute("data-step", "2")
    expect(page.locator(SAVED)).to_be_hidden()


def test_saved_widget_state_holds_every_step(lab, jupyter, page):
    manager = "@jupyter-widgets/jupyterlab-manager:plugin"
    jupyter.configure(manager, saveState=True)
    try:
        notebook = lab(BUILD + "view")
        notebook.run(0)
        for step in range(5):
            notebook.execute(f"view.push(network({step + 1}))")
            expect(notebook.view().locator(f'[data-step="{step}"]')).to_be_visible()
        reopen_without_kernel(notebook, jupyter)
        expect(notebook.view().get_by_role("slider", name="Step")).to_have_attribute("max", "4")
        expect(page.locator(SAVED)).to_be_hidden()
    finally:
        jupyter.configure(manager)


def test_views_without_an_output_or_a_variable_let_go(lab, page):
    notebook = lab(
        BUILD + COUNTED + "kept = gw.GraphView(counted(), open_clusters=[]); display(kept)",
        "display(gw.GraphView(counted(), open_clusters=[]))",
        "display(kept)",
    )
    notebook.run(0)
    for _ in range(20):
        notebook.run(1)
    notebook.eventually("len(graphs)", 2)

    # Neither moving a cell nor a reload ends a view that only its output holds.
    notebook.activate(1)
    notebook.command("notebook:move-cell-up")
    page.wait_for_timeout(1500)
    notebook.execute("import gc; gc.collect()")
    notebook.reload()
    jobs.do_every_job(notebook.view(0))

    notebook.view(1)
    notebook.command("notebook:clear-all-cell-outputs")
    notebook.eventually("len(graphs)", 1)
    notebook.reload()
    notebook.run(2)
    jobs.do_every_job(notebook.view())
    notebook.eventually("kept.selected", 1)
    expect(notebook.view().locator(H)).to_be_visible()


def test_the_next_cell_does_not_wait_for_a_replaced_graph_to_go(lab):
    notebook = lab(
        BUILD + COUNTED + "gw.view.lifetime.COLLECT_AFTER_SECONDS = 3600",
        "display(gw.GraphView(counted(), open_clusters=[]))",
        "assert len(graphs) == 1",
    )
    for cell in 0, 1, 1, 1:
        notebook.run(cell)
    # Unlike a cell, a request without code sets off none of IPython's events.
    assert notebook.evaluate("len(graphs)") == 2
    notebook.run(2)


def test_nbconvert_shows_a_table_of_the_modules(page, tmp_path):
    history = """
empty = gw.GraphView(gw.Graph("<b>$x$</b>"))
display(empty)
for step in range(3):
    g = network(step); g.name = "<b>$x$</b>"; empty.push(g)"""
    write_notebook(tmp_path / "report.ipynb", [BUILD + "view", history])
    environment = {**os.environ, "PYTHONPATH": str(PROJECT)}
    for arguments in (["--execute", "--inplace"], ["--to=html"]):
        command = [sys.executable, "-m", "nbconvert", *arguments, "report.ipynb"]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    outputs = [cell.outputs for cell in nbformat.read(tmp_path / "report.ipynb", 4).cells]
    assert not re.search(r"\b0 nodes", json.dumps(outputs))

    page.goto((tmp_path / "report.html").as_uri())
    for saved in page.locator(SAVED).nth(0), page.locator(SAVED).nth(1):
        expect(saved.get_by_role("cell")).to_have_text(["block", "", "float64[6, 8]", "2", "0"])
    expect(saved).to_contain_text("'<b>$x$</b>' at step 2: 4 nodes")
