"""Opening and folding clusters, and what the boxes say."""

import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.canvas_kit import (
    ONES,
    blocks,
    body,
    chain,
    choose,
    cluster,
    in_view,
    lies_within,
    node,
    press,
    title,
    toggle,
)
from tests.browser.lab import ready

CLICK = "element => element.dispatchEvent(new MouseEvent('click', {bubbles: true}))"


def test_a_folded_cluster_tells_its_class_shape_and_size(show):
    root = show(blocks(12), open_clusters=[])
    for text in ("12 × Block", "2×3", "108 params"):
        expect(cluster(root, "h")).to_contain_text(text)
    cluster(root, "h").click()
    expect(root.locator('[data-cluster-path^="h."][aria-expanded="false"]')).to_have_count(12)


def test_the_toggled_box_stays_under_the_pointer(show, page):
    g = blocks()
    root = show(g, open_clusters=["h"])
    before = toggle(root, "h.1").bounding_box()
    toggle(root, "h.1").click()
    assert toggle(ready(root), "h.1").bounding_box() == pytest.approx(before, abs=0.5)
    assert lies_within(node(root, g, "act1"), cluster(root, "h.1"))

    box = cluster(root, "h.0").bounding_box()
    for expanded in ("true", "false", "true"):
        page.mouse.click(box["x"] + box["width"] * 0.5, box["y"] + box["height"] * 0.7)
        expect(cluster(ready(root), "h.0")).to_have_attribute("aria-expanded", expanded)


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_boxes_move_smoothly_unless_the_user_prefers_stillness(show, page, motion):
    page.emulate_media(reduced_motion=motion)
    root = show(blocks(), open_clusters=["h"])
    page.evaluate("""() => {
        const animate = Element.prototype.animate;
        window.moved = [];
        Element.prototype.animate = function (...args) {
            window.moved.push(this.dataset.clusterPath);
            return animate.apply(this, args);
        };
    }""")
    toggle(root, "h.0").click()
    ready(root)
    assert ("h.2" in page.evaluate("window.moved")) == (motion == "no-preference")
    assert page.evaluate("document.getAnimations().length") == 0


def test_the_view_is_not_ready_between_a_click_and_its_picture(show):
    root = show(blocks(), open_clusters=["h"])
    state = toggle(root, "h.0").evaluate(
        f"element => (({CLICK})(element), element.closest('.graphwidget').dataset.state)"
    )
    assert state == "loading"
    assert cluster(ready(root), "h.0").get_attribute("aria-expanded") == "true"


def test_the_last_click_wins(show):
    root = show(chain(3000, per_cluster=3000), open_clusters=[])
    toggle(root, "part0").evaluate(
        f"async element => {{ ({CLICK})(element); await new Promise(setTimeout); "
        f"({CLICK})(document.querySelector('[data-cluster-toggle]')) }}"
    )
    assert cluster(ready(root), "part0").get_attribute("aria-expanded") == "false"
    expect(root.locator("[data-node-id]")).to_have_count(1)


def test_open_all_and_fold_all_draw_every_edge_once(show):
    g = blocks()
    root = show(g, open_clusters=[])
    press(root, "Open all")
    drawn = root.locator("[data-edge]").evaluate_all("all => all.map(edge => edge.dataset.edge)")
    assert sorted(drawn) == sorted(
        f"{value.producer.id}:0->{reader.id}"
        for reader in g.nodes
        for value in reader.inputs
        if value.producer.kind != "parameter"
    )
    expect(root.locator("[data-node-id]")).to_have_count(len(g.nodes))
    expect(node(root, g, "y")).to_contain_text(f"= {float(g['y'].output.data):.4g}")
    press(root, "Fold all")
    expect(root.locator("[data-edge]")).to_have_count(2)


def test_a_module_of_one_op_is_one_box_that_still_opens(show):
    g = gw.Graph()
    x = g.input("x", ONES)
    with g.cluster("outer", class_name="Wrapper"), g.cluster("fc", class_name="Linear"):
        g.output(g.op("linear", x, data=ONES, name="linear"))
    root = show(g, open_clusters=[])
    for path in ("outer", "outer.fc"):
        expect(cluster(root, path)).to_have_attribute("data-node-id", "1")
        toggle(root, path).click()
        expect(cluster(root, path)).to_have_attribute("aria-expanded", "true")


def test_the_menu_turns_the_graph_and_shows_values_and_weights(show):
    g = blocks(1)
    root = show(g)
    choose(root, "More", "Left to right")
    first, last = (node(root, g, name).bounding_box() for name in ("x", "y"))
    assert last["x"] > first["x"] + 3 * first["width"]
    choose(root, "More", "Show weights and constants")
    expect(node(root, g, "h.0.weight")).to_have_count(0)
    choose(root, "More", "Show values")
    expect(root.locator('[data-kind="value"]', has_text="act0")).to_have_count(1)


def test_names_stay_text_and_stay_inside_their_box(show):
    g = gw.Graph("<b>graph</b>")
    name = '<img src=x onerror="alert(1)"> 漢字 ' * 5
    x = g.input(name, ONES)
    with g.cluster("<i>a</i>"):
        g.output(g.op("<svg>", g.op("W" * 200, x, data=ONES), data=ONES))
    root = show(g)
    expect(root.locator("img, i:text-is('a'), b:text-is('graph')")).to_have_count(0)
    for box in root.locator("[data-node-id]").all():
        assert lies_within(title(box), body(box))


def test_a_large_graph_draws_only_what_is_in_view(show):
    g = chain(20_000, per_cluster=50)
    root = show(g, open_clusters=list(g.clusters))
    assert 10 < root.locator("[data-node-id]").count() < 100
    root.get_by_role("tree").press("End")
    assert in_view(ready(root), node(root, g, g.nodes[-1].id))
    press(root, "Fit")
    assert root.locator(".gw-viewport *").count() < 3000


def test_a_group_in_view_is_laid_out_before_its_click(show, page):
    page.add_init_script(
        """window.jobsDone = 0;
        const post = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (job) {
            this.addEventListener("message", () => jobsDone++, { once: true });
            post.call(this, job);
        };"""
    )
    root = show(blocks(), open_clusters=[])
    # The root as it is, the group, and the root around the open group.
    page.wait_for_function("jobsDone === 3")
    page.evaluate("Worker.prototype.postMessage = () => {}; 0")
    toggle(root, "h").click()
    expect(cluster(ready(root), "h.2")).to_be_visible()


def test_a_layout_can_be_cancelled_and_tried_again(show, page):
    too_many_to_prefetch = 60
    root = show(blocks(too_many_to_prefetch), open_clusters=[])
    page.evaluate(
        "window.post = Worker.prototype.postMessage; Worker.prototype.postMessage = () => {}; 0"
    )
    toggle(root, "h").click()
    expect(root.get_by_role("progressbar")).to_be_visible()
    page.evaluate("Worker.prototype.postMessage = window.post; 0")
    press(root, "Cancel")
    expect(cluster(root, "h")).to_have_attribute("aria-expanded", "false")
    toggle(root, "h").click()
    expect(cluster(ready(root), "h.2")).to_be_visible()


def test_an_empty_graph_is_ready(show):
    expect(show(gw.Graph())).to_contain_text("no nodes")


def test_a_download_holds_what_is_out_of_view(show, page):
    g = chain(600, per_cluster=20)
    root = show(g, open_clusters=list(g.clusters))
    with page.expect_download() as download:
        choose(root, "More", "Download SVG")
    assert download.value.suggested_filename == "chain.svg"
    assert download.value.path().read_text().count(">relu<") == 600
