"""Selecting and expanding, by pointer and by keyboard."""

from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import blocks, cluster, in_view, lies_within, node, press, title
from tests.browser.lab import ready

ALL = ["h", "h.0", "h.1", "h.2"]


def names_with(root, g, emphasis):
    boxes = root.locator(f'[data-node-id][data-emphasis="{emphasis}"]')
    ids = boxes.evaluate_all("all => all.map(box => Number(box.dataset.nodeId))")
    return {g[number].name for number in ids}


def test_a_selection_marks_its_inputs_and_consumers(show):
    g = blocks()
    root = show(g, open_clusters=ALL)
    node(root, g, "sum0").click()
    expect(root.locator("[data-inspector]")).to_contain_text("sum0")
    assert names_with(root, g, "selected") == {"sum0"}
    assert names_with(root, g, "upstream") == {"x", "act0"}
    assert names_with(root, g, "downstream") == {"mul1", "sum1"}
    expect(root.locator('[data-edge][data-emphasis="upstream"]')).to_have_count(2)
    expect(root.locator('[data-edge][data-emphasis="downstream"]')).to_have_count(2)
    root.get_by_role("tree").click(position={"x": 20, "y": 20})
    expect(root.locator("[data-inspector]")).to_have_count(0)


def test_weights_edges_and_clusters_can_be_selected(show):
    g = blocks()
    root = show(g, open_clusters=["h", "h.0"])
    inspector = root.locator("[data-inspector]")
    node(root, g, "h.0.weight").click()
    expect(inspector).to_contain_text("h.0.weight")
    root.locator(f'[data-edge="{g["mul0"].id}:0->{g["act0"].id}"]').click()
    expect(node(root, g, "mul0")).to_have_attribute("aria-selected", "true")
    cluster(root, "h.1").locator('[data-action="select"]').click()
    expect(cluster(root, "h.1")).to_have_attribute("aria-selected", "true")
    cluster(root, "h.2").click(modifiers=["Shift"])
    expect(cluster(root, "h.2")).to_have_attribute("aria-selected", "true")
    expect(cluster(root, "h.2")).to_have_attribute("aria-expanded", "false")


def test_the_chevron_a_double_click_and_enter_each_expand(show, page):
    g = blocks(1)
    root = show(g)
    node(root, g, "act0").dblclick()
    press(root, "Fit")
    node(root, g, "sum0").locator('[data-action="expand"]').click()
    press(root, "Fit")
    node(root, g, "h.0.weight").click()
    page.keyboard.press("Enter")
    expect(root.locator("table[data-details-for]")).to_have_count(3)
    for name, box in (("act0", "act0"), ("sum0", "sum0"), ("h.0.weight", "mul0")):
        table = ready(root).locator(f'table[data-details-for="{g[name].id}"]')
        assert lies_within(table, node(root, g, box).locator(".gw-body"))
    page.keyboard.press("Enter")
    expect(root.locator("table[data-details-for]")).to_have_count(2)


def test_the_inspector_does_not_cover_the_selection(show, page):
    page.set_viewport_size({"width": 500, "height": 600})
    g = blocks()
    root = show(g, open_clusters=["h"])
    title(node(root, g, "y")).dblclick()
    expect(root.locator("table[data-details-for]")).to_have_count(1)
    assert in_view(ready(root), title(node(root, g, "y")))
    for control in root.get_by_role("toolbar").locator("button, input").all():
        assert lies_within(control, root)


def test_the_keyboard_walks_opens_and_selects(show, page):
    g = blocks()
    root = show(g, open_clusters=[])
    tree = root.get_by_role("tree")

    def after(*keys):
        for key in keys:
            tree.press(key)
            ready(root)
        return page.locator(f'[id="{tree.get_attribute("aria-activedescendant")}"]')

    expect(after("ArrowDown")).to_have_accessible_name("x, input")
    expect(after("ArrowDown", "Enter")).to_have_attribute("aria-expanded", "true")
    expect(after("ArrowRight", "ArrowRight", "ArrowRight")).to_have_accessible_name("mul0, matmul")
    expect(after("]", "Space")).to_have_attribute("aria-selected", "true")
    expect(root.locator("[data-inspector]")).to_contain_text("act0")
    expect(root.get_by_role("navigation", name="Breadcrumb").get_by_role("button")).to_have_text(
        ["blocks", "h", "0"]
    )
    expect(after("[", "[")).to_have_accessible_name("x, input")
    expect(after("ArrowDown", "ArrowDown", "ArrowLeft")).to_have_attribute("aria-expanded", "false")
    after("Escape")
    expect(root.locator("[data-inspector]")).to_have_count(0)
    tree.press("/")
    expect(root.get_by_placeholder("Search")).to_be_focused()


def test_menus_work_by_keyboard(show, page):
    root = show(blocks())
    root.get_by_role("button", name="Colour by").press("Enter")
    expect(root.get_by_role("menuitemradio", name="Op family")).to_be_focused()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(root.get_by_role("region", name="Legend")).to_contain_text("Saved for backward")
    expect(root.get_by_role("button", name="Colour by")).to_be_focused()


def test_highlights_and_the_neighbourhood(show, page):
    g = blocks()
    root = show(g, open_clusters=["h", "h.0", "h.1"])
    node(root, g, "act1").click()
    page.keyboard.press("u")
    expect(cluster(root, "h.2")).to_have_attribute("data-emphasis", "dimmed")
    assert names_with(root, g, "dimmed") == {"sum1", "y"}
    page.keyboard.press("d")
    expect(node(root, g, "x")).to_have_attribute("data-emphasis", "dimmed")
    assert names_with(root, g, "dimmed") == {"x", "mul0", "act0", "sum0", "mul1"}

    page.keyboard.press("n")
    press(root, "One step fewer")
    assert root.locator(".gw-card").evaluate_all("all => all.map(box => box.ariaLabel).sort()") == [
        "act1, relu",
        "mul1, matmul",
        "sum1, add",
    ]
    press(root, "Show all")
    expect(cluster(root, "h.2")).to_have_attribute("aria-expanded", "false")
    assert in_view(root, node(root, g, "act1"))


def test_focus_unfolds_to_a_far_node_at_a_legible_size(show):
    g = blocks(40)
    view = gw.GraphView(g)
    view.focus("act33")
    root = show(view)
    assert in_view(root, node(root, g, "act33"))
    assert title(node(root, g, "act33")).bounding_box()["height"] >= 10
    view.close()
