"""The user's place in the picture: what keeps it, and what leads to it."""

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser import canvas_kit as kit
from tests.browser.jobs import BLOCK, BUILD, H
from tests.browser.lab import ready

OTHER = """
other = gw.Graph("other")
x = other.input("ids", [1.0])
for path in ("encoder.0", "encoder.1"):
    with other.cluster(path):
        x = other.op("abs", other.op("neg", x))
"""


def test_reloads_and_new_graphs_in_lab(lab):
    notebook = lab(BUILD + OTHER + "view.focus('h')\nview")
    notebook.run(0)
    kit.press(notebook.view(), "Fold all")
    notebook.eventually("view.open_clusters", [])
    notebook.reload()
    root = notebook.view()
    expect(root.locator(BLOCK)).to_have_attribute("aria-expanded", "false")

    root.locator('[data-node-id="0"]').click()
    root.get_by_role("tree").press("n")
    expect(root.locator(H)).to_be_visible()
    notebook.reload()
    expect(notebook.view().locator(BLOCK)).to_have_attribute("aria-expanded", "false")

    notebook.execute("view.graph = network(); view.open_clusters = None; view.graph = other")
    notebook.eventually("sorted(view.open_clusters)", ["encoder", "encoder.0", "encoder.1"])
    expect(root.locator("[data-node-id]")).to_have_count(5)

    notebook.execute("""
for step in range(3):
    g = gw.Graph("steps")
    for i in range(step): g.input(f"pad{i}", 1.0)
    g.output(g.op("log", g.input("x", [1.0]), data=[np.nan if step == 1 else 0.0], name="born"))
    view.push(g)
view.step = None""")
    expect(root.locator("[data-step]")).to_have_attribute("data-step", "2")
    notebook.execute("view.focus(view.first_nonfinite.find_nonfinite().node)")
    expect(root.locator("[data-step]")).to_have_attribute("data-step", "1")
    expect(ready(root).locator("[aria-selected=true][data-node-id]")).to_contain_text("log")
    notebook.eventually("view.selected", 2)


def test_a_double_click_opens_a_cluster(show):
    root = show(kit.blocks(), open_clusters=["h"])
    kit.title(kit.cluster(root, "h.1")).dblclick(delay=80)
    expect(kit.cluster(ready(root), "h.1")).to_have_attribute("aria-expanded", "true")


def test_open_all_keeps_the_selection_in_view(show):
    g = kit.blocks(12)
    root = show(g, open_clusters=[], selected="y")
    kit.press(root, "Open all")
    assert kit.in_view(root, kit.node(root, g, "y"))


def test_escape_closes_the_list_of_keys(show, page):
    root = show(kit.blocks(), selected="y")
    kit.choose(root, "More", "Keyboard shortcuts")
    expect(root.get_by_text("Previous or next box")).to_be_visible()
    page.keyboard.press("Escape")
    expect(root.get_by_text("Previous or next box")).to_have_count(0)
    expect(root.locator("[data-inspector]")).to_be_visible()


@pytest.mark.parametrize(
    ("keys", "reached"),
    [
        ("[", "sum0"),
        ("[}", "act1"),
        ("[}{", "sum0"),
        ("[]", "sum1"),
        ("[][", "act1"),
        ("[]}", "mul1"),
    ],
)
def test_the_keys_reach_each_edge_of_a_residual_add(show, page, keys, reached):
    g = kit.blocks()
    root = show(g, open_clusters=list(g.clusters), selected="sum1")
    root.get_by_role("tree").focus()
    for key in keys:
        page.keyboard.press(key)
    expect(kit.node(root, g, reached)).to_have_attribute("aria-selected", "true")
    expect(root.get_by_role("status").filter(has_text="of 2")).to_be_visible()


def test_a_hit_on_a_module_without_ops_leads_to_its_place(show):
    torch = pytest.importorskip("torch")
    layers = [torch.nn.Linear(2, 2) for _ in range(30)]
    g = gw.trace(torch.nn.Sequential(*layers, torch.nn.Identity()), torch.ones(2))
    root = show(g)
    search = root.get_by_role("combobox", name="Search the graph")
    search.fill("Identity")
    search.press("Enter")
    last = kit.node(ready(root), g, g.find("linear")[-1].name)
    expect(last).to_have_attribute("data-emphasis", "holder")
    assert kit.in_view(ready(root), last)


@pytest.mark.parametrize("at_once", [True, False])
def test_a_table_fits_a_narrow_view(show, page, at_once):
    page.set_viewport_size({"width": 366, "height": 900})
    g = kit.blocks()
    root = show(g, open_clusters=list(g.clusters), expanded=["mul0"] * at_once)
    if not at_once:
        kit.title(kit.node(root, g, "mul0")).dblclick()
    table = root.locator("table[data-details-for]")
    expect(table).to_be_visible()
    ready(root)
    box = table.bounding_box()
    assert box["x"] >= 0
    assert box["x"] + box["width"] <= 366


@pytest.mark.parametrize("color_by", ["op", "value"])
def test_the_legend_lies_outside_the_picture(show, color_by):
    root = show(kit.blocks(), color_by=color_by)
    legend = root.get_by_role("region", name="Legend").bounding_box()
    canvas = root.get_by_role("tree").bounding_box()
    assert legend["y"] >= canvas["y"] + canvas["height"]


def test_the_history_shows_nans_zeros_and_each_steps_colours(show):
    view = gw.GraphView(color_by=lambda node: f"{node.output.grad_stats.zeros} zeros")
    for grad in ([1.0, 2.0], [0.0, 0.0], [0.25, np.nan], [3.0, 0.0]):
        g = gw.Graph()
        g.output(g.parameter("w", np.ones(2), grad=np.array(grad)))
        view.push(g)
    view.selected, view.step = "w", 3
    root = show(view)
    curve, legend = root.locator('[data-curve="grad"]'), root.get_by_role("region", name="Legend")
    expect(legend).to_contain_text("1 zeros")
    root.get_by_role("button", name="NaN or Inf at step 2").click()
    expect(curve).to_contain_text("0.25 without 1 NaN")
    root.get_by_role("button", name="Zero gradient in 1 of 1 weight at step 1").click()
    expect(curve).to_contain_text("all zero")
    expect(curve.locator(".gw-curve-zero")).to_have_count(1)
    expect(legend).to_contain_text("2 zeros")
