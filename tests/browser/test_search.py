"""Search unfolds to each hit in turn."""

import numpy as np
from playwright.sync_api import expect

from graphwidget import Graph
from tests.browser.panels import search_box


def blocks():
    g = Graph("blocks")
    h = g.input("x", np.ones((2, 8), np.float32))
    for number in range(3):
        with g.cluster(f"block{number}.attn", class_name="Attention"):
            h = g.op("matmul", h, data=np.ones((2, 16 + number), np.float32))
            h = g.op("softmax", h, data=np.ones((2, 16), np.float16), device=f"cuda:{number}")
    g.output(h)
    return g


def test_enter_goes_from_hit_to_hit(show):
    g = blocks()
    root = show(g, open_clusters=[])
    search_box(root).fill("softmax")
    for node in [*g.find(op="softmax"), g["softmax"]]:
        search_box(root).press("Enter")
        expect(root.locator(f'[data-node-id="{node.id}"]')).to_be_in_viewport()
        expect(root.locator("[data-inspector] h2")).to_have_text(node.name)
    expect(root.locator(".gw-search-count")).to_have_text("1/3")
    expect(search_box(root)).to_be_focused()


def test_hits_are_chosen_by_key_or_by_pointer(show):
    g = blocks()
    root = show(g, open_clusters=[])
    title = root.locator("[data-inspector] h2")
    search_box(root).fill("float16")
    search_box(root).press("ArrowUp")
    search_box(root).press("Enter")
    expect(title).to_have_text(g.find(op="softmax")[2].name)
    search_box(root).fill("attention")
    root.get_by_role("listbox", name="Hits").get_by_role("option").nth(1).click()
    expect(title).to_have_text("block1.attn")

    search_box(root).fill("no such thing")
    expect(root).to_contain_text("Nothing matches")
    search_box(root).press("Escape")
    expect(search_box(root)).to_have_value("")
    root.page.keyboard.press("/")
    expect(search_box(root)).to_be_focused()
