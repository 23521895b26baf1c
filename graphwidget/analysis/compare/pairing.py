"""Which value of one run stands for which of the other, also where ops were added or replaced."""

from collections.abc import Iterator
from typing import NamedTuple

from graphwidget.analysis.compare import boundaries
from graphwidget.analysis.compare.matching import match_nodes
from graphwidget.analysis.compare.measuring import Meter
from graphwidget.analysis.compare.regions import Region
from graphwidget.analysis.compare.tolerance import FLOAT32
from graphwidget.analysis.structure import is_leaf
from graphwidget.model import Graph, Node, Value


class Removal(NamedTuple):
    """Ops of `a` led from `before` to `after`, and `b` goes on with the partner of `before`."""

    before: Value
    after: Value


class Pairing:
    def __init__(self, a: Graph, b: Graph, meter: Meter) -> None:
        self._meter = meter
        self.at_boundaries = boundaries.are_different_frameworks(a, b)
        self.twins = {} if self.at_boundaries else match_nodes(a, b)
        # For a value of `b` its partner in `a`, and the other way round.
        self.in_a: dict[Value, Value] = {}
        self.in_b: dict[Value, Value] = {}
        # For the last of some added ops, the value that `a` uses in its place, as `b` has it.
        self.insertions: dict[Value, Value] = {}
        # By the node of `b` that reads what they would have changed, or that is an output.
        self.removals: dict[Node, list[Removal]] = {}
        self.outputs = boundaries.pair_outputs(a, b)

        for node, twin in self.twins.items():
            for pair in zip(twin.outputs, node.outputs, strict=False):
                self._pair(*pair)
        if self.at_boundaries:
            for pair in boundaries.pair_boundaries(a, b, meter):
                self._pair(*pair)
            return
        for node in self.twins:
            self._link_operands(node)
        for pair in _module_results(a, b):
            if boundaries.are_alike(*pair):
                self._link(*pair, reader=None)
        for theirs, ours in self.outputs:
            self._link(theirs, ours, reader=ours.producer)

    def _pair(self, theirs: Value, ours: Value) -> None:
        self.in_a[ours] = theirs
        self.in_b.setdefault(theirs, ours)

    def _link_operands(self, node: Node) -> None:
        """What one op reads in both runs stands for the same thing, however it was made."""
        twin = self.twins[node]
        shared = {self.in_a.get(value) for value in node.inputs}.intersection(twin.inputs)
        in_b = [value for value in node.inputs if self.in_a.get(value) not in shared]
        in_a = [value for value in twin.inputs if value not in shared]
        if not in_a or len(in_a) != len(in_b) or self._is_unaffected(node, in_a, in_b):
            return
        for ours in in_b:
            # Operands may have changed places, so one that it derives from goes first.
            options = [theirs for theirs in in_a if boundaries.are_alike(theirs, ours)]
            related = (t for t in options if self._derives(t, ours) or self._leads_to(t, ours))
            theirs = next(related, in_a[0] if in_a[0] in options else None)
            in_a.remove(theirs or in_a[0])
            if theirs is not None:
                self._link(theirs, ours, reader=node)

    def _is_unaffected(self, node: Node, in_a: list[Value], in_b: list[Value]) -> bool:
        """Whether a module only arrives at the same result in another way."""
        twin = self.twins[node]
        strays = [v for v in in_b if v not in self.in_a and v.producer.cluster is not node.cluster]
        strays += [v for v in in_a if v not in self.in_b and v.producer.cluster is not twin.cluster]
        gaps = (self._meter.values(*pair) for pair in zip(twin.outputs, node.outputs, strict=False))
        return not strays and all(
            gap and not gap.is_bound and gap.relative(peaks=True) <= FLOAT32.stored for gap in gaps
        )

    def _link(self, theirs: Value, ours: Value, reader: Node | None) -> None:
        if self._leads_to(theirs, ours):
            self.insertions[ours] = self.in_b[theirs]
            self.in_a[ours] = theirs
        elif self._derives(theirs, ours):
            if reader is not None:
                self.removals.setdefault(reader, []).append(Removal(self.in_a[ours], theirs))
        elif ours not in self.in_a and theirs not in self.in_b:
            self._pair(theirs, ours)

    def _leads_to(self, theirs: Value, ours: Value) -> bool:
        """Whether added ops lead from the partner of `theirs` to `ours`."""
        if ours in self.in_a or theirs not in self.in_b or is_leaf(ours.producer):
            return False
        return any(self.in_a[v] is theirs for v in Region(ours.producer, self.in_a).operands)

    def _derives(self, theirs: Value, ours: Value) -> bool:
        """Whether removed ops lead from the partner of `ours` to `theirs`."""
        if theirs in self.in_b or ours not in self.in_a:
            return False
        return self.in_a[ours] in Region(theirs.producer, self.in_b).operands


def _module_results(a: Graph, b: Graph) -> Iterator[tuple[Value, Value]]:
    for path, cluster in b.clusters.items():
        if path in a.clusters and len(a.clusters[path].returned) == len(cluster.returned):
            yield from zip(a.clusters[path].returned, cluster.returned, strict=True)
