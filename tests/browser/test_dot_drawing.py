"""DOT files as their authors styled them, and downloads of the picture."""

import struct
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import blocks, download, luminance, node, rgb, toggle
from tests.browser.lab import ready

STYLED = r"""digraph {
    a [label="<img src=x onerror=alert(1)>", URL="javascript:alert(1)"]
    subgraph cluster_c { b [shape=record, label="<p> left|right"]; c [style=filled] }
    a -> b:p [label="to \"b\""]; b -> c
}"""


def test_a_dot_file_keeps_its_text_and_folds(show):
    root = show(gw.from_dot(STYLED))
    texts = root.locator(".gw-marks text")
    label = "<img src=x onerror=alert(1)>"
    assert sorted(texts.all_text_contents()) == [label, "c", "left", "right", 'to "b"']
    expect(root.locator("[data-edge]")).to_have_count(2)
    expect(root.locator(".gw-viewport").locator("a, img, image")).to_have_count(0)
    toggle(root, "cluster_c").click()
    expect(ready(root).locator("[data-edge]")).to_have_count(1)
    assert sorted(texts.all_text_contents()) == [label, 'to "b"']


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_black_text_follows_the_theme_unless_it_lies_on_a_fill(show, page, scheme):
    page.emulate_media(color_scheme=scheme)
    graph = gw.from_dot(STYLED)
    root = show(graph)
    bare, filled = (
        luminance(rgb(node(root, graph, name).locator(".gw-marks text"), "fill")) for name in "ac"
    )
    assert (bare > 0.5) == (scheme == "dark")
    assert filled == 0


def test_downloads_stand_alone_and_hold_the_tables(show, page):
    graph = blocks(1)
    root = show(graph, expanded=[graph["y"].id])
    svg = ElementTree.parse(download(page, root, "SVG")).getroot()
    tags = {element.tag.partition("}")[2] for element in svg.iter()}
    assert not tags & {"foreignObject", "script", "style", "a"}
    assert {"relu", "Dtype", "float32"} <= {text.strip() for text in svg.itertext()}

    png = download(page, root, "PNG").read_bytes()
    assert png.startswith(b"\x89PNG")
    assert struct.unpack(">II", png[16:24]) == tuple(
        2 * int(svg.get(side)) for side in ("width", "height")
    )
