"""Colours, borders and marks, read back from the page as a user sees them."""

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import (
    ONES,
    blocks,
    body,
    choose,
    cluster,
    contrast,
    in_view,
    luminance,
    node,
    press,
    rgb,
    style,
)
from tests.libraries import need


def fill(box):
    return rgb(body(box), "fill")


def sigmoid_network(depth=20):
    """With true gradients, for the loss `y.sum()`."""
    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.2, (16, 16)) for _ in range(depth)]
    values = [random.normal(size=(4, 16))]
    for w in weights:
        values.append(1 / (1 + np.exp(-values[-1] @ w)))
    grads = [np.ones_like(values[-1])]
    for w, y in zip(weights[::-1], values[:0:-1], strict=True):
        grads.insert(0, (grads[0] * y * (1 - y)) @ w.T)
    g = gw.Graph("deep")
    x = g.input("x", values[0])
    for i in range(1, depth + 1):
        x = g.op("sigmoid", x, data=values[i], grad=grads[i], name=f"layer{i}")
    g.output(x)
    return g


def test_a_vanishing_gradient_runs_through_the_whole_scale(show):
    g = sigmoid_network()
    root = show(g, color_by="grad")
    boxes = [node(root, g, f"layer{i}") for i in range(1, 21)]
    lightness = [luminance(fill(box)) for box in boxes]
    assert lightness == sorted(lightness)
    assert lightness[-1] > 10 * lightness[0]
    assert min(map(contrast, boxes)) > 4
    written = boxes[4].locator(".gw-level").text_content().removeprefix("grad ")
    assert float(written) == pytest.approx(np.linalg.norm(g["layer5"].output.grad), rel=0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_dead_relu_shows_through_its_folded_cluster(show, page, scheme):
    page.emulate_media(color_scheme=scheme)
    g = gw.Graph()
    x = g.input("x", np.linspace(-1, 1, 100))
    for name, shift in (("healthy", 0), ("dead", -5)):
        with g.cluster(name):
            h = g.op("add", x, g.parameter(f"{name}.bias", np.zeros(100)), data=x.data + shift)
            g.output(g.op("relu", h, data=np.maximum(h.data, 0)))
    root = show(g, color_by="zeros", open_clusters=[])
    expect(cluster(root, "healthy")).to_contain_text("zeros 50%")
    expect(cluster(root, "dead")).to_contain_text("zeros 100%")
    assert (
        abs(luminance(fill(cluster(root, "dead"))) - luminance(fill(cluster(root, "healthy"))))
        > 0.4
    )


def test_masks_and_token_ids_do_not_flatten_the_scale(show):
    g = gw.Graph()
    ids = g.input("ids", np.array([50_000]))
    mask = g.input("mask", np.array([0, np.finfo("float32").min], "float32"))
    small = g.op("embedding", ids, data=np.full(2, 0.01, "float32"))
    large = g.op("exp", small, data=np.full(2, 40, "float32"))
    g.output(g.op("add", large, mask, data=large.data + mask.data))
    root = show(g, color_by="value")
    expect(root.locator(".gw-ticks span")).to_have_text(["0.01", "0.63", "40"])


def test_a_comparison_colours_the_difference_and_not_the_noise(show):
    def run(noise, fault):
        g = gw.Graph()
        x = g.input("x", ONES)
        for name, factor in (("same", 1), ("noisy", 1 + noise), ("faulty", 1 + fault)):
            x = g.op("mul", x, data=x.data * np.float32(factor), name=name)
        g.output(x)
        return g

    g = run(2e-7, 0.01)
    root = show(gw.compare(run(0, 0), g))
    assert fill(node(root, g, "noisy")) == fill(node(root, g, "same"))
    assert luminance(fill(node(root, g, "faulty"))) < 0.2
    expect(node(root, g, "faulty")).to_contain_text("first difference")


def test_custom_colours_and_the_menu(show):
    g = blocks(1)
    root = show(g, color_by=lambda n: "mine" if n.op == "relu" else "theirs")
    legend = root.get_by_role("region", name="Legend")
    expect(legend).to_contain_text("minetheirs")
    assert fill(node(root, g, "mul0")) == fill(node(root, g, "sum0")) != fill(node(root, g, "act0"))
    choose(root, "Colour by", "Bytes")
    expect(node(root, g, "act0")).to_contain_text(f"{ONES.nbytes} B")
    press(root, "Fold all")
    expect(cluster(root, "h")).to_contain_text(f"{3 * ONES.nbytes + 9 * 4} B")
    choose(root, "Colour by", "Gradient norm")
    expect(legend).to_contain_text("Nothing in this graph has one")


def test_borders_devices_and_backends(show):
    g = gw.Graph()
    x = g.input("x", ONES, device="cpu")
    for backend in ("cuda", "npu"):
        with g.cluster(backend) as part:
            part.backend = backend
            x = g.op("neg", x, data=ONES, device=backend, name=f"{backend}_in")
            x = g.op("abs", x, data=ONES, device=backend, name=f"{backend}_out")
    g.output(x)
    g["npu_in"].marked = True
    root = show(g)
    borders = [rgb(body(node(root, g, n)), "stroke") for n in ("npu_out", "x", "npu_in")]
    assert luminance(borders[0]) < 0.05
    assert [np.argmax(border) for border in borders[1:]] == [1, 2]
    crossing = root.locator('[data-edge][data-line="crossing"]')
    assert sorted(edge.get_attribute("data-edge") for edge in crossing.all()) == [
        "0:0->1",
        "2:0->3",
    ]
    assert style(crossing.first.locator(".gw-edge-line"), "strokeDasharray") != "none"
    assert fill(cluster(root, "cuda")) != fill(cluster(root, "npu"))
    expect(root.locator(".gw-signs li")).to_have_text(
        ["input", "leaf", "root", "marked", "crosses devices"]
    )


def test_the_origin_of_a_nan_differs_from_its_carriers(show):
    g = gw.Graph()
    x = g.input("x", np.array([-1.0, 1.0]))
    for name, op in (("before", np.negative), ("source", np.log), ("after", np.exp)):
        with g.cluster(name), np.errstate(invalid="ignore"):
            x = g.op(op.__name__, x, data=op(x.data))
            x = g.op("copy", x, data=x.data, name=f"{name}_copy")
    g.output(x)
    root = show(g, open_clusters=[], show_shape_ops=True)
    expect(cluster(root, "before").locator("[data-badge]")).to_have_count(0)
    expect(cluster(root, "source").locator("[data-badge]")).to_have_text("NaN origin inside")
    expect(cluster(root, "after").locator("[data-badge]")).to_have_text("NaN")
    press(root, "Open all")
    origin, carrier = node(root, g, g.find_nonfinite().node.id), node(root, g, "source_copy")
    expect(origin.locator("[data-badge]")).to_have_text("NaN origin")
    assert luminance(fill(carrier)) > 3 * luminance(fill(origin))


def test_the_op_that_raised_is_red_and_unfolded_and_lost_values_are_flagged(show):
    nn = need("torch").nn
    model = nn.Sequential(nn.Linear(64, 64), nn.Sequential(nn.ReLU(), nn.Linear(5, 8)))
    g = gw.trace(model, need("torch").ones(64, 64), errors="keep", max_bytes=1000)
    root = show(g, open_clusters=[])
    failed = node(root, g, g.error.node.id)
    assert in_view(root, failed)
    red, green, blue = fill(failed)
    assert red > 3 * max(green, blue)
    red, green, blue = fill(cluster(root, "1"))
    assert red > max(green, blue)
    expect(node(root, g, g.find(op="relu")[0].id)).to_contain_text("not kept")


HOSTS = {
    "JupyterLab": "document.body.dataset.jpThemeLight = String(!dark)",
    "VS Code": """document.body.className = dark ? "vscode-dark" : "vscode-light";
        document.querySelector("main").style.background = "white" """,
    "Colab": "document.documentElement.setAttribute('theme', dark ? 'dark' : 'light')",
    "marimo": "document.body.classList.toggle('dark', dark)",
    "a plain page": "document.body.style.background = dark ? 'oklch(0.2 0 0)' : 'ivory'",
}
INTO_A_SHADOW_ROOT = """() => {
    const main = document.querySelector("main");
    const holder = main.appendChild(document.createElement("div"));
    const inner = holder.attachShadow({mode: "open"}).appendChild(document.createElement("div"));
    inner.append(...[...main.children].filter(child => child !== holder));
}"""


@pytest.mark.parametrize("host", HOSTS)
def test_the_theme_follows_the_host(show, page, host):
    g = blocks(1)
    root = show(g)
    if host == "marimo":
        page.evaluate(INTO_A_SHADOW_ROOT)
    for dark in (True, False):
        page.evaluate(f"dark => {{ {HOSTS[host]} }}", dark)
        expect(root).to_have_attribute("data-theme", "dark" if dark else "light")
        assert (luminance(fill(node(root, g, "act0"))) < 0.2) == dark
        assert contrast(node(root, g, "act0")) > 7


def test_vs_codes_white_does_not_frame_a_view(show, page):
    root = show(blocks(1))
    page.add_style_tag(content=".cell-output-ipywidget-background { background: #fff !important }")
    backgrounds = root.evaluate("""view => {
        const wrap = (child) => {
            const parent = document.createElement("div");
            parent.className = "cell-output-ipywidget-background";
            child.before(parent);
            parent.append(child);
            return parent;
        };
        const inner = wrap(view.parentElement);
        const other = wrap(document.body.appendChild(document.createElement("p")));
        return [inner, wrap(inner), other].map((e) => getComputedStyle(e).backgroundColor);
    }""")
    assert backgrounds == ["rgba(0, 0, 0, 0)"] * 2 + ["rgb(255, 255, 255)"]
