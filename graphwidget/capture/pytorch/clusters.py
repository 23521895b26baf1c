"""Turns the module calls of a finished recording into clusters."""

from bisect import bisect_right
from itertools import pairwise

from graphwidget.capture.containers import join_path
from graphwidget.capture.pytorch.modules import ModuleCall, ModuleTracker
from graphwidget.model import Cluster, Graph, Node

Container = tuple[ModuleCall, str]
"""A module that is never called itself, by the call around it and its qualified name."""


def build_clusters(graph: Graph, tracker: ModuleTracker) -> None:
    if tracker.model is None and len(tracker.root_names) == 1:
        _make_model_of(tracker.root_names[0], graph, tracker)
    contents: dict[Container, list[ModuleCall]] = {}
    containers = [_containers_of(call) for call in tracker.calls]
    for call, around in zip(tracker.calls, containers, strict=True):
        for container in around:
            contents.setdefault(container, []).append(call)
    foldable = {key for key, calls in contents.items() if not _is_interleaved(graph, calls)}

    clusters: dict[ModuleCall | Container, Cluster | None] = {tracker.outside: None}
    first_by_name: dict[str, Cluster] = {}
    names: dict[Cluster, str] = {}

    def add(name: str, outer_name: str, outer: Cluster | None) -> Cluster:
        label, path = name, name
        if outer_name and name.startswith(f"{outer_name}."):
            label = name[len(outer_name) + 1 :]
            path = join_path(outer.path if outer else outer_name, label)
        cluster = graph._add_cluster(path, label, outer, tracker.class_names.get(name))
        first_by_name.setdefault(name, cluster)
        names[cluster] = name
        return cluster

    for call, around in zip(tracker.calls, containers, strict=True):
        parent = call.parent or tracker.outside
        name, cluster = parent.name, clusters[parent]
        for container in filter(foldable.__contains__, around):
            if container not in clusters:
                clusters[container] = add(container[1], name, cluster)
            name, cluster = container[1], clusters[container]
        if call.name:
            cluster = add(call.name, name, cluster)
            cluster.class_name = type(call.module).__name__
            cluster._returned = call.returned
        clusters[call] = cluster
        for node in call.members:
            graph._move(node, cluster)

    for node, name in tracker.owned_nodes:
        if node.cluster is not None and names[node.cluster] == name:
            continue
        while name and name not in first_by_name:
            name = name.rpartition(".")[0]
        graph._move(node, first_by_name.get(name))
    _lift_early_reads(graph)


def _lift_early_reads(graph: Graph) -> None:
    """Move a weight out of a cluster if an op outside reads it first, as in `fc(x - fc.bias)`.

    That op may feed the cluster, which would fold into a cycle.
    """
    last_ops = {node.cluster: node.id for node in graph.nodes if node.kind == "op"}
    for cluster in reversed(graph._clusters.values()):
        last = max(last_ops.get(cluster, -1), last_ops.get(cluster.parent, -1))
        last_ops[cluster.parent] = last
    for node in graph.nodes:
        if node.kind == "op" or node.cluster is None:
            continue
        readers = [r for r in node.output._consumers if r.cluster is not node.cluster]
        for cluster in sorted(node.cluster._lineage() if readers else (), key=_depth):
            early = (r for r in readers if r.id < last_ops.get(cluster, -1))
            if any(r.cluster is None or cluster not in r.cluster._lineage() for r in early):
                graph._move(node, cluster.parent)
                break


def _depth(cluster: Cluster) -> int:
    return len(cluster._lineage())


def _containers_of(call: ModuleCall) -> list[Container]:
    parent = call.parent
    if parent is None or (parent.name and not call.name.startswith(f"{parent.name}.")):
        return []
    containers, dot = [], len(parent.name)
    while (dot := call.name.find(".", dot + 1)) != -1:
        containers.append((parent, call.name[:dot]))
    return containers


def _is_interleaved(graph: Graph, calls: list[ModuleCall]) -> bool:
    """Whether an op between the calls reads from them, so that folding could make a cycle."""
    starts = [call.first_id for call in calls]
    ends = [graph._next_id if call.end_id is None else call.end_id for call in calls]

    def is_inside(node: Node) -> bool:
        index = bisect_right(starts, node.id) - 1
        return node.kind == "op" and index >= 0 and node.id < ends[index]

    return any(
        is_inside(value.producer)
        for before, after in pairwise(range(len(calls)))
        for node_id in range(ends[before], starts[after])
        for value in graph._nodes[node_id]._inputs
    )


def _make_model_of(root: str, graph: Graph, tracker: ModuleTracker) -> None:
    """Name everything as if the one model that ran had been given."""

    def shorten(name: str) -> str:
        return "" if name == root else name.removeprefix(f"{root}.")

    for call in tracker.calls:
        call.name = shorten(call.name)
    tracker.class_names = {shorten(name): text for name, text in tracker.class_names.items()}
    tracker.owned_nodes = [(node, shorten(name)) for node, name in tracker.owned_nodes]
    for node, _ in tracker.owned_nodes:
        name = shorten(node.name)
        if name and name not in graph._by_name:
            graph._by_name[name] = graph._by_name.pop(node.name)
            node.name = node.output.name = name
