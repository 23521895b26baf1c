"""Goes through the values in the order in which `b` ran, and tells causes from consequences."""

import math
from collections.abc import Iterator
from dataclasses import replace

from graphwidget.analysis.compare.arguments import Change, changed_arguments
from graphwidget.analysis.compare.boundaries import are_alike
from graphwidget.analysis.compare.distance import Distance
from graphwidget.analysis.compare.judging import GAIN, Judge, Judgement
from graphwidget.analysis.compare.randomness import is_random
from graphwidget.analysis.compare.regions import Region
from graphwidget.analysis.compare.result import (
    NEVER_WRITTEN,
    NO_NUMBERS,
    NOT_KEPT,
    OVERFLOWED,
    Fault,
    Row,
    Status,
    place_of,
)
from graphwidget.analysis.compare.structural import changing_op, judge_detour
from graphwidget.analysis.compare.tolerance import may_be_tf32
from graphwidget.analysis.structure import is_leaf
from graphwidget.analysis.walks import pre_order
from graphwidget.model import Graph, Node, Value
from graphwidget.progress import Progress


class ForwardPass:
    def __init__(self, b: Graph, judge: Judge) -> None:
        self._judge, self._pairing, self._meter = judge, judge.pairing, judge.meter
        self._outputs = set(b.outputs)
        self.rows: dict[Value, Row] = {}
        self.faults: list[Fault] = []
        self.changes: dict[Node, list[Change]] = {}
        # The values that carry a fault's error.
        self._after_fault: set[Value] = set()
        # Those that rounding has taken too far to judge, each with the op where that began.
        self.lost: dict[Value, Node] = {}

        with Progress("Comparing", "values", len(self._pairing.in_a)) as progress:
            for node in in_order_of_use(b):
                self._visit(node)
                for value in node.outputs:
                    if value in self._pairing.in_a:
                        progress.advance()
        self._check_outputs()

    def _visit(self, node: Node) -> None:
        twin = self._pairing.twins.get(node)
        if twin is not None and (changes := changed_arguments(twin, node)):
            self.changes[node] = changes
        follows_fault = not self._after_fault.isdisjoint(node.inputs)
        origin = next((self.lost[value] for value in node.inputs if value in self.lost), None)
        if not follows_fault and origin is None:
            follows_fault = self._check_removals(node)
        for value in node.outputs:
            if value in self._pairing.in_a and value not in self._pairing.insertions:
                self.rows[value] = self._paired(value, follows_fault, origin)
                continue
            if not self._pairing.at_boundaries:
                self.rows[value] = self._added(value)
            if follows_fault:
                self._after_fault.add(value)
            elif origin is not None:
                self.lost[value] = origin
            elif value in self._pairing.insertions:
                self._check_insertion(value)

    def _paired(self, b: Value, follows_fault: bool, origin: Node | None) -> Row:
        a, node, judge = self._pairing.in_a[b], b.producer, self._judge
        changes = self.changes.get(node, [])
        said = [f"Its argument {change}." for change in changes]
        if node not in self._pairing.twins and not self._pairing.at_boundaries:
            said.append(f"It replaces {place_of(a.producer)}.")
        gap = self._meter.values(a, b)
        error = None if gap is None else judge.error(a, b, gap)

        is_vague = gap is None or gap.is_bound or error == math.inf

        def row(status: Status, *notes: str) -> Row:
            is_unknown = gap is None or (gap.is_bound and status == "match")
            if is_unknown:
                status, notes = "not compared", (self._why_unknown(a, b),)
            note = " ".join(filter(None, [*said, *notes]))
            return Row(
                a, b, status, error if status == "differs" or not is_vague else None, note=note
            )

        if follows_fault:
            is_close = gap is not None and judge.is_close(a, b, gap)
            if not is_close or (gap and gap.is_bound):
                self._after_fault.add(b)
            return row("match") if is_close else row("differs", "It follows a difference.")
        if gap is None:
            if origin is not None:
                self.lost[b] = origin
            return row("not compared")

        found = judge.judge(a, b, gap, changes)
        if found.kind == "choice" and is_random(node):
            found = Judgement("fault")
        if found.kind == "rounding" and not judge.is_lost(a, b, gap):
            if origin is not None and gap.is_bound:
                self.lost[b] = origin
            return row("match", found.note)
        if found.kind in ("rounding", "choice") or (origin is not None and not found.is_certain):
            origin = self.lost[b] = origin or node
            return row("not compared", f"Rounding took the runs apart at {place_of(origin)}.")

        is_absorbed = self._is_absorbed(b, gap)
        if is_absorbed and judge.rtol is None and _is_overflow(a, b):
            return row("not compared", OVERFLOWED)

        result = row("differs", found.note, *self._circumstances(a, b, gap))
        is_slight = found.kind == "slight" or is_absorbed
        self.faults.append(self._fault(a, b, result.note, is_slight))
        if not is_slight:
            self._after_fault.add(b)
        return result

    def _fault(self, a: Value, b: Value, note: str, is_slight: bool) -> Fault:
        """Where several ops made the value, the numbers do not tell which of them went wrong."""
        node, replay = b.producer, self._judge.replay(a, b)
        if self._pairing.at_boundaries:
            latest = max(replay.in_b.operands, key=lambda v: v.producer.id, default=None)
            return Fault(node, note, is_slight, after=latest.producer if latest else None)
        first = next(iter(replay.in_b.computing), node)
        if first is not node:
            note = f"The ops from here to {place_of(node)} are not those of A. {note}"
            return Fault(first, note, is_slight)
        if node in self._pairing.twins and not replay.has_same_operands:
            theirs = ", ".join(repr(value.name) for value in a.producer.inputs[:6])
            note = f"It reads other operands: in A, {theirs}. {note}"
        return Fault(node, note, is_slight)

    def _circumstances(self, a: Value, b: Value, gap: Distance) -> Iterator[str]:
        node = b.producer
        if is_random(node):
            yield "It draws random numbers, which agree only from one seed, dtype and device."
        if may_be_tf32(b, self._judge.precision(a, b), gap.relative(peaks=False)):
            yield "A GPU that computes in TF32 would add about as much."
        read = (v for position, v in enumerate(node.inputs) if position != node.overwrites)
        if any(value in self._meter.unwritten for value in read):
            yield "One of its operands has elements that were never written."
        for value in () if is_leaf(node) else self._judge.replay(a, b).operands:
            row = self.rows.get(value)
            if row and row.status == "not compared" and not row.note.endswith(NEVER_WRITTEN):
                yield f"The cause may lie earlier: its operand {value.name!r} was not compared."
                break

    def _why_unknown(self, a: Value, b: Value) -> str:
        if self._meter.is_blank(a, b):
            return NEVER_WRITTEN
        states = {a.tensor.state, b.tensor.state}
        return NO_NUMBERS if states & {"absent", "text"} else NOT_KEPT

    def _is_absorbed(self, start: Value, gap: Distance) -> bool:
        """Whether an overflow changes nothing further on, as `x ** 3` in a float16 GELU."""
        if gap.gap_norm < math.inf or start.shape != self._pairing.in_a[start].shape:
            return False

        def gap_of(value: Value) -> Distance | None:
            theirs = self._pairing.in_a.get(value)
            return self._meter.values(theirs, value) if theirs else None

        def onward(value: Value) -> list[Value]:
            found = gap_of(value)
            if found is not None and found.gap_norm < math.inf:
                return []
            return [result for reader in value.readers for result in reader.outputs]

        for value in pre_order([start], onward):
            found = gap_of(value)
            if found is None or found.gap_norm == math.inf:
                if value in self._outputs or not value.readers:
                    return False
            elif self._judge.is_lost(self._pairing.in_a[value], value, found):
                return False
        return True

    def _added(self, value: Value) -> Row:
        operand = next((v for v in value.producer.inputs if are_alike(v, value)), None)
        gap = self._meter.values(operand, value) if operand else None
        if operand is None or gap is None or gap.is_bound:
            return Row(None, value, "added")
        error = self._judge.error(operand, value, gap)
        return Row(
            None,
            value,
            "added",
            error,
            note=f"Its error against its operand {operand.name!r} is {error:.2g}.",
        )

    def _check_insertion(self, after: Value) -> None:
        before, paired = self._pairing.insertions[after], self._pairing.in_a
        region = Region(after.producer, paired)
        # Ops may have been added after added ops.
        before = next((v for v in region.operands if paired[v] is paired[after]), before)
        found = judge_detour(self._judge, before, after, region)
        if found.kind != "rounding":
            node = changing_op(self._judge, before, region)
            note = f"It was added, and {found.note}."
            self.rows[node.output] = replace(self.rows[node.output], note=note)
            self.faults.append(Fault(node, note, found.kind == "slight"))
            if found.kind == "fault":
                self._after_fault.add(after)

    def _check_removals(self, node: Node) -> bool:
        """Whether the node's results carry the error of one."""
        for before, after in self._pairing.removals.get(node, ()):
            region = Region(after.producer, self._pairing.in_b)
            found = judge_detour(self._judge, before, after, region)
            if found.kind != "rounding":
                is_last = self._pairing.in_b[before].producer is node
                gone = place_of(changing_op(self._judge, before, region))
                note = f"{'After' if is_last else 'Before'} it, A has {gone}, which {found.note}."
                self.faults.append(Fault(node, note, found.kind == "slight"))
                if found.kind == "fault" and not is_last:
                    return True
        return False

    def _check_outputs(self) -> None:
        """A run may return another of its values, while each equals its partner."""
        for a, b in self._pairing.outputs:
            if self._pairing.in_a.get(b) is a or b in self._after_fault or b in self.lost:
                continue
            gap, own = self._meter.values(a, b), self.rows.get(b)
            if gap is None or self._judge.is_close(a, b, gap):
                continue
            error = self._judge.error(a, b, gap)
            if error > GAIN * ((own and own.error) or 0.0):
                note = f"It is returned in place of {a.name!r}, with an error of {error:.2g}."
                self.faults.append(Fault(b.producer, note))


def _is_overflow(a: Value, b: Value) -> bool:
    return a.dtype != b.dtype and bool(a.stats and b.stats and a.stats.nan == b.stats.nan)


def in_order_of_use(graph: Graph) -> list[Node]:
    """Creation order, but with each weight just before its first reader."""
    late = {n for n in graph.nodes if is_leaf(n) and n.kind != "input" and n.output.readers}
    order: dict[Node, None] = {}
    for node in graph.nodes:
        if node not in late:
            order.update((v.producer, None) for v in node.inputs if v.producer in late)
            order[node] = None
    return list(order)
