"""Pretrained models in JupyterLab, against PyTorch's own numbers for the same pass."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import canvas_kit, panels
from tests.browser.lab import ready
from tests.libraries import need

need("transformers")

TRACE = """
import torch, transformers
import graphwidget as gw
transformers.logging.disable_progress_bar()
torch.manual_seed(0)
model = transformers.{loader}.from_pretrained({name!r})
tokenizer = {tokenizer}
x = {x}
g = gw.trace(model, x, backward=lambda y: y.logits.sum(), tokenizer=tokenizer)
view = gw.GraphView(g)
display(view)
"""
PYTORCH_ITSELF = """
seen = []
hook = model.get_submodule({module!r}).register_forward_hook(lambda *call: seen.append(call[2]))
logits = model(x).logits
loss = logits.sum()
likeliest = logits.flatten(0, -2)[-1].softmax(-1).topk(5)
hook.remove()
value, (grad,) = seen[0].detach(), torch.autograd.grad(loss, seen)
"""
CASES = {
    "distilgpt2": {
        "loader": "AutoModelForCausalLM",
        "name": "distilbert/distilgpt2",
        "tokenizer": "transformers.AutoTokenizer.from_pretrained(model.name_or_path)",
        "x": "torch.tensor([tokenizer.encode('One, two, three, four, five, six, seven')])",
        "label": "tokenizer.decode(i)",
        "module": "transformer.h.1.ln_1",
        "index": [0, 11, 700],
    },
    "resnet-50": {
        "loader": "AutoModelForImageClassification",
        "name": "microsoft/resnet-50",
        "tokenizer": "None",
        "label": "model.config.id2label[i]",
        "x": "torch.randn(1, 3, 224, 224)",
        "module": "resnet.embedder.embedder.convolution",
        "index": [0, 50, 100, 9],
    },
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_clicks_lead_to_the_true_value_and_gradient(lab, case):
    notebook = lab(TRACE.format(**case))
    notebook.run(0)
    root = notebook.view()
    assert canvas_kit.scale(root) >= 0.7

    *around, _ = names = case["module"].split(".")
    for depth in range(1, len(names)):
        block = canvas_kit.cluster(root, ".".join(around[:depth]))
        if block.get_attribute("aria-expanded") == "false":
            canvas_kit.toggle(root, ".".join(around[:depth])).click()
            expect(block).to_have_attribute("aria-expanded", "true")
            ready(root)
    canvas_kit.title(canvas_kit.cluster(root, case["module"])).click()
    notebook.eventually(
        "view.selected is not None and g[view.selected].cluster.path", case["module"]
    )

    index = tuple(case["index"])
    notebook.execute(PYTORCH_ITSELF.format(**case))
    shape, *elements = notebook.evaluate(
        f"[value.shape, value[{index}].item(), grad[{index}].item()]"
    )
    inspector = root.locator("[data-inspector]")
    expect(inspector).to_contain_text(str(shape))
    expect(inspector).to_contain_text("cpu")
    panels.type_index(inspector, case["index"])
    for part, element in zip(("value", "grad"), elements, strict=True):
        panels.tab(inspector, "Gradient" if part == "grad" else "Value").click()
        expect(panels.readout(inspector, part)).to_contain_text(panels.digits(np.float32(element)))

    panels.tab(inspector, "Value").click()
    notebook.execute("view.focus(g.outputs[0])")
    labels = notebook.evaluate(f"[{case['label']} for i in likeliest.indices.tolist()]")
    panels.assert_ranked(inspector, labels, notebook.evaluate("likeliest.values.tolist()"))
