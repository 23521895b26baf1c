"""Banners lead to the first NaN and to the op that raised, and own up to missing numbers."""

import re

from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.panels import button, digits, expression, inspect, readout, statistic, tab
from tests.libraries import need

torch = need("torch")


class Apply(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x + 0)


def test_one_click_unfolds_to_the_first_nan(show):
    x = torch.ones(6, 7)
    x[4, 5] = -1
    g = gw.trace(torch.nn.Sequential(Apply(torch.tanh), Apply(torch.log), Apply(torch.exp)), x)
    root = show(g, open_clusters=[])
    banner = root.locator('[data-banner="finding"]')
    expect(banner).to_contain_text(re.compile(r"log.*forward.*test_blame\.py"))
    button(banner, "Show origin").click()
    expect(root.locator(f'[data-node-id="{g["log"].id}"]')).to_be_in_viewport()
    inspector = root.locator("[data-inspector]")
    expect(inspector.locator(".gw-source pre")).to_have_text("return self.function(x + 0)")
    button(inspector, "First NaN").click()
    expect(readout(inspector)).to_have_text("NaN")
    expect(expression(inspector)).to_have_value(f"g[{g['log'].id}].output.data[4, 5]")


def test_a_backward_finding_leads_to_the_bad_gradient(show):
    x = torch.tensor([4.0, 0.0, 1.0], requires_grad=True)
    root = show(gw.trace(Apply(torch.sqrt), x, backward=torch.sum))
    button(root, "Show origin").click()
    inspector = root.locator("[data-inspector]")
    expect(inspector.locator("h2")).to_have_text("sqrt")
    inspector.get_by_role("button", name="Sent to").click()
    expect(tab(inspector, "Gradient")).to_have_attribute("aria-selected", "true")
    expect(inspector.get_by_role("gridcell")).to_have_text(["0.25", "Inf", "0.5"])


def test_the_op_that_raised_shows_its_message_and_operands(show):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Linear(5, 2))
    x = torch.ones(2, 3)
    root = show(gw.trace(model, x, errors="keep"))
    banner = root.get_by_role("alert")
    expect(banner).to_contain_text("mat1 and mat2 shapes cannot be multiplied (2x4 and 5x2)")
    expect(root.locator(".gw-banner-operands code")).to_have_text(
        ["float32[2, 4] on cpu", "float32[2, 5] on cpu", "float32[2] on cpu"]
    )
    button(root, "Show op").click()
    inspector = root.locator("[data-inspector]")
    inspector.get_by_role("region", name="Inputs").get_by_role("button").first.click()
    expect(readout(inspector)).to_have_text(digits(model[0](x)[0, 0].detach().numpy()))


def test_values_over_the_budget_are_counted_and_labelled(show):
    x = torch.arange(10_000.0).reshape(100, 100)
    g = gw.trace(lambda x: x.neg().abs(), x, max_bytes=1000)
    root = show(g)
    lost = sum(node.output.data is None for node in g.nodes)
    note = root.locator('[data-banner="note"]').filter(has_text="over max_bytes")
    expect(note).to_contain_text(f"{lost} of 3 values not kept")
    inspector = inspect(root, "neg")
    expect(inspector).to_contain_text("Not kept: over max_bytes")
    assert statistic(inspector, "min") == -9999
    expect(inspector.locator(".gw-preview span").nth(5)).to_have_text("-101.0")
    button(note, "Dismiss this note").click()
    expect(note).to_have_count(0)


def test_narrow_floats_and_sparse_tensors_show_their_true_elements(show):
    x = torch.tensor([[0.1, 0.0], [-3.3, 0.0]])
    arguments = {"half": x.bfloat16(), "eighth": x.to(torch.float8_e4m3fn), "few": x.to_sparse()}
    root = show(gw.trace(lambda half, eighth, few: (half, eighth, few), kwargs=arguments))
    for name, tensor in arguments.items():
        texts = [digits(number) for number in tensor.to_dense().float().numpy().flat]
        expect(inspect(root, name).get_by_role("gridcell")).to_have_text(texts)
    expect(root.locator("[data-banner]")).to_have_count(0)


def test_a_large_weight_is_exported_until_it_changes(show):
    model = torch.nn.Linear(1024, 2048)
    g = gw.trace(model, torch.ones(1, 1024))
    original = digits(model.weight[0, 0].detach().numpy())
    inspector = inspect(show(g), "weight")
    expect(readout(inspector)).to_have_text(original)
    expect(inspector.get_by_role("table", name="Statistics")).not_to_contain_text("live")

    model.weight.data.fill_(7)
    inspector = inspect(show(g), "weight")
    expect(inspector).to_contain_text("changed since")
    expect(inspector.get_by_role("grid")).to_have_count(0)
    expect(inspector.locator('[title="7.0"]')).to_have_count(0)
