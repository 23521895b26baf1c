"""The inspector against a real kernel: free, busy, and gone."""

import numpy as np
from playwright.sync_api import expect

from tests.browser.panels import assert_grid_shows, digits, inspect, readout, type_index

EMBEDDING = """
import pathlib, time
import numpy as np
from graphwidget import Graph, GraphView

g = Graph("embedding")
table = np.arange(50257, dtype=np.float32)[:, None] + np.arange(768, dtype=np.float32) / 1024
g.output(g.op("mean", g.parameter("table", table), data=table.mean(0)))
view = GraphView(g)
windows = []
view.on_msg(lambda _, sent, buffers: sent["type"] == "window" and windows.append(sent["window"]))
view
"""
BUSY = "while not pathlib.Path('released').exists(): time.sleep(0.05)"


class Table:
    def __getitem__(self, index):
        return np.float32(index[0]) + np.float32(index[1]) / np.float32(1024)


def test_a_large_weight_is_read_window_by_window_whatever_the_kernel_does(lab, jupyter):
    notebook = lab(EMBEDDING, BUSY)
    notebook.run(0)
    root = notebook.view()
    inspector = inspect(root, "table")
    # JupyterLab floats every `dt` of an output.
    expect(inspector.locator("dt").first).to_have_css("float", "none")
    inspector.get_by_role("grid").press("Control+End")
    assert (50256, 767) in assert_grid_shows(inspector, Table())
    windows = notebook.evaluate("windows")
    assert 0 < sum(np.prod([len(range(*span)) for span in window]) for window in windows) < 100_000

    notebook.start(1)
    type_index(inspector, "[30000, 500]")
    expect(inspector).to_contain_text("Waiting for the kernel")
    expect(readout(inspector)).to_have_text("…")
    expect(inspector.get_by_role("gridcell", selected=True)).to_have_text("·")
    type_index(inspector, "[2, 3]")
    expect(readout(inspector)).to_have_text(digits(Table()[2, 3]))
    type_index(inspector, "[40000, 7]")
    (jupyter.folder / "released").touch()
    notebook.finish(1)
    expect(readout(inspector)).to_have_text(digits(Table()[40000, 7]))
    assert (40000, 7) in assert_grid_shows(inspector, Table())
    expect(inspector).not_to_contain_text("Waiting for the kernel")

    notebook.page.evaluate(f"{notebook.PANEL}.sessionContext.restartKernel()")
    expect(inspector).to_contain_text("The kernel is gone. Showing the synced preview.")
    expect(inspector.locator(".gw-preview span").nth(4)).to_have_text("1.0")
