"""Pan, zoom and fit, and the view's manners inside a notebook."""

import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import blocks, chain, in_view, node, press, scale, title
from tests.browser.lab import ready

CHAINS = """
import graphwidget as gw

def chain(length):
    g = gw.Graph()
    x = g.input("x", shape=(2,))
    for _ in range(length):
        x = g.op("relu", x)
    g.output(x)
    return g

view = gw.GraphView(chain(60), height=400)
view
"""


def assert_fitted(root):
    """All of it is in view, and it fills the pane's height."""
    picture = root.locator(".gw-viewport")
    assert in_view(root, picture)
    assert (
        picture.bounding_box()["height"] > 0.8 * root.get_by_role("tree").bounding_box()["height"]
    )


def test_a_long_chain_opens_legibly_at_its_start_and_fits(show, page):
    page.set_viewport_size({"width": 400, "height": 400})
    g = chain(60)
    root = show(g)
    assert in_view(root, node(root, g, "x"))
    assert title(node(root, g, "x")).bounding_box()["height"] >= 10
    press(root, "Fit")
    assert_fitted(root)
    fitted = scale(root)
    press(root, "Zoom in")
    assert scale(root) > 1.2 * fitted
    press(root, "Fit")
    assert scale(root) == pytest.approx(fitted)


def test_a_view_drawn_while_hidden_is_right_once_revealed(page, tmp_path):
    view = gw.GraphView(blocks(), open_clusters=["h"])
    path = tmp_path / "hidden.html"
    view.save_html(path)
    view.close()
    path.write_text(path.read_text("utf-8").replace("<body>", "<body hidden>", 1), "utf-8")
    page.set_viewport_size({"width": 420, "height": 450})
    page.goto(path.as_uri())
    root = ready(page.locator(".graphwidget"))
    page.evaluate("document.body.hidden = false")
    expect(root).to_have_attribute("data-narrow", "")
    assert_fitted(ready(root))


def test_dragging_pans_without_selecting_and_the_minimap_jumps(show, page):
    g = chain(60)
    root = show(g)
    before = node(root, g, 2).bounding_box()
    page.mouse.move(before["x"] + 60, before["y"] + 10)
    page.mouse.down()
    page.mouse.move(before["x"] + 160, before["y"] + 40, steps=3)
    page.mouse.up()
    after = node(root, g, 2).bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((100, 30), abs=1)
    expect(root.locator("[data-inspector]")).to_have_count(0)

    minimap = root.get_by_role("img", name="Minimap")
    size = minimap.bounding_box()
    minimap.click(position={"x": size["width"] / 2, "y": size["height"] - 10})
    assert in_view(root, node(root, g, 60))


def test_full_screen_comes_and_goes_even_where_it_is_forbidden(show, page):
    root = show(blocks())
    root.evaluate("view => { view.parentElement.style.cssText = 'width:600px;height:300px' }")
    for _ in range(2):
        press(root, "Full screen")
        expect(root).to_have_js_property("clientWidth", 1400)
        press(root, "Leave full screen")
        expect(root).to_have_js_property("clientWidth", 600)
        root.evaluate("view => { view.requestFullscreen = () => Promise.reject(new TypeError()) }")


def test_in_a_notebook_the_wheel_and_the_keys_keep_to_their_place(lab, page):
    notebook = lab(CHAINS, *["pass"] * 40)
    notebook.run(0)
    root = notebook.view()
    tree = root.get_by_role("tree")
    opening = scale(root)

    def turn_wheel():
        tree.hover(position={"x": 300, "y": 100})
        top = root.bounding_box()["y"]
        page.mouse.wheel(0, 120)
        page.wait_for_timeout(400)
        return top - root.bounding_box()["y"]

    assert turn_wheel() > 0
    assert scale(root) == opening
    page.keyboard.down("Control")
    assert turn_wheel() == 0
    page.keyboard.up("Control")
    zoomed = scale(root)
    assert zoomed < opening
    tree.click(position={"x": 300, "y": 100})
    assert turn_wheel() == 0
    assert scale(root) < zoomed

    for key in ("d", "d", "a", "x", "ArrowDown", "Enter", "Escape"):
        page.keyboard.press(key)
    expect(root.locator("table[data-details-for]")).to_have_count(1)
    expect(tree).to_be_focused()
    assert page.evaluate(f"{notebook.PANEL}.content.widgets.length") == 41

    notebook.execute("view.graph = chain(20)")
    expect(root.locator("[data-node-id]")).to_have_count(21)
    press(root, "Fit")
    assert_fitted(root)


def test_views_in_a_row_share_it_and_keep_their_widths(lab):
    views = "[gw.GraphView(chain(2), height=400) for _ in range(2)]"
    notebook = lab(f"{CHAINS}import ipywidgets\nipywidgets.HBox({views})")
    notebook.run(0)
    left, right = notebook.view(0), notebook.view(1)
    left.locator('[data-node-id="1"]').click()
    expect(left.locator("[data-inspector]")).to_be_visible()
    expect(right.locator("[data-inspector]")).to_have_count(0)
    row = notebook.page.locator(".widget-hbox").bounding_box()["width"]
    for view in (left, right):
        assert view.bounding_box()["width"] == pytest.approx(row / 2, abs=5)
