"""How often the ops in the body of a loop, a branch or a function run."""

import re
from collections import defaultdict

from graphwidget.analysis import ops
from graphwidget.analysis.walks import post_order
from graphwidget.model import Cluster, Node
from graphwidget.model.store import GraphStore


def repeats_of_clusters(graph: GraphStore) -> dict[Cluster | None, int | None]:
    """For the clusters in bodies. None where the graph does not tell."""
    if not any(cluster.is_body for cluster in graph.clusters.values()):
        return {}
    callers: dict[Cluster | None, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for body in node.bodies:
            callers[body].append(node)

    def needed(cluster: Cluster | None) -> list[Cluster | None]:
        if cluster in callers:
            return [node.cluster for node in callers[cluster]]
        return [] if cluster is None else [cluster.parent]

    repeats: dict[Cluster | None, int | None] = {}
    for cluster in post_order([None, *graph.clusters.values()], needed):
        if cluster is None or cluster not in callers:
            repeats[cluster] = 1 if cluster is None else repeats.get(cluster.parent)
            continue
        # A function that calls itself is still missing from `repeats`.
        pairs = [(repeats.get(node.cluster), _runs(node, cluster)) for node in callers[cluster]]
        is_known = all(0 in pair or None not in pair for pair in pairs)
        repeats[cluster] = sum((a or 0) * (b or 0) for a, b in pairs) if is_known else None
    return {cluster: count for cluster, count in repeats.items() if count != 1}


def _runs(node: Node, body: Cluster) -> int | None:
    """For one run of `node`."""
    name, attrs = ops.meaning(node).name, node.attrs
    if name == "scan" and "length" in attrs:
        return attrs["length"] if type(attrs["length"]) is int else None
    if name in ("scan", "while"):
        shown = re.fullmatch(r"iteration \d+ of (\d+)", str(attrs.get("body shows")))
        return int(shown[1]) + body.label.startswith("while_cond") if shown else None
    if name != "if":
        return 1 if name == "call" or "rule" in attrs else None
    if "taken" in attrs:
        return int(body.label.partition("#")[0] == attrs["taken"])
    ran = [other for other in node.bodies if _has_run(other)]
    return int(body in ran) if len(ran) == 1 else None


def _has_run(body: Cluster) -> bool:
    return any(node.kind == "op" and node.output.tensor.state != "absent" for node in body.members)
