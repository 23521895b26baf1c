"""Ranks each value of a recording as soon as it is known what the value is."""

from collections.abc import Iterable

from graphwidget.capture.core.budget import Budget
from graphwidget.capture.core.keep.early_clusters import EarlyClusters
from graphwidget.capture.core.keep.ledger import Ledger, Place, Rank
from graphwidget.capture.core.keep.request import Keep
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.own_errors import warn
from graphwidget.capture.core.scopes import ScopeCall, ScopeTree
from graphwidget.errors import suggestion
from graphwidget.model import Cluster, Graph, Node, Value
from graphwidget.model.patterns import matches


class Selection(Observer):
    def __init__(self, graph: Graph, scopes: ScopeTree, budget: Budget, keep: Keep) -> None:
        budget.makes_offers = True
        self._graph, self._scopes = graph, scopes
        self._ledger = Ledger(budget)
        self._predicate = keep if callable(keep) else None
        self._patterns = () if callable(keep) else keep
        self._matched: set[str] = set()
        self._exact: set[str] = set()
        self._clusters = EarlyClusters(graph, scopes)
        # Where a function calls one model, its paths lose the model's name at the end.
        self._short_clusters: EarlyClusters | None = None
        self._is_wanted: dict[Cluster, bool] = {}
        self._ranks: dict[Value, Rank] = {}
        # For each value, the wanted clusters around it that have not said what they return.
        self._inside: dict[Value, set[Cluster]] = {}
        self._returned: set[Cluster] = set()

    def before_op(self, call: OpCall) -> None:
        """An op that writes in place would spoil the result that it reads."""
        if isinstance(call.where, tuple) and any(value in self._inside for value in call.inputs):
            entered = [scope.call for scope in call.where if scope.call is not None]
            around = self._around(entered[-1]) if entered else set()
            self._note_readings(call.inputs, around)

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        around = self._around(scope) if scope else set()
        self._note_readings(node.inputs, around)
        rank = Rank.INPUT_OR_OUTPUT if node.kind == "input" else Rank.REST
        if self._is_asked_for(node, scope or self._scopes.current):
            rank = Rank.ASKED_FOR
        for value in node.outputs:
            self._ranks[value] = rank
            self._ledger.settle(Place(value, "tensor"), rank)
            if around:
                self._inside[value] = around

    def on_return(self, scope: ScopeCall) -> None:
        for cluster in self._clusters_of(scope):
            if cluster and scope.name and scope.returned and self._wants(cluster):
                self._returned.add(cluster)
                for value in scope.returned:
                    self._promote(value, Rank.ASKED_FOR)

    def on_output(self, value: Value) -> None:
        self._note_readings([value], set())
        is_named = self._match(self._graph.output_names[-1], wildcards=False)
        self._promote(value, Rank.ASKED_FOR if is_named else Rank.INPUT_OR_OUTPUT)

    def on_gradient(self, value: Value) -> None:
        self._ledger.settle(Place(value, "grad_tensor"), self._ranks.get(value, Rank.REST))

    def finish(self) -> None:
        graph = self._graph
        ops = [node for node in graph.nodes if node.kind == "op"]
        names = dict.fromkeys([*graph.clusters, *(n.op for n in ops), *(n.name for n in ops)])
        reports = [
            f"keep={pattern!r} matches no cluster or op.{suggestion(pattern, names)}"
            for pattern in self._patterns
            if pattern not in self._matched
        ]
        if self._predicate is not None and Rank.ASKED_FOR not in self._ranks.values():
            reports.append("The function given as keep= holds for no node.")
        for report in reports if graph.error is None else ():
            graph.notes.append(report)
            warn(report)

    def _promote(self, value: Value, rank: Rank) -> None:
        if rank < self._ranks.get(value, Rank.REST):
            self._ranks[value] = rank
            self._ledger.promote(Place(value, "tensor"), rank)
            self._ledger.promote(Place(value, "grad_tensor"), rank)

    def _note_readings(self, values: Iterable[Value], around: set[Cluster]) -> None:
        """Where no hook tells what a cluster returns, its results are the values that leave it."""
        for value in values:
            if value in self._inside and self._inside[value] - around - self._returned:
                self._promote(value, Rank.ASKED_FOR)

    def _is_asked_for(self, node: Node, scope: ScopeCall) -> bool:
        if self._predicate is not None:
            with self._graph.editor.seemingly_in(node, self._clusters_of(scope, short=True)[-1]):
                return bool(self._predicate(node))
        if node.kind == "op":
            return self._match(node.op) | self._match(node.name)
        return self._match(node.name, wildcards=False)

    def _around(self, scope: ScopeCall) -> set[Cluster]:
        lineages = (cluster.lineage() for cluster in self._clusters_of(scope) if cluster)
        return {cluster for lineage in lineages for cluster in lineage if self._wants(cluster)}

    def _clusters_of(self, scope: ScopeCall, *, short: bool = False) -> list[Cluster | None]:
        """Under its full path and, if the model's name may yet be dropped, under the short one."""
        root = self._scopes.only_model
        if root and self._short_clusters is None:
            self._short_clusters = EarlyClusters(self._graph, self._scopes, root)
        tables = [self._clusters, self._short_clusters if root or not short else None]
        return [table.of(scope) for table in tables if table is not None]

    def _wants(self, cluster: Cluster | None) -> bool:
        if cluster is not None and cluster not in self._is_wanted:
            self._is_wanted[cluster] = self._match(cluster.path)
        return cluster is not None and self._is_wanted[cluster]

    def _match(self, name: str, *, wildcards: bool = True) -> bool:
        if name in self._patterns:
            self._exact.add(name)
        found = {
            pattern
            for pattern in self._patterns
            if pattern == name
            or (wildcards and pattern not in self._exact and matches(pattern, name))
        }
        self._matched |= found
        return bool(found)
