"""No summary on the page hides a NaN, an infinity, zeros, or what was not compared."""

import math

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import choose, cluster, node, press, rgb
from tests.browser.panels import button, digits, expression, inspect, readout, tab, type_index
from tests.libraries import need

torch = need("torch")
nn = torch.nn
ONES = np.ones((2, 3), "float32")


def layers(*gradients):
    """In one cluster, a layer for each gradient of a weight."""
    g = gw.Graph()
    x = g.input("x", ONES)
    with g.cluster("block"):
        for i, gradient in enumerate(gradients):
            w = g.parameter(f"block.w{i}", [1.0, 2.0], grad=gradient)
            x = g.op("mul", x, w, data=ONES, grad=ONES, name=f"layer{i}")
    g.output(g.op("sum", x, data=6.5, grad=1.0, name="loss"))
    return g


@pytest.mark.parametrize("flaw", ["NaN", "Inf"])
def test_a_flawed_gradient_shows_under_every_colouring(show, flaw):
    g = layers([0.25, float(flaw)], [0.25, 0.5])
    g["layer0"].output.grad = np.where(np.eye(2, 3), float(flaw), 0)
    g.output(g.op("log", g["x"].output, data=math.nan))
    root = show(g, open_clusters=[])
    for colouring in ("Op family", "Value size", "Bytes", "Gradient norm"):
        choose(root, "Colour by", colouring)
        press(root, "Fold all")
        expect(cluster(root, "block").locator("[data-badge]")).to_have_text(f"{flaw} grad")
        press(root, "Open all")
        expect(node(root, g, "layer0").locator("[data-badge]")).to_have_text(f"{flaw} grad")
        expect(node(root, g, "block.w0").locator(".gw-end")).to_have_text(f"2 · {flaw} grad")
        expect(node(root, g, "layer1").locator("[data-badge]")).to_have_count(0)
    expect(node(root, g, "layer0").locator(".gw-level")).to_have_text(f"grad {flaw}")
    expect(node(root, g, "layer0").locator("title").first).to_contain_text(f"Gradient: 2 {flaw}")
    listed = inspect(root, "block").get_by_role("region", name="NaN or Inf gradient")
    expect(listed.locator(".gw-link-name")).to_have_text(["layer0", "block.w0"])


def test_zeros_have_a_mark_and_shapes_stay(show):
    g = layers([0.0, 0.0], [0.0, 0.0], [1e-9, 0.0])
    root = show(g, color_by="grad", open_clusters=[])
    expect(cluster(root, "block").locator("[data-badge]")).to_have_text("2 zero grads")
    expect(cluster(root, "block")).to_contain_text("2×3")
    expect(node(root, g, "loss").locator(".gw-end")).to_have_text("= 6.5")
    expect(node(root, g, "loss").locator(".gw-level")).to_have_text("grad 1")
    listed = inspect(root, "block").get_by_role("region", name="Zero gradient")
    expect(listed.locator(".gw-link-name")).to_have_text(["block.w0", "block.w1"])
    press(root, "Open all")
    zero, tiny = (node(root, g, name) for name in ("block.w0", "block.w2"))
    assert rgb(zero.locator("rect").first, "fill") != rgb(tiny.locator("rect").first, "fill")
    expect(tiny.locator(".gw-end")).to_have_text("2 · grad 1e-9")
    expect(node(root, g, "layer0").locator(".gw-end").first).to_have_text("2×3")


def test_all_zeros_differ_from_nearly_all_and_a_custom_nan_shows(show):
    g = gw.trace(lambda x: ((x - 998).relu(), (x - 999).relu()), torch.arange(1000.0))
    root = show(g, color_by="zeros")
    expect(node(root, g, "relu").locator("[data-badge]")).to_have_count(0)
    expect(node(root, g, "relu_1").locator("[data-badge]")).to_have_text("all zeros")
    root = show(g, color_by={"relu": 1.0, "relu_1": math.nan, "sub": 2.0})
    expect(node(root, g, "relu_1").locator(".gw-level")).to_have_text("NaN")
    expect(root.locator(".gw-ticks span")).to_have_text(["1", "1.5", "2"])


def test_what_was_not_compared_is_counted_on_the_folded_card(show):
    a, b = layers([1.0, 1.0]), layers([1.0, 1.0])
    for g in (a, b):
        with g.cluster("opaque"):
            g.output(g.op("f", g.op("f", g["x"].output, shape=(2,)), shape=(2,)))
    root = show(gw.compare(a, b), open_clusters=[])
    expect(cluster(root, "opaque").locator("[data-badge]")).to_have_text("2 not compared")


def test_a_mask_is_told_by_its_use_and_a_gradient_is_never_one(show):
    hidden = torch.ones(5, 5).triu(1).bool()

    def run(x):
        large = (x * 20_000).half()
        masked = x.masked_fill(hidden, -math.inf).softmax(-1)
        return x[0, 1] * -1e6 + masked.sum() + large.detach().float().mean()

    x = torch.linspace(-2, 1, 25).view(5, 5)
    g = gw.trace(run, x, backward=True)
    root = show(g, color_by="value")
    expect(node(root, g, "half").locator(".gw-level")).to_have_text("max 4e4")
    expect(node(root, g, "masked_fill").locator("[data-badge]")).to_have_text("masked")
    for name, part, least in (("half", "value", -40_000.0), ("x", "grad", -1e6)):
        inspector = inspect(root, name)
        tab(inspector, "Gradient" if part == "grad" else "Value").click()
        button(inspector, "Max").click()
        button(inspector, "Min").click()
        expect(readout(inspector, part)).to_have_text(digits(least))
        expect(inspector.locator("[data-masked]")).to_have_count(0)


def test_max_stays_in_the_slice_on_show(show):
    logits = np.random.default_rng(0).normal(size=(1, 6, 300)).astype("float32")
    logits[0, 2, 7] = 9
    g = gw.Graph()
    g.input("logits", logits)
    inspector = inspect(show(g), "logits")
    type_index(inspector, "[0, -1, :]")
    expect(inspector).to_contain_text("In this slice")
    for name, index in (
        ("Max", f"0, 5, {logits[0, -1].argmax()}"),
        ("Min", f"0, 5, {logits[0, -1].argmin()}"),
        ("Max of all", "0, 2, 7"),
    ):
        button(inspector, name).click()
        expect(expression(inspector)).to_have_value(f"g[0].output.data[{index}]")


def test_the_table_shows_the_selected_output(show):
    g = gw.trace(lambda x: x.split([1, 2, 3]), torch.arange(6.0))
    split = g["split"]
    root = show(g, expanded=[split.id], selected=split.id, selected_output=2)
    table = root.locator("[data-details-for]")
    expect(table.locator('[data-row="Shape"] td')).to_have_text("[3]")
    table.get_by_role("combobox").select_option("1")
    expect(root.locator('[data-inspector] [data-fact="shape"]')).to_have_text("[2]")


def test_what_was_brought_in_is_not_said_to_be_born(show):
    model = nn.Linear(2, 2)
    model.weight.data[0, 0] = math.inf
    g = gw.trace(model, torch.ones(2))
    root = show(g)
    button(root, "Show weight").click()
    expect(root.locator("[data-inspector]")).to_contain_text("came in here")
    expect(node(root, g, "weight").locator(".gw-end")).to_contain_text("2×2 · Inf")
    expect(root).not_to_contain_text("born")
    g = gw.trace(torch.neg, torch.tensor([1.0, math.inf]))
    badge = node(show(g), g, g.inputs[0].name).locator("[data-badge]")
    expect(badge).to_have_text("Inf brought in")


def test_an_optimizers_step_is_named_on_the_weight(show):
    model = nn.Linear(2, 2).half()
    optimizer = torch.optim.Adam(model.parameters())
    with gw.record() as g:
        (model(torch.ones(2).half()).sum() * 1e-4).backward()
        optimizer.step()
    root = show(g)
    button(root, "Show weight").click()
    inspector = root.locator("[data-inspector]")
    expect(inspector).to_contain_text("An optimizer's step wrote")
    expect(inspector).to_contain_text("from before that step")
    expect(node(root, g, g.find_nonfinite().node.id)).to_contain_text("optimizer")


@pytest.mark.parametrize(
    ("odd", "text"), [(torch.ones(2, 4), "float32[2, 4]"), (torch.ones(2), "float32[2]")]
)
def test_the_odd_operand_comes_first(show, odd, text):
    parts = [*(torch.full((rows, 3), math.nan) for rows in range(1, 6)), odd]
    root = show(gw.trace(lambda parts: torch.cat(parts), (parts,), errors="keep"))
    expect(root.locator(".gw-banner-operands code").first).to_have_text(f"5: {text} on cpu")


def test_a_raise_in_a_module_reads_as_a_sentence(show):
    model = nn.Sequential()
    model.enc = nn.LSTM(4, 3)
    root = show(gw.trace(model, torch.ones(2, 5), errors="keep"))
    expect(root.get_by_role("alert")).to_contain_text("The module enc (LSTM) raised: RuntimeError")


def test_copy_as_python_follows_the_users_variables(lab):
    notebook = lab(
        "import graphwidget as gw\n"
        "g, g2 = gw.Graph(), gw.Graph()\n"
        "g.input('x', [1.5]), g2.input('x', [2.5])\n"
        "display(gw.GraphView(g2, selected=0))",
        "runs, g2 = {'old': g2}, g\nprint('rebound')",
        "del runs\nprint('deleted')",
    )
    notebook.run(0)
    field = expression(notebook.view(0).locator("[data-inspector]"))
    expect(field).to_have_value("g2[0].output.data[0]")
    for cell, code in ((1, "runs['old'][0].output.data[0]"), (2, "2.5")):
        notebook.run(cell)
        field.hover()
        expect(field).to_have_value(code)
