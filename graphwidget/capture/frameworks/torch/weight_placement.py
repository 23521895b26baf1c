"""Puts weights in the clusters of the modules that own them."""

from graphwidget.capture.frameworks.torch.modules import ModuleTracker
from graphwidget.model import Cluster, Graph


def place_weights(graph: Graph, tracker: ModuleTracker) -> None:
    names = tracker.scopes.cluster_names
    first_by_name = {name: cluster for cluster, name in reversed(names.items())}
    for node, name in tracker.owned_nodes:
        if node.cluster is not None and names[node.cluster] == name:
            continue
        while name and name not in first_by_name:
            name = name.rpartition(".")[0]
        graph.editor.move(node, first_by_name.get(name))
    _lift_early_reads(graph)


def _lift_early_reads(graph: Graph) -> None:
    """Move a weight out of a cluster if an op outside reads it first, as in `fc(x - fc.bias)`.

    That op may feed the cluster, which would fold into a cycle.
    """
    last_ops = {node.cluster: node.id for node in graph.nodes if node.kind == "op"}
    for cluster in reversed(graph.editor.by_path.values()):
        last = max(last_ops.get(cluster, -1), last_ops.get(cluster.parent, -1))
        last_ops[cluster.parent] = last
    for node in graph.nodes:
        if node.kind == "op" or node.cluster is None:
            continue
        readers = [r for r in node.output.readers if r.cluster is not node.cluster]
        for cluster in sorted(node.cluster.lineage() if readers else (), key=_depth):
            early = (r for r in readers if r.id < last_ops.get(cluster, -1))
            if any(r.cluster is None or cluster not in r.cluster.lineage() for r in early):
                graph.editor.move(node, cluster.parent)
                break


def _depth(cluster: Cluster) -> int:
    return len(cluster.lineage())


def name_after_only_model(graph: Graph, tracker: ModuleTracker) -> None:
    """If no model was given and just one ran, name everything as if it had been."""
    if tracker.model is not None or len(tracker.root_names) != 1:
        return
    [root] = tracker.root_names

    def shorten(name: str) -> str:
        return "" if name == root else name.removeprefix(f"{root}.")

    for call in tracker.scopes.calls:
        call.name = shorten(call.name)
    tracker.scopes.class_names = {shorten(name): text for name, text in tracker.class_names.items()}
    tracker.owned_nodes = [(node, shorten(name)) for node, name in tracker.owned_nodes]
    for node, _ in tracker.owned_nodes:
        name = shorten(node.name)
        if name and name not in graph.editor.by_name:
            node.name = node.output.name = name
