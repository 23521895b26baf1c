"""The widget's life in a real JupyterLab."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser import jobs, panels
from tests.browser.jobs import BLOCK, BUILD, TOGGLE, H
from tests.browser.lab import ready

SHOW = BUILD + "view"
KERNEL_SETTINGS = "@jupyterlab/apputils-extension:kernels-settings"


def shown(lab, *more_cells):
    notebook = lab(SHOW, *more_cells)
    notebook.run(0)
    return notebook, notebook.view()


@pytest.fixture(params=["disabled", "perCommTarget"])
def subshells(request, jupyter):
    jupyter.configure(KERNEL_SETTINGS, commsOverSubshells=request.param)
    yield
    jupyter.configure(KERNEL_SETTINGS)


def test_traits_go_both_ways(subshells, lab):
    notebook, root = shown(lab)
    notebook.execute("heard = []; view.on_select(lambda node: heard.append(node and node.name))")
    jobs.do_every_job(root)
    root.locator(H).dblclick()
    expect(root.locator('table[data-details-for="1"]')).to_be_visible()
    state = "view.selected, view.expanded, view.open_clusters, heard"
    notebook.eventually(f"[{state}]", [1, [1], ["block"], ["h"]])

    notebook.execute("view.expanded = [0]; view.toggle('block'); view.selected = 'y'")
    expect(root.locator(BLOCK)).to_have_attribute("aria-expanded", "false")
    expect(root.locator('table[data-details-for="0"]')).to_be_visible()
    expect(root.locator("[data-inspector]")).to_contain_text("sum")


def test_changes_in_the_first_cell_are_not_lost_on_a_slow_machine(lab, page):
    cell = "view = gw.GraphView(g); display(view); view.selected = 'y'\n"
    notebook = lab(BUILD + cell + "view.toggle('block'); view.toggle('block'); view.expanded = [0]")
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    notebook.run(0)
    root = notebook.view()
    expect(root.locator('table[data-details-for="0"]')).to_be_attached()
    expect(root.locator(BLOCK)).to_have_attribute("aria-expanded", "false")
    notebook.eventually("[view.selected, view.open_clusters, view._opening]", [3, [], None])


def test_a_new_or_edited_graph_keeps_the_place(lab):
    notebook, root = shown(lab)
    jobs.do_every_job(root)
    place = ready(root).locator(H).bounding_box()
    notebook.execute("view.graph = g = network(scale=2.0)")
    jobs.read_beyond_the_preview(root, scale=2.0)
    assert root.locator(H).bounding_box() == place

    notebook.execute("for _ in range(3): g.output(g.op('cos', g.outputs[-1]))")
    expect(root.locator("[data-edge]")).to_have_count(6)
    expect(root.locator(BLOCK)).to_have_attribute("aria-expanded", "true")


def test_it_draws_and_folds_while_the_kernel_is_busy(lab):
    wait = "display(view)\nimport os, time\nwhile not os.path.exists('busy.go'): time.sleep(0.05)"
    notebook = lab(BUILD + wait)
    notebook.start(0)
    root = notebook.view()
    jobs.toggle_and_select(root)
    expect(root.locator("[data-inspector]")).to_contain_text("busy", ignore_case=True)
    (notebook.path.parent / "busy.go").touch()
    notebook.finish(0)
    jobs.read_beyond_the_preview(root)
    notebook.eventually("[view.selected, view.open_clusters]", [1, ["block"]])


def test_it_survives_a_reload_after_the_first_cell_is_deleted(lab):
    notebook, _ = shown(lab, "second = gw.GraphView(g, open_clusters=[]); second")
    notebook.run(1)
    notebook.execute("view.close()")
    notebook.activate(0)
    notebook.command("notebook:delete-cell")
    notebook.reload()
    jobs.do_every_job(notebook.view())


def test_after_a_restart_the_old_picture_says_so_and_a_new_one_works(lab, page):
    notebook, root = shown(lab)
    page.evaluate(f"{notebook.PANEL}.sessionContext.restartKernel()")
    notebook.wait_for_kernel()
    jobs.toggle_and_select(root)
    expect(root.locator("[data-inspector]")).to_contain_text("kernel")
    notebook.execute("get_ipython().execution_count += 10")
    notebook.run(0)
    jobs.do_every_job(notebook.view())


def test_scrolling_away_and_back(lab, page):
    notebook, root = shown(lab, *["# filler\n" * 10] * 40)
    before = root.locator(BLOCK).bounding_box()
    scroller = page.locator(".jp-WindowedPanel-outer")
    top = scroller.evaluate("el => el.scrollTop")
    scroller.evaluate("el => el.scrollTop = el.scrollHeight")
    expect(root).not_to_be_in_viewport()
    scroller.evaluate("(el, top) => el.scrollTop = top", top)
    expect(root).to_be_in_viewport()
    assert ready(root).locator(BLOCK).bounding_box()["width"] == before["width"]
    jobs.do_every_job(notebook.view())


def test_a_mirrored_output_follows(lab):
    notebook, root = shown(lab)
    notebook.activate(0)
    notebook.command("notebook:create-output-view")
    mirror = notebook.view(1)
    root.locator(TOGGLE).click()
    expect(mirror.locator(BLOCK)).to_have_attribute("aria-expanded", "true")


def test_the_theme_follows_lab(lab, jupyter):
    notebook, root = shown(lab)
    try:
        notebook.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(root).to_have_css("color-scheme", "dark")
        notebook.command("apputils:change-theme", theme="JupyterLab Light")
        expect(root).to_have_css("color-scheme", "light")
    finally:
        jupyter.configure("@jupyterlab/apputils-extension:themes")


def test_linked_views_share_a_worker_that_ends_with_the_last(lab, page):
    cell = """
import ipywidgets
other = gw.GraphView(network(2.0), open_clusters=[])
ipywidgets.link((view, "open_clusters"), (other, "open_clusters"))
ipywidgets.HBox([view, other])"""
    notebook = lab(BUILD + cell)
    notebook.run(0)
    left, right = notebook.view(0), notebook.view(1)
    assert min(left.bounding_box()["width"], right.bounding_box()["width"]) > 400
    left.locator(TOGGLE).click()
    expect(right.locator(BLOCK)).to_have_attribute("aria-expanded", "true")
    (worker,) = [worker for worker in page.workers if worker.url.startswith("blob:")]

    notebook.execute("view.close()")
    expect(page.locator(".graphwidget")).to_have_count(1)
    with worker.expect_event("close"):
        notebook.execute("other.close()")
    expect(page.locator(".graphwidget")).to_have_count(0)


def test_a_saved_notebook_stores_the_engine_once_and_draws_without_its_kernel(lab, jupyter, page):
    manager = "@jupyter-widgets/jupyterlab-manager:plugin"
    jupyter.configure(manager, saveState=True)
    try:
        notebook = lab(BUILD + "for _ in range(20): display(gw.GraphView(g, height=150))")
        notebook.run(0)
        notebook.view()
        notebook.command("docmanager:save")
        (saved,) = json.loads(notebook.path.read_text())["metadata"]["widgets"].values()
        jupyter.shut_down_kernels()
        # JupyterLab gives up if the new kernel answers before it has read the saved state.
        for _ in range(8):
            page.reload()
            drawn = page.locator(".graphwidget")
            drawn.or_(page.get_by_text("model not found")).first.wait_for(state="attached")
            if drawn.count():
                break
        expect(notebook.view().locator(jobs.H)).to_be_attached()
    finally:
        jupyter.configure(manager)
    sizes = sorted(len(json.dumps(model)) for model in saved["state"].values())
    assert sizes[-1] > 500_000
    assert sum(sizes[:-1]) < 300_000


def test_a_comparison_names_its_cell_and_reads_both_runs_from_the_kernel(lab):
    code = """import numpy as np, graphwidget as gw
x = np.arange(48.0).reshape(6, 8)
a, b = (gw.trace(lambda x: np.negative(x * k), x) for k in (2, 3))
gw.GraphView(gw.compare(a, b))"""
    notebook = lab(code)
    notebook.run(0)
    root = notebook.view()
    panels.button(root.locator('[data-banner="comparison"]'), "Show").click()
    inspector = root.locator("[data-inspector]")
    expect(inspector).to_contain_text("Cell In[1]:3")
    panels.type_index(inspector, "[5, 6]")
    for side, factor in (("a", 2), ("b", 3), ("diff", 1)):
        expect(panels.readout(inspector, side=side)).to_have_text(str(46.0 * factor))


def test_after_a_shutdown_the_picture_folds_and_says_so(lab, page):
    notebook, root = shown(lab)
    page.evaluate(f"{notebook.PANEL}.sessionContext.shutdown()")
    jobs.toggle_and_select(root)
    expect(root.locator("[data-inspector]")).to_contain_text("gone")


def test_a_recording_sends_nothing(lab):
    carriers = "sum(type(w).__name__ == 'AssetCarrier' for w in widget._instances.values())"
    notebook = lab(
        "import numpy as np\nfrom ipywidgets.widgets import widget\n"
        "from graphwidget import GraphView, trace",
        "g = trace(np.tanh, np.ones(3))",
        "GraphView(g)",
    )
    notebook.run(0)
    notebook.run(1)
    assert notebook.evaluate(carriers) == 0
    notebook.run(2)
    expect(notebook.view()).to_contain_text("tanh")
    assert notebook.evaluate(carriers) == 1
