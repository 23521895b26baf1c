import ipywidgets
import pytest

import graphwidget as gw
from graphwidget import GraphView


@pytest.mark.parametrize(
    ("traits", "cause"),
    [
        ({"selected": 99}, "no node with id 99"),
        ({"selected": "hh"}, "Did you mean 'h'"),
        ({"selected": "h", "selected_output": 1}, "none at position 1"),
        ({"selected_cluster": "blok"}, "Did you mean 'block'"),
        ({"expanded": [0, 17]}, "no node with id 17"),
        ({"open_clusters": "block"}, "must be a list"),
        ({"color_by": "gradient"}, "must be one of"),
        ({"color_by": {"nobody": 1}}, "no node named 'nobody'"),
        ({"color_by": lambda node: [1]}, "a number, a string or None"),
        ({"direction": "up"}, "must be one of"),
        ({"hieght": 300}, "Did you mean 'height'"),
    ],
)
def test_a_wrong_trait_names_its_cause(network, traits, cause):
    with pytest.raises(gw.GraphWidgetError, match=cause):
        GraphView(network(), **traits)


def test_a_wrong_assignment_changes_nothing(network):
    g = network()
    view = GraphView(g, selected="h")
    for name, value in [("selected", network()["h"]), ("graph", object()), ("graph", "digraph {")]:
        with pytest.raises(gw.GraphWidgetError):
            setattr(view, name, value)
    assert (view.graph, view.selected) == (g, g["h"].id)


def test_nodes_values_and_names_become_ids(network):
    g = network()
    view = GraphView(g, selected=g["halves"].outputs[1], expanded=["h", g["y"], 1])
    assert (view.selected, view.selected_output) == (g["halves"].id, 1)
    assert view.expanded == [g["h"].id, g["y"].id]
    view.selected = "h"
    assert view.selected_output == 0


def test_one_thing_is_selected_at_a_time(network):
    view = GraphView(network(), selected="h")
    view.selected_cluster = "block"
    assert view.selected is None
    view.selected = "y"
    assert view.selected_cluster is None


def test_the_page_chooses_the_opening_only_if_the_user_has_not(network):
    assert GraphView(network())._opening is not None
    assert GraphView(network(), open_clusters=[])._opening is None
    view = GraphView(network())
    view.open_clusters = []
    assert view._opening is None


def test_toggles_before_the_first_picture_are_kept(network):
    view = GraphView(network())
    view.toggle("block.inner")
    view.toggle("head")
    view.toggle("head")
    assert view.open_clusters == ["block", "block.inner"]
    assert view._opening["folded"] == ["head"]


def test_focus_unfolds_and_selects(network):
    g = network()
    view = GraphView(g, open_clusters=[])
    view.focus("block.inner")
    assert (view.open_clusters, view.selected_cluster) == (["block"], "block.inner")
    view.focus(g["h"])
    assert (view.open_clusters, view.selected) == (["block", "block.inner"], g["h"].id)


def test_a_new_graph_keeps_the_place_by_name(network):
    old, new = network(), network(extra=True)
    view = GraphView(old, selected=old["halves"].outputs[1], expanded=["h"], open_clusters=["head"])
    view.graph = new
    assert (view.selected, view.selected_output) == (new["halves"].id, 1)
    assert (view.expanded, view.open_clusters) == ([new["h"].id], ["head"])
    view.graph = gw.Graph()
    assert (view.selected, view.expanded, view.open_clusters) == (None, [], [])


def test_on_select_hears_the_page_and_python(network):
    g = network()
    view, heard = GraphView(g), []
    view.on_select(heard.append)
    view.set_state({"selected": g["y"].id})
    view.selected = None
    view.set_state({"selected": 1234})
    assert heard == [g["y"], None, None]


def test_views_link(network):
    left, right = GraphView(network()), GraphView(network())
    ipywidgets.link((left, "selected"), (right, "selected"))
    ipywidgets.link((left, "open_clusters"), (right, "open_clusters"))
    left.focus("h")
    assert (right.selected, right.open_clusters) == (1, ["block", "block.inner"])


def test_own_colours_follow_the_graph(network):
    view = GraphView(network(), color_by={"block": "early", "block.inner": "deep", "h": "mine"})
    assert view.get_state("color_by") == {"color_by": "custom"}
    assert view._custom_colors == {"1": "mine", "2": "deep"}
    view.color_by = lambda node: node.output.stats.max if node.name == "x" else None
    view.graph = network(scale=2, extra=True)
    assert view._custom_colors == {"1": 46.0}


def test_dot_keeps_its_direction():
    assert GraphView("digraph { rankdir=lr; a -> b }").direction == "LR"
    assert GraphView("digraph { rankdir=LR; a -> b }", direction="TB").direction == "TB"
