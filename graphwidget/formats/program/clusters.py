"""Turning the scopes of a block's steps into clusters that can fold."""

from collections.abc import Sequence
from functools import reduce

from graphwidget.formats.program.parts import Block, Slot, Step
from graphwidget.formats.program.scopes import Level, Scope, shared_scope
from graphwidget.model import Cluster, Graph, Node, Value

# A scope that is left for more steps than this, and then entered again, is a new call.
_SEARCH_NODES = 300


def settled_scopes(block: Block) -> list[Scope]:
    """Every step's scope. One without, as optimizers insert, joins the module around it."""
    before: dict[Slot, Scope] = dict.fromkeys(block.arguments, ())
    upstream: dict[Step, Scope] = {}
    for step in block.steps:
        sources = [before[slot] for slot in step.inputs if slot in before]
        if step.scope is not None or sources:
            upstream[step] = reduce(shared_scope, sources) if step.scope is None else step.scope
            before.update(dict.fromkeys(step.outputs, upstream[step]))

    after: dict[Slot, Scope] = dict.fromkeys(block.results, ())
    scopes: list[Scope] = []
    for step in reversed(block.steps):
        scope = step.scope
        if scope is None:
            around = [after[slot] for slot in step.outputs if slot in after]
            around += [upstream[step]] if step in upstream else []
            scope = reduce(shared_scope, around) if around else ()
        for slot in step.inputs:
            after[slot] = shared_scope(after.get(slot, scope), scope)
        scopes.append(scope)
    return scopes[::-1]


class Clusters:
    """The clusters of one block, under `root`, made as its steps arrive in order."""

    def __init__(self, graph: Graph, root: Cluster | None) -> None:
        self._graph = graph
        self._root = root
        self._latest: dict[tuple[Cluster | None, Level], Cluster] = {}
        self._first_id: dict[Cluster, int] = {}

    def enter(self, scope: Scope, inputs: Sequence[Value]) -> Cluster | None:
        """The cluster for a step that reads `inputs`."""
        parent = self._root
        for level in scope:
            cluster = self._latest.get((parent, level))
            if cluster is None or self._feeds_back(cluster, inputs):
                path = level.path if self._root is None else f"{self._root.path}.{level.path}"
                cluster = self._graph.editor.add_cluster(
                    path, level.label, parent, level.class_name
                )
                self._latest[parent, level] = cluster
                self._first_id[cluster] = self._graph.editor.next_id
            parent = cluster
        return parent

    def _feeds_back(self, cluster: Cluster, inputs: Sequence[Value]) -> bool:
        """Whether the inputs come from `cluster` by way of an op outside it.

        Folding would then draw a cycle, so this step belongs to another call.
        """
        first_id = self._first_id[cluster]

        def is_recent(node: Node) -> bool:
            return node.id >= first_id and node.kind == "op"

        recent = (value.producer for value in inputs if is_recent(value.producer))
        pending = [node for node in recent if not _is_inside(node, cluster)]
        seen = set(pending)
        while pending:
            for value in pending.pop().inputs:
                node = value.producer
                if is_recent(node) and node not in seen:
                    if _is_inside(node, cluster) or len(seen) > _SEARCH_NODES:
                        return True
                    seen.add(node)
                    pending.append(node)
        return False


def _is_inside(node: Node, cluster: Cluster) -> bool:
    around = node.cluster
    while around is not None and around is not cluster:
        around = around.parent
    return around is cluster


def shared_cluster(first: Cluster | None, second: Cluster | None) -> Cluster | None:
    """The innermost cluster around both."""
    if first is None or second is None:
        return None
    around = set(first.lineage())
    return next((cluster for cluster in second.lineage() if cluster in around), None)
