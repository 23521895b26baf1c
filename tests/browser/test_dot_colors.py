"""A DOT file's titles and colours, as they reach the screen."""

import io

import pytest
from PIL import Image

import graphwidget as gw
from tests.browser.canvas_kit import node

NAVY = """digraph {
    subgraph cluster_c {
        label=Navy; style=filled; color=navyblue
        node [shape=plaintext, fontsize=40]
        white [fontcolor=white]; black
    }
}"""
TABLE = """digraph {
    rankdir=LR
    t [style=filled, fillcolor=white, label=<<table border="0" cellspacing="30"><tr>
        <td port="p" border="6" width="60" height="60"></td></tr></table>>]
    a -> t:p [color=red, penwidth=4]
}"""


def colors_in(locator):
    picture = Image.open(io.BytesIO(locator.screenshot())).convert("RGB")
    counted = picture.getcolors(picture.width * picture.height)
    return [color for count, color in sorted(counted, reverse=True) if count > 40]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_shows_on_a_dark_cluster(show, page, scheme):
    page.emulate_media(color_scheme=scheme)
    graph = gw.from_dot(NAVY)
    root = show(graph)
    assert colors_in(node(root, graph, "white"))[:2] == [(0, 0, 128), (255, 255, 255)]
    assert min(colors_in(node(root, graph, "black"))[1]) > 200


def test_lines_on_a_pale_node_keep_their_colour_in_the_dark_theme(show, page):
    page.emulate_media(color_scheme="dark")
    graph = gw.from_dot(TABLE)
    found = colors_in(node(show(graph), graph, "t"))
    assert {(0, 0, 0), (255, 0, 0)} <= set(found)


def test_long_titles_are_whole(show, sample_files):
    graph = gw.load(sample_files / "xla" / "mlp_grad_optimized.dot")
    root = show(graph, open_clusters=list(graph.clusters))
    labels = sorted(cluster.label for cluster in graph.clusters.values())
    assert sorted(root.locator(".gw-header > .gw-title").all_text_contents()) == labels


def test_a_title_that_is_cut_has_a_tooltip(show):
    label = " ".join(map(str, range(200)))
    root = show(gw.from_dot(f'digraph {{ subgraph cluster_c {{ label="{label}"; a -> b }} }}'))
    assert "…" in root.locator(".gw-header > .gw-title").text_content()
    assert root.locator(".gw-header > title").text_content() == label
