"""What stays quiet in the picture, and what a download of it holds."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import ONES, blocks, body, cluster, download, node, rgb, style


def svg_of(page, root):
    return ElementTree.parse(download(page, root, "SVG")).getroot()


def texts(svg):
    return {text.strip() for text in svg.itertext()}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_an_output_is_not_red(show, page, scheme):
    page.emulate_media(color_scheme=scheme)
    graph = blocks(1)
    box = node(show(graph), graph, "y")
    expect(box).to_have_attribute("data-border", "root")
    red, green, blue = rgb(body(box), "stroke")
    assert red <= min(green, blue)


def test_a_cache_and_unused_ops_stay_quiet(show):
    graph = gw.Graph()
    x = graph.input("x", ONES)
    with graph.cluster("block"):
        keys = graph.op("exp", x, data=ONES, name="keys")
        hidden = graph.op("relu", keys, data=ONES)
    graph.op("all", graph.op("neg", x, data=ONES), data=True)
    graph.output(graph.op("tanh", hidden, data=ONES))
    graph.output(keys, name="past_key_values.0.0")

    root = show(graph, open_clusters=[])
    expect(cluster(root, "block")).not_to_contain_text("past_key_values")
    expect(root.locator('[data-group="unused"] .gw-title')).to_have_text("2 unused ops")
    assert float(style(root.locator("[data-unused]"), "opacity")) < 1
    box = node(show(graph, open_clusters=["block"]), graph, "keys")
    expect(box).to_contain_text("past_key_values.0.0")
    assert box.get_attribute("data-border") is None


def test_a_download_has_a_legend_and_no_chevrons(show, page):
    root = show(blocks(2), open_clusters=["h", "h.0"])
    chevrons = {path.get_attribute("d") for path in root.locator(".gw-glyph path").all()}
    svg = svg_of(page, root)
    assert len(chevrons) == 3
    assert not chevrons & {element.get("d") for element in svg.iter()}
    assert {"Op family", "linear", "activation"} <= texts(svg)


def test_a_downloaded_scale_has_its_ramp_and_ticks(show, page):
    root = show(blocks(2), color_by="value")
    ticks = root.locator(".gw-ticks > span").all_text_contents()
    svg = svg_of(page, root)
    assert len(ticks) == 3
    assert set(ticks) <= texts(svg)
    assert svg.find(".//{*}linearGradient") is not None


def test_a_downloaded_legend_names_every_category(show, page):
    graph = blocks(4)
    names = {node.name: f"kind {node.id}" for node in graph.nodes}
    assert set(names.values()) <= texts(svg_of(page, show(graph, color_by=names, open_clusters=[])))


def test_a_dot_file_is_downloaded_without_a_legend(show, page):
    assert texts(svg_of(page, show(gw.from_dot("digraph { a -> b }")))) - {""} == {"a", "b"}
