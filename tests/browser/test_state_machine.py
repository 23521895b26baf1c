"""Random sequences of Python calls, clicks, observers, new graphs and reloads in JupyterLab.

After each burst of actions the picture must be the one that Python's traits describe, and both
must come to rest. GRAPHWIDGET_SEEDS=20 runs more sequences.
"""

import os
import random
import time

import pytest

from tests.browser.lab import ready

SEEDS = range(int(os.environ.get("GRAPHWIDGET_SEEDS", "2")))
BURSTS = 20
KERNEL = """
import random, time
import numpy as np
import graphwidget as gw

def model(kind, scale=1.0, shifted=False):
    g = gw.Graph(kind)
    if shifted:
        g.output(g.input("extra", np.ones(2)))
    x = g.input(f"{kind}_x", np.full(2, scale))
    for path in (f"{kind}.0.inner", f"{kind}.0.outer", f"{kind}.1", f"{kind}_head"):
        with g.cluster(path):
            for op in ("neg", "abs"):
                x = g.op(op, x, data=x.data, name=f"{path}/{op}")
    g.output(x)
    return g

DOT = "digraph { rankdir=LR; subgraph cluster_d { p -> q } q -> r }"
view = gw.GraphView(model("a"), height=480)
dice, changes = random.Random(SEED), []
view.observe(changes.append)

def some(items):
    return dice.choice(list(items))

def with_some(items, act):
    if items := list(items):
        act(some(items))

def names():
    return [node.name for node in view.graph.nodes if node.name != "extra"]

def push():
    if view.graph.name not in ("a", "b"):
        view.graph = model("a")
    view.push(model(view.graph.name, dice.random(), dice.random() < 0.5))

OBSERVERS = [
    (lambda _: with_some(names()[1:2], view.focus), "open_clusters"),
    (lambda _: setattr(view, "expanded", {view.selected} - {None}), "selected"),
    (lambda _: setattr(view, "selected", None), "direction"),
]
watching = set()

def switch_observer():
    observer = some(OBSERVERS)
    (view.unobserve if observer in watching else view.observe)(*observer)
    watching.symmetric_difference_update([observer])

def state():
    graph = view._shown_graph()
    def is_shown(cluster):
        return all(c.path in view.open_clusters for c in (cluster.lineage() if cluster else []))
    selected = None if view.selected is None else graph[view.selected]
    paths = [path for path, cluster in graph.clusters.items() if is_shown(cluster.parent)]
    return {
        "name": f"Graph {graph.name}",
        "clusters": {path: path in view.open_clusters for path in paths},
        "nodes": [node.id for node in graph.nodes if is_shown(node.cluster)],
        "selected": [selected.id] if selected and is_shown(selected.cluster) else [],
        "inspector": selected is not None or view.selected_cluster is not None,
        "tables": sorted(i for i in view.expanded if is_shown(graph[i].cluster)),
        "step": (view.steps[-1] if view.step is None else view.step) if view.steps else None,
    }

def is_sound():
    paths = view.open_clusters
    one_thing = view.selected is None or view.selected_cluster is None
    return one_thing and len(set(paths)) == len(paths) and set(paths) <= set(view.graph.clusters)

view
"""
PICTURE = """(root) => {
    const all = (selector) => [...root.querySelectorAll(`.gw-canvas ${selector}`)];
    const ids = (selector, name) =>
        all(selector).map((element) => Number(element.dataset[name])).sort((a, b) => a - b);
    const clusters = all("[data-cluster-path]");
    const step = root.querySelector("[data-step]")?.dataset.step;
    return root.dataset.state !== "ready" ? null : {
        name: root.querySelector(".gw-canvas").ariaLabel,
        clusters: Object.fromEntries(
            clusters.map((c) => [c.dataset.clusterPath, c.ariaExpanded === "true"]),
        ),
        nodes: ids("[data-node-id]", "nodeId"),
        selected: ids("[data-node-id][aria-selected=true]", "nodeId"),
        inspector: root.querySelector("[data-inspector]") !== null,
        tables: ids("[data-details-for]", "detailsFor"),
        step: step === undefined ? null : Number(step),
    };
}"""
CALLS = [
    "with_some(view.graph.clusters, view.toggle)",
    "with_some(view.graph.clusters, view.focus)",
    "with_some(names(), view.focus)",
    "view.selected = some([None, *names()])",
    "view.expanded = dice.sample(names(), len(names()) // 4)",
    "view.open_clusters = [path for path in view.graph.clusters if dice.random() < 0.6]",
    "view.direction = some(['TB', 'LR'])",
    "view.step = some([None, *view.steps])",
    "view.graph = model(some('ab'), shifted=dice.random() < 0.5)",
    "view.graph = some([None, DOT, model('a'), model('b')])",
    "push(); push()",
    "switch_observer()",
    "time.sleep(0.3)",
]
CLICKS = [
    "[data-cluster-toggle]",
    "[data-cluster-toggle]",
    "[data-node-id] .gw-body",
    "[data-node-id] [data-action=expand]",
    ".gw-canvas",
    "[aria-label='Fold all'], [aria-label='Open all']",
    "[aria-label='Previous step'], [aria-label='Next step']",
]
CLICK = """(root, [selector, share]) => {
    const found = root.querySelectorAll(selector);
    const click = new MouseEvent("click", {bubbles: true, clientX: share * 1000});
    found[Math.floor(share * found.length)]?.dispatchEvent(click);
}"""


def settled(notebook, log):
    """The state, once both sides have had it twice in a row with no change between."""
    root, last = notebook.page.locator(".graphwidget"), None
    deadline = time.monotonic() + 30
    while True:
        state, count = notebook.evaluate("[state(), len(changes)]")
        picture = root.evaluate(PICTURE)
        if picture == state and last == (state, count):
            assert notebook.evaluate("[is_sound(), failures]") == [True, []], log
            return state
        if time.monotonic() > deadline:
            assert picture == state, log
            raise AssertionError(f"it does not settle: {log}")
        last = state, count
        time.sleep(0.15)


@pytest.mark.parametrize("seed", SEEDS)
def test_both_sides_agree_and_settle(lab, page, seed):
    dice, log = random.Random(seed), []
    report = "failures = []; get_ipython().showtraceback = lambda *a, **k: "
    report += "failures.append(__import__('traceback').format_exc())\n"
    notebook = lab(f"SEED = {seed}\n{report}{KERNEL}")
    notebook.run(0)
    root = notebook.view()
    kernel = f"{notebook.PANEL}.sessionContext.session.kernel"
    reloads = dice.sample(range(BURSTS), 2)
    for burst in range(BURSTS):
        # Nothing waits within a burst, so messages cross.
        for _ in range(dice.randint(1, 4)):
            if dice.random() < 0.5:
                log.append(dice.choice(CALLS))
                page.evaluate(f"(code) => void {kernel}.requestExecute({{code}})", log[-1])
            else:
                log.append([dice.choice(CLICKS), dice.random()])
                root.evaluate(CLICK, log[-1])
        state = settled(notebook, log)
        log.append("settled")
        if burst in reloads:
            log.append("reload")
            notebook.reload()
            ready(root)
            assert settled(notebook, log) == state, log
