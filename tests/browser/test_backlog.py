"""A large graph is drawn before its numbers are read, and says so."""

from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import in_view, node
from tests.browser.panels import statistic

CELL = """
import os, time, numpy as np, graphwidget as gw, graphwidget.view.frame
graphwidget.view.frame.SUMMARIZED_AT_ONCE = 3
g = gw.Graph()
x = g.input("x", [1.0, 2.0])
for name, data in (("fine", [7.0, 3.0]), ("bad", [np.nan, 1.0]), ("last", [np.nan, 1.0])):
    x = g.op("log", x, data=data, name=name)
g.output(x)
display(gw.GraphView(g, selected=g["fine"].id, color_by="value"))
while not os.path.exists({flag!r}):
    time.sleep(0.05)
"""


def test_it_does_not_look_clean_while_the_kernel_is_busy(lab, tmp_path):
    flag = tmp_path / "go on"
    notebook = lab(CELL.format(flag=str(flag)))
    notebook.start(0)
    root = notebook.view()
    unchecked, inspector = root.locator("[data-banner=unchecked]"), root.locator("[data-inspector]")
    expect(unchecked).to_contain_text("Not yet checked for NaN and Inf.")
    expect(inspector).to_contain_text("pending")
    expect(root.get_by_role("region", name="Legend")).to_contain_text("have not arrived")
    flag.touch()
    expect(root.locator("[data-banner=finding]")).to_contain_text("bad")
    expect(unchecked).to_have_count(0)
    assert statistic(inspector, "max") == 7


def test_a_tree_that_is_built_with_pauses_still_reveals_the_focus(show):
    g = gw.Graph()
    x = g.input("x")
    for i in range(15_100):
        x = g.op("exp", x, name=f"step{i}")
    g.output(x)
    view = gw.GraphView(g)
    view.focus("step7000")
    root = show(view)
    view.close()
    assert in_view(root, node(root, g, "step7000"))
