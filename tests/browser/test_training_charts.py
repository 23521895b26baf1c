"""The loss curve, the chart of all layers and the colours of updates, against the loop's own."""

import math

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import cluster, in_view, press
from tests.browser.lab import ready

torch = pytest.importorskip("torch")

STEPS = 4
LAYERS = ("0", "2")


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def train(scaler):
    """The view, and what the loop itself saw at each step."""
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3), nn.Linear(3, 1))
    model[3].requires_grad_(False)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    x, seen = torch.randn(16, 4), []
    with gw.watch(model) as view:
        for _ in range(STEPS):
            weights = {name: list(model[int(name)].parameters()) for name in LAYERS}
            before = {name: flat(weights[name]) for name in LAYERS}
            hidden = x.numpy() @ before["0"][:32].numpy().reshape(8, 4).T + before["0"][32:].numpy()
            optimizer.zero_grad()
            loss = model(x).square().mean() - 1
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            step = {"loss": loss.item(), "zeros": (hidden <= 0).mean()}
            for name in LAYERS:
                step["Gradient norm", name] = flat(w.grad for w in weights[name]).norm().item()
                moved = flat(weights[name]) - before[name]
                step["Update ratio", name] = (moved.norm() / before[name].norm()).item()
            seen.append(step)
    return view, seen


@pytest.fixture(scope="module")
def run():
    view, seen = train(torch.amp.GradScaler("cpu", enabled=False))
    yield view, seen
    view.close()


def loss_shown(root):
    return float(root.locator('[data-curve="loss"] figcaption b').get_attribute("title"))


def cell(root, step, row):
    """The canvas, and the middle of a cell on it."""
    canvas = root.get_by_role("region", name="Layers over steps").locator("canvas")
    box = canvas.bounding_box()
    columns, rows = (int(canvas.get_attribute(side)) for side in ("width", "height"))
    return canvas, {
        "x": (step + 0.5) / columns * box["width"],
        "y": (row + 0.5) / rows * box["height"],
    }


def read(root, step, row, name):
    canvas, position = cell(root, step, row)
    canvas.hover(position=position)
    readout = root.locator("[data-layer-readout]")
    expect(readout.locator("span")).to_have_text([name, f"step {step}"])
    return readout.locator("b").text_content()


def test_the_charts_show_the_loops_numbers_without_a_click(show, run):
    view, seen = run
    root = show(view)
    assert loss_shown(root) == pytest.approx(seen[-1]["loss"])
    assert root.locator('[data-curve="loss"] path').get_attribute("d").count("L") == STEPS - 1
    assert all(in_view(root, box) for box in root.locator(".gw-card").all())
    for measure in ("Gradient norm", "Update ratio"):
        root.get_by_role("tab", name=measure).click()
        expect(root.locator(".gw-layer-names > span")).to_have_text(list(LAYERS))
        for step, (row, name) in zip((0, 2), enumerate(LAYERS), strict=True):
            shown = float(read(root, step, row, name))
            assert shown == pytest.approx(seen[step][measure, name], rel=0.01)
    root.get_by_role("tab", name="Share of zeros").click()
    shown = float(read(root, 1, 1, "1").removesuffix("%"))
    assert shown == pytest.approx(100 * seen[1]["zeros"], abs=0.06)
    press(root, "Charts")
    expect(root.get_by_role("region", name="Training")).to_have_count(0)


def test_a_click_or_an_arrow_selects_a_layer_and_a_step(show, page, run):
    view, seen = run
    root = show(view)
    canvas, position = cell(root, 1, 1)
    canvas.click(position=position)
    expect(root.locator("[data-step]")).to_have_attribute("data-step", "1")
    expect(cluster(ready(root), "2")).to_have_attribute("aria-selected", "true")
    assert loss_shown(root) == pytest.approx(seen[1]["loss"])
    for key in ("ArrowUp", "ArrowLeft"):
        page.keyboard.press(key)
    expect(root.locator("[data-step]")).to_have_attribute("data-step", "0")
    expect(cluster(root, "0")).to_have_attribute("aria-selected", "true")


def test_update_colours_the_layers_that_move(show, run):
    view, seen = run
    view.color_by = "update"
    root = show(view)
    view.color_by = "grad"
    label, ratio = cluster(root, "2").locator(".gw-level").text_content().split()
    assert label == "update"
    assert float(ratio) == pytest.approx(seen[-1]["Update ratio", "2"], rel=0.05)
    expect(cluster(root, "3").locator(".gw-level")).to_have_count(0)
    expect(show(gw.trace(np.exp, np.ones(2)), color_by="update")).to_contain_text("gw.watch")


def test_the_loss_is_shown_without_its_scale(show):
    view, seen = train(torch.amp.GradScaler("cpu", growth_interval=1))
    root = show(view)
    view.close()
    assert loss_shown(root) == pytest.approx(seen[-1]["loss"])
    expect(root.get_by_role("region", name="Layers over steps")).to_contain_text("the loss scale")


def test_pushed_steps_of_several_structures_keep_their_nans(show):
    view = gw.GraphView()
    for step, grad in enumerate((3.0, math.nan, 0.0)):
        graph = gw.Graph()
        for extra in range(step):
            graph.input(f"pad{extra}", 1.0)
        weight = graph.parameter("<w>", np.ones(1), grad=np.array([grad]))
        graph.output(graph.op("sum", weight, data=0.5), name="accuracy")
        view.push(graph)
    view.step = None
    root = show(view)
    view.close()
    expect(root.locator('[data-curve="loss"]')).to_contain_text("accuracy")
    assert [read(root, step, 0, "<w>") for step in range(3)] == ["3.0", "NaN", "0.0"]
    canvas, position = cell(root, 0, 0)
    colours = canvas.evaluate("c => [...c.getContext('2d').getImageData(0, 0, 3, 1).data]")
    assert colours[4:] == [0xF7, 0xA8, 0xE8, 255, 0xB6, 0xBD, 0xCA, 255]
    canvas.click(position=position)
    expect(root.locator("[data-inspector] h2")).to_have_text("<w>")
