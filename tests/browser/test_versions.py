"""A first session in JupyterLab. Every environment of the version matrix runs this."""

import re

from playwright.sync_api import expect

from tests.browser import jobs
from tests.browser.lab import PROJECT, ready

GPT2 = """
import graphwidget as gw, torch, transformers

name = "distilbert/distilgpt2"
model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
ids = tokenizer("The cat sat on", return_tensors="pt").input_ids
g = gw.trace(model, kwargs=dict(input_ids=ids, labels=ids), backward=lambda out: out.loss)
view = gw.GraphView(g, color_by="grad")
view
"""
PLAIN_RUN = """
model(input_ids=ids, labels=ids).loss.backward()
wrong = [
    name for name, weight in model.named_parameters()
    if not torch.allclose(torch.as_tensor(g[name].output.grad), weight.grad, atol=1e-5)
]
"""


def read_element(root, index):
    inspector = root.locator("[data-inspector]")
    field = inspector.get_by_role("textbox", name="Index")
    field.fill(index)
    field.press("Enter")
    return inspector


def leading_digits(number):
    """Enough to tell it from its neighbours, however the last digit is rounded."""
    return f"{abs(number):.7f}"[:-3]


def test_traits_and_buffers_go_both_ways(lab):
    notebook = lab(jobs.BUILD + "view")
    notebook.run(0)
    root = notebook.view()
    jobs.do_every_job(root)
    notebook.eventually("[view.selected, view.open_clusters]", [1, ["block"]])
    notebook.execute("view.graph = network(scale=2.0)")
    jobs.read_beyond_the_preview(root, scale=2.0)
    notebook.reload()
    expect(notebook.view().locator(jobs.BLOCK)).to_have_attribute("aria-expanded", "true")
    jobs.read_beyond_the_preview(notebook.view(), scale=2.0)


def test_the_example_of_the_readme(lab):
    readme = (PROJECT / "README.md").read_text(encoding="utf-8")
    notebook = lab(re.search(r"^```python\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)[1])
    notebook.run(0)
    root = notebook.view()
    notebook.execute("value = g.outputs[0]")
    node_id, element = notebook.evaluate("[value.producer.id, float(value.data[31, 3])]")
    assert notebook.evaluate("bool(g['0.weight'].output.grad.any())")
    root.locator(f'[data-node-id="{node_id}"]').dispatch_event("click")
    expect(read_element(root, "[31, 3]")).to_contain_text(leading_digits(element))


def test_distilgpt2_with_gradients(lab):
    notebook = lab(GPT2)
    notebook.run(0)
    root = notebook.view()
    assert notebook.execute(PLAIN_RUN, "[wrong, g.find_nonfinite()]") == [[], None]

    node_id = notebook.execute("node = g.find(op='softmax')[2]; view.focus(node)", "node.id")
    expect(root.locator(f'[data-node-id="{node_id}"]')).to_be_visible()
    row = notebook.evaluate("model(ids, output_attentions=True).attentions[2][0, 5, 3].tolist()")
    column = row.index(max(row))
    inspector = read_element(ready(root), f"[0, 5, 3, {column}]")
    expect(inspector).to_contain_text(leading_digits(row[column]))
