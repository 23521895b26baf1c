"""What the page says of a step that was not recorded, and of a block without steps."""

import re

from playwright.sync_api import expect

from tests.libraries import need

need("torch")

LOOP = """
import copy, torch
import graphwidget as gw

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))

def train(trained):
    optimizer = torch.optim.SGD(trained.parameters(), lr=0.01)
    with gw.watch(model, every=10) as view:
        display(view)
        for step in range(25):
            optimizer.zero_grad()
            loss = trained(torch.randn(3, 4)).square().mean()
            ((-loss).sqrt() if step == 13 else loss).backward()
            optimizer.step()
"""


def test_the_page_names_the_unrecorded_step_then_and_later(lab):
    notebook = lab(LOOP + "train(model)")
    notebook.start(0)
    notebook.finish(0)
    root = notebook.view()
    alert = root.get_by_role("alert")
    expect(alert).to_contain_text("Step 13 was not recorded (every=10)")
    root.get_by_role("slider", name="Step").press("End")
    expect(alert).to_contain_text("not finite when this step began")
    expect(alert).to_contain_text("step 13")
    expect(root).not_to_contain_text(re.compile("born here|NaN origin"))


def test_the_page_says_that_another_model_was_trained(lab):
    notebook = lab(LOOP + "train(copy.deepcopy(model))")
    notebook.start(0)
    notebook.finish(0)
    root = notebook.view()
    expect(root).to_contain_text("is another model, or a copy, being trained?")
    expect(root).not_to_contain_text("Waiting for the first")
