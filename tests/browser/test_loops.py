"""A loop is drawn once, and a stepper chooses the call."""

import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import cluster, node, press
from tests.browser.lab import ready
from tests.browser.panels import button, inspect
from tests.libraries import need

torch = need("torch")

RECURRENT = """
import torch, graphwidget as gw

class Cell(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Tanh())

    def forward(self, x, h):
        return self.gate(x + h) * h.exp()

class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = Cell()

    def forward(self, xs):
        h = torch.zeros(3)
        for t in range(len(xs)):
            h = self.cell(xs[t] / 2, h)
        return h.sum()

torch.manual_seed(0)
model, xs = Recurrent(), torch.randn(40, 3)
"""


def expect_call(root, number):
    expect(root.locator("[data-call]")).to_have_attribute("data-call", str(number))
    ready(root)


def test_a_step_keeps_the_folds_and_the_selection_and_blame_finds_its_call(show):
    variables = {}
    exec(RECURRENT, variables)
    model, xs = variables["model"], variables["xs"]
    g = gw.trace(model, xs)
    root = show(g)
    expect(root.locator('[data-group="loop"]')).to_contain_text("cell × 40")
    expect(root.locator("[data-cluster-path^=cell]:not([data-cluster-path*='.'])")).to_have_count(1)
    expect(root.locator('[data-line="back"] .gw-edge-arrow').first).to_be_attached()

    inspector = inspect(root, "tanh_6")
    expect_call(root, 7)
    place = node(root, g, "tanh_6").bounding_box()
    root.get_by_role("slider", name="Call").fill("31")
    expect_call(root, 31)
    expect(inspector.locator("h2")).to_have_text("tanh_30")
    expect(cluster(root, "cell#31.gate")).to_have_attribute("aria-expanded", "true")
    assert node(root, g, "tanh_30").bounding_box() == pytest.approx(place, abs=1)

    inspector.get_by_role("combobox", name="Statistic").select_option("max")
    curve = inspector.locator('[data-curve="value"]')
    assert float(curve.locator("b").get_attribute("title")) == g["tanh_30"].output.data.max()
    chart = curve.locator("svg")
    chart.click(position={"x": chart.bounding_box()["width"] - 2, "y": 20})
    expect_call(root, 40)
    assert float(curve.locator("b").get_attribute("title")) == g["tanh_39"].output.data.max()

    press(root, "Unroll")
    expect(root.locator('[data-group="loop"]')).to_have_count(0)
    expect(node(root, g, "tanh_39")).to_be_in_viewport()
    press(root, "Unroll")
    expect_call(root, 40)

    poisoned = xs.clone()
    poisoned[16, 1] = torch.nan
    expect_call(show(gw.trace(model, poisoned)), 17)

    model.cell.register_forward_hook(lambda _, given, h: (h - given[0][0] * 1e3).log() * 0 + h)
    xs[:, 0], xs[24, 0] = -1, 1
    root = show(gw.trace(model, xs))
    expect_call(root, 25)
    expect(button(root, "NaN or Inf in call 25")).to_be_attached()
    expect(button(root, "NaN or Inf in call 24")).to_have_count(0)


def test_python_steps_to_the_call_that_it_names(lab):
    notebook = lab(RECURRENT + "g = gw.trace(model, xs)\nview = gw.GraphView(g)\nview")
    notebook.run(0)
    root = notebook.view()
    notebook.execute("view.open_clusters = ['cell#12']")
    expect_call(root, 12)
    notebook.execute("view.toggle('cell#31.gate')")
    expect_call(root, 31)
    expect(cluster(root, "cell#31.gate")).to_have_attribute("aria-expanded", "true")
    notebook.eventually("sorted(view.open_clusters)", ["cell#31", "cell#31.gate"])
    notebook.execute("view.focus('exp_4')")
    expect_call(root, 5)
    press(root, "Next call")
    state = "[g[view.selected].name, sorted(view.open_clusters)]"
    notebook.eventually(state, ["exp_5", ["cell#6", "cell#6.gate"]])
    notebook.reload()
    expect_call(notebook.view(), 6)
    expect(cluster(root, "cell#6.gate")).to_have_attribute("aria-expanded", "true")


def test_a_long_run_opens_at_its_loop_and_its_curve_keeps_a_lone_spike(show):
    def run(x):
        for op in "abs cos exp neg sigmoid sin sign square atan erf".split():  # noqa: SIM905
            x = getattr(x, op)()
        for step in range(1100):
            x = (x * (1e3 if step == 777 else 1.0)).tanh()
            for _ in range(7):
                x = x.sin()
                x = x.asin()
        return x

    g = gw.trace(run, torch.ones(2))
    root = show(g)
    expect(root.locator('[data-group="loop"]')).to_contain_text("loop × 1,100")
    expect(node(root, g, "mul")).to_be_in_viewport()

    inspector = inspect(root, "mul_40")
    expect_call(root, 41)
    inspector.get_by_role("combobox", name="Statistic").select_option("max")
    curve = inspector.locator('[data-curve="value"]')
    spike = g["mul_777"].output.data.max()
    expect(curve.locator("svg text").last).to_have_text(f"{spike:.1f}")
    assert float(curve.locator("b").get_attribute("title")) == g["mul_40"].output.data.max()

    press(root, "Unroll")
    expect(root.locator('[data-group="loop"]')).to_have_count(0)
    expect(node(root, g, "mul_40")).to_be_in_viewport()
    press(root, "Unroll")
    expect_call(root, 41)
