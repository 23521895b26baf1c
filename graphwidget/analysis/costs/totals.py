"""Adds up the costs of ops, with each weight and each saved storage once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphwidget.analysis.costs.flops import Kind, count_flops, kind_of
from graphwidget.analysis.costs.repeats import repeats_of_clusters
from graphwidget.internal import HasInternals
from graphwidget.model import Cluster, Node
from graphwidget.model.facts.costs import KNOWS_SAVED, SAVED, TIMES, WEIGHT
from graphwidget.model.store import GraphStore

_FIELDS = ("flops", "parameters", "saved_bytes", "seconds", "backward_seconds")
_MOST_LISTED = 6


@dataclass(frozen=True, repr=False, slots=True)
class Cost(HasInternals):
    """Each field is None where it is unknown."""

    flops: int | None
    """Of the forward pass. Ops that are not known are left out, and the repr names them."""
    parameters: int | None
    saved_bytes: int | None
    seconds: float | None
    backward_seconds: float | None
    trainable: int | None = None
    not_counted: dict[str, int] = field(default_factory=dict, hash=False)
    """How often each op occurs whose FLOPs are unknown."""

    INTERNAL = HasInternals.INTERNAL | {"not_counted", "not_counted_text", "trainable"}

    def not_counted_text(self) -> str:
        listed = [f"{count:,} × {op}" for op, count in self.not_counted.items()]
        more = len(listed) - _MOST_LISTED
        return ", ".join(listed[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in _FIELDS)
        rest = f"; not counted: {self.not_counted_text()}" if self.not_counted else ""
        return f"Cost({fields}{rest})"


class Tally:
    __slots__ = ("backward", "flops", "is_unsized", "seconds", "storages", "unknown", "weights")

    def __init__(self) -> None:
        self.flops = 0
        self.is_unsized = False
        """There is a product whose size is unknown, so the sum of the others would mislead."""
        self.unknown: list[str] = []
        self.weights: dict[int, tuple[int | None, bool | None]] = {}
        self.storages: dict[int, int] = {}
        self.seconds: float | None = None
        self.backward: float | None = None

    def add(self, other: "Tally") -> None:
        self.flops += other.flops
        self.is_unsized |= other.is_unsized
        self.unknown += other.unknown
        self.weights.update(other.weights)
        self.storages.update(other.storages)
        self.add_times(other.seconds, other.backward)

    def add_times(self, seconds: float | None, backward: float | None) -> None:
        if seconds is not None:
            self.seconds = (self.seconds or 0.0) + seconds
        if backward is not None:
            self.backward = (self.backward or 0.0) + backward


def costs_of_graph(graph: GraphStore) -> "GraphCosts":
    """The same object until the graph changes."""
    return graph.editor.cached(GraphCosts, lambda: GraphCosts(graph))


class GraphCosts:
    def __init__(self, graph: GraphStore) -> None:
        self._graph = graph
        self._repeats = repeats_of_clusters(graph)
        self._knows_saved = bool(KNOWS_SAVED.of(graph))
        self._failed = graph.error and graph.error.node
        self._has_shapes = any(node.output.shape is not None for node in graph.nodes)
        self._flops: dict[Any, int | None] = {}
        self._weights: dict[Node, tuple[int, tuple[int | None, bool | None]]] = {}

    def of(self, *parts: GraphStore | Cluster | Node) -> Cost:
        """Of parts that do not overlap, together."""
        if len(parts) == 1 and isinstance(parts[0], Cluster):
            return self._cost(self.tallies[parts[0]])
        total = self._tally(part for part in parts if isinstance(part, Node))
        for part in parts:
            if not isinstance(part, Node):
                total.add(self.tallies[part if isinstance(part, Cluster) else None])
        return self._cost(total, is_one_op=all(isinstance(part, Node) for part in parts))

    @cached_property
    def tallies(self) -> dict[Cluster | None, Tally]:
        """Of every cluster, and under None of the whole graph."""
        clusters = self._graph.editor.by_path.values()
        tallies: dict[Cluster | None, Tally] = {c: self._tally(c.members) for c in clusters}
        tallies[None] = self._tally(node for node in self._graph.nodes if node.cluster is None)
        for cluster in reversed(clusters):
            tallies[cluster.parent].add(tallies[cluster])
        return tallies

    def _cost(self, tally: Tally, is_one_op: bool = False) -> Cost:
        parameters: int | None = 0 if self._has_shapes else None
        trainable = parameters
        for size, is_trainable in tally.weights.values():
            if size is None or parameters is None:
                parameters = trainable = None
                break
            parameters += size
            is_known = trainable is not None and is_trainable is not None
            trainable = (trainable or 0) + size * bool(is_trainable) if is_known else None
        not_counted: dict[str, int] = {}
        for op in tally.unknown:
            not_counted[op] = not_counted.get(op, 0) + 1
        is_blank = bool(not_counted) and (is_one_op or not tally.flops)
        flops = None if tally.is_unsized or is_blank else tally.flops
        saved = sum(tally.storages.values()) if self._knows_saved else None
        return Cost(flops, parameters, saved, tally.seconds, tally.backward, trainable, not_counted)

    def _tally(self, nodes: Iterable[Node]) -> Tally:
        tally = Tally()
        for node in nodes:
            if node.kind == "parameter":
                self._add_weight(tally, node)
            if node.kind != "op":
                continue
            for value in node.inputs:
                if value.producer.kind == "parameter":
                    self._add_weight(tally, value.producer)
            if (kind := kind_of(node.op)) is not Kind.FREE and not node.bodies:
                self._add_flops(tally, node, kind)
            if (facts := node.annotations) is not None:
                if SAVED.name in facts:
                    tally.storages.update(facts[SAVED.name])
                if TIMES.name in facts:
                    tally.add_times(*facts[TIMES.name])
        return tally

    def _add_weight(self, tally: Tally, node: Node) -> None:
        if (known := self._weights.get(node)) is None:
            shape, fact = node.output.shape, WEIGHT.of(node)
            size: int | None = None if shape is None else 1
            for length in shape or ():
                size = size * length if size is not None and type(length) is int else None
            key, is_trainable = fact or (node.id, None)
            known = self._weights[node] = key, (size, is_trainable)
        tally.weights[known[0]] = known[1]

    def _add_flops(self, tally: Tally, node: Node, kind: Kind) -> None:
        repeats = self._repeats.get(node.cluster, 1)
        if repeats == 0 or node is self._failed:
            return
        if kind is Kind.UNKNOWN:
            return tally.unknown.append(node.op)
        # Like blocks repeat the same few products.
        shapes = [value.tensor.description.shape for value in (*node.inputs, *node.outputs)]
        key = (node.op, (node.raw_attrs and repr(node.raw_attrs)) or None, *shapes)
        if (flops := self._flops.get(key)) is None:
            flops = self._flops[key] = count_flops(node)
        if flops is None or repeats is None:
            tally.is_unsized = True
            tally.unknown.append(node.op)
        else:
            tally.flops += flops * repeats
