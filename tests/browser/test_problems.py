"""The Problems panel, the marks of findings, and the looks of weights."""

from playwright.sync_api import expect

import graphwidget as gw
from tests.analysis.diagnose.helpers import LABELS, F, Net, X, classified, mlp, nn, torch
from tests.browser.canvas_kit import cluster, in_view, node
from tests.browser.panels import button


def faulty():
    """A cut inside `body`, behind a frozen layer, and a softmax before the loss."""
    torch.manual_seed(0)
    body = Net(lambda m, x: m.inner(x).relu().detach() * 2, inner=nn.Linear(8, 8))
    parts = {"stem": nn.Linear(8, 8).requires_grad_(False), "body": body, "head": mlp()}
    forward = lambda m, x: m.head(m.body(m.stem(x))).softmax(1)  # noqa: E731
    return classified(Net(forward, spare=nn.Linear(1, 1), **parts))


def test_a_click_on_a_problem_unfolds_to_its_node_and_lights_the_path(show):
    graph = faulty()
    root = show(graph, open_clusters=[])
    expect(cluster(root, "body").locator("[data-badge]")).to_have_text("cut-gradient inside")
    expect(node(root, graph, "softmax").locator("[data-badge]")).to_have_text("loss-input")
    expect(root.locator("[data-banner]")).to_have_count(0)

    opener = button(root, "Problems: 2 warnings, 1 note")
    expect(opener).to_contain_text("3")
    opener.click()
    rows = root.locator("[data-finding]")
    rules = rows.evaluate_all("rows => rows.map(row => row.dataset.finding)")
    assert rules == [finding.rule for finding in graph.diagnose()]
    row = root.locator('[data-finding="cut-gradient"]')
    expect(row).to_contain_text("m.inner(x).relu().detach() * 2")
    root.get_by_text("rules could not be checked").click()
    expect(root.get_by_label("Problems", exact=True)).to_contain_text("optimizer's step")

    row.click()
    cut = node(root, graph, "detach")
    expect(cut).to_have_attribute("aria-selected", "true")
    assert in_view(root, cut)
    expect(node(root, graph, "mul")).to_have_attribute("data-emphasis", "dimmed")
    expect(node(root, graph, "linear_1")).not_to_have_attribute("data-emphasis", "dimmed")
    node(root, graph, "relu").click()
    expect(root.locator('[data-emphasis="dimmed"]')).to_have_count(0)

    button(root, "Open all").click()
    looks = {"stem": "frozen", "body.inner": "no gradient", "head.0": "trainable"}
    for layer, look in looks.items():
        expect(node(root, graph, f"{layer}.weight")).to_have_attribute("data-weight", look)


def test_an_error_raises_a_banner_that_leads_to_its_cause(show):
    model = Net(lambda m, x: m.head(x.double().tanh()), head=mlp())
    graph = gw.trace(lambda: F.cross_entropy(model(X), LABELS), errors="keep")
    root = show(graph)
    expect(root.locator('[data-banner="problem"]')).to_contain_text("float64")
    button(root, "Show cause").click()
    expect(node(root, graph, "double")).to_have_attribute("aria-selected", "true")


def test_each_watched_step_has_its_own_findings(show):
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with gw.watch(model) as view:
        for _ in range(2):
            F.cross_entropy(model(X), LABELS).backward()
            optimizer.step()
    root = show(view)
    button(root, "Problems: 1 warning").click()
    expect(root.locator('[data-finding="stale-gradient"]')).to_be_visible()
    view.step = 0
    expect(button(show(view), "Problems: none found")).to_be_visible()


def test_the_findings_of_a_large_graph_follow_its_first_picture(lab):
    code = """
import numpy as np, graphwidget as gw
def loss(x, y):
    for _ in range(250):
        x = x + 1
    return ((x - y) ** 2).mean()
view = gw.GraphView(gw.trace(loss, (np.ones((5, 1)), np.ones(5))))
was_pending = view._frame.findings is None
view
"""
    notebook = lab(code)
    notebook.run(0)
    button(notebook.view(), "Problems: 1 warning").click()
    expect(notebook.view().locator('[data-finding="broadcast"]')).to_contain_text("(5, 5)")
    assert notebook.evaluate("was_pending")
