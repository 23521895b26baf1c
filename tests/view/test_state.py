"""Observers, new graphs, and changes that cross on their way."""

import pytest

import graphwidget as gw
from graphwidget import GraphView


def other_model():
    g = gw.Graph("other")
    x = g.input("ids", [1.0])
    for path in ("head", "tail", "middle"):
        with g.cluster(path, class_name="Other"):
            x = g.op("neg", x, name="h" if path == "head" else None)
    return g


def from_page(view, seen=None, **changes):
    view.set_state(
        {
            **changes,
            "_seen": dict.fromkeys(changes, 0) | (revisions(view) if seen is None else seen),
        }
    )


def revisions(view):
    return view.get_state("_revisions")["_revisions"]


def test_an_observer_that_unfolds_settles(network):
    view, calls = GraphView(network(), open_clusters=[]), []

    def refocus(_):
        calls.append(1)
        assert len(calls) < 5
        view.focus("h")

    view.observe(refocus, "open_clusters")
    from_page(view, open_clusters=["head"])
    assert view.open_clusters == ["head", "block", "block.inner"]
    assert view.comm.updates("open_clusters")[-1] == view.open_clusters


def test_an_observer_may_overrule_a_click_by_name(network):
    view = GraphView(network())
    view.observe(lambda _: setattr(view, "selected", "y"), "selected")
    from_page(view, selected=view.graph["halves"].id, selected_output=1)
    assert (view.selected, view.selected_output) == (view.graph["y"].id, 0)


def test_another_model_opens_as_in_a_new_view(network):
    view = GraphView(network(), open_clusters=["head", "block"], selected="h", expanded=["h"])
    view.graph = other_model()
    assert (view.open_clusters, view.selected, view.expanded) == ([], None, [])
    assert view._opening is not None


def test_the_later_change_wins_though_it_arrives_first(network):
    view = GraphView(network())
    before = revisions(view)
    view.graph = other_model()
    from_page(view, before, open_clusters=["head", "block"], _opening=None, selected=2)
    assert (view.open_clusters, view.selected, view._opening is None) == ([], None, False)
    from_page(view, open_clusters=["tail", "block"], _opening=None)
    assert view.open_clusters == view.comm.updates("open_clusters")[-1] == ["tail"]


def test_a_click_outlasts_new_numbers(network):
    view = GraphView(network())
    before = revisions(view)
    view.graph = network(scale=2)
    from_page(view, before, open_clusters=["head"], selected=2)
    assert (view.open_clusters, view.selected) == (["head"], 2)


def test_each_dot_file_brings_its_direction(network):
    view = GraphView(network())
    view.graph = "digraph { rankdir=LR; a -> b }"
    assert view.direction == "LR"
    view.graph = network()
    assert view.direction == "TB"
    view.direction = "BT"
    view.graph = other_model()
    assert view.direction == "BT"


@pytest.mark.parametrize("name", ["graph", "expanded", "open_clusters", "color_by", "direction"])
def test_none_is_the_default(network, name):
    view = GraphView(network(), expanded=["h"], color_by="grad", direction="LR")
    setattr(view, name, None)
    if name == "graph":
        assert len(view.graph) == 0
    else:
        assert getattr(view, name) == getattr(GraphView(), name)
    view.graph = network()
    view.focus("h")
    assert view.selected == 1


def test_a_colouring_for_another_graph_does_not_break_the_view(network):
    view = GraphView(network(), color_by=lambda node: node.output.data.max())
    with pytest.warns(UserWarning, match="'other' is not coloured"):
        view.graph = other_model()
    assert view._custom_colors == {}


def test_toggle_unfolds_to_a_cluster_that_is_open_inside_a_folded_one(network):
    view = GraphView(network(), open_clusters=["block.inner"])
    view.toggle("block.inner")
    assert set(view.open_clusters) == {"block", "block.inner"}


@pytest.mark.parametrize("name", ["nowhere.gw", "graph.onnx", "runs/{1}/a.dot"])
def test_a_missing_file_is_named(network, name):
    view = GraphView(network())
    with pytest.raises(gw.GraphWidgetError, match="no such file") as caught:
        view.graph = name
    assert name in str(caught.value)
    assert view.graph.name == "net"


def test_save_html_refuses_another_suffix(network, tmp_path):
    (path := tmp_path / "model.gw").write_text("precious")
    with pytest.raises(gw.GraphWidgetError, match=r"model\.gw.*must be \.html"):
        GraphView(network()).save_html(path)
    assert path.read_text() == "precious"
