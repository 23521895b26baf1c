"""Recompute and "what if" in JupyterLab, against PyTorch's own numbers."""

import numpy as np
from playwright.sync_api import expect

from tests.browser.lab import ready
from tests.browser.panels import assert_ranked, button, digits, inspect, readout, tab, type_index
from tests.libraries import need

need("torch")

SPEAKER = """
import pathlib, time
import torch, graphwidget as gw
from tests.speaker import IDS, Speaker, Tokenizer, words

torch.manual_seed(0)
model, ids, calls = Speaker().requires_grad_(False), torch.tensor(IDS), []

@model.head.register_forward_pre_hook
def count(module, arguments):
    calls.append(None)
    while pathlib.Path("held").exists():
        time.sleep(0.05)

g = gw.trace(model, ids, tokenizer=Tokenizer())
view = gw.GraphView(g, height=800)
view
"""
ABLATED = """
before = model(ids)[1, -1].softmax(-1).topk(5)
keeps = torch.tensor([1.0] * 4 + [0.0] * 4)
with model.head.register_forward_pre_hook(lambda _, arguments: arguments[0] * keeps):
    after = model(ids)[1, -1].softmax(-1).topk(5)
"""


def test_a_head_is_ablated_and_a_dropped_value_recomputed(lab, jupyter, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    notebook = lab(SPEAKER)
    notebook.run(0)
    root = notebook.view()
    inspector = inspect(root, "scaled_dot_product_attention")
    expect(tab(inspector, "Attention")).to_have_attribute("aria-selected", "true")
    type_index(inspector, "[1, 1]")
    button(inspector, "What if").click()
    assert notebook.evaluate("len(calls)") == 1
    button(inspector, "Zero").click()

    banner = root.locator('[data-banner="what-if"]')
    expect(banner).to_contain_text("scaled_dot_product_attention[1, 1, :, :] set to 0")
    notebook.execute(ABLATED)
    for side, top in (("a", "before"), ("b", "after")):
        expected = notebook.evaluate(f"[words({top}.indices), {top}.values.tolist()]")
        assert_ranked(banner.locator(f'[data-run="{side}"]'), *expected)
    button(banner, "Copy the Python").click()
    notebook.execute(page.evaluate("navigator.clipboard.readText()"))
    assert notebook.evaluate("bool((edited.outputs[0].data == view.graph.outputs[0].data).all())")
    button(banner, "Back to the original").click()
    expect(banner).to_have_count(0)
    expect(inspector.locator("h2")).to_have_text("scaled_dot_product_attention")
    assert notebook.evaluate("view.graph is g")

    notebook.execute("view.graph = g = gw.trace(model, ids, max_bytes=0); calls.clear()")
    expect(root).to_contain_text("Not kept")
    inspect(ready(root), "linear")
    expect(inspector).to_contain_text("Runs the call again. It took")
    assert notebook.evaluate("calls") == []
    (jupyter.folder / "held").touch()
    button(inspector, "Recompute").click()
    button(root, "Stop").click()
    expect(root).to_contain_text("The run was stopped.")
    (jupyter.folder / "held").unlink()
    button(inspector, "Recompute").click()
    type_index(inspector, "[1, 4, 17]")
    element = np.float32(notebook.evaluate("model(ids)[1, 4, 17].item()"))
    expect(readout(inspector)).to_have_text(digits(element))

    notebook.execute("model.words.weight += 1")
    button(inspect(root, "embedding"), "Recompute").click()
    expect(root.locator('[data-banner="run"]')).to_contain_text("words.weight")

    notebook.execute("import copy; view.graph = copy.deepcopy(g)")
    expect(inspector).to_contain_text("name it in keep=")
    expect(button(inspector, "Recompute")).to_have_count(0)
