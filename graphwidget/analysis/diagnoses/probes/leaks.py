"""The probe that both rules make: change some positions of an axis, and watch the others."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphwidget.analysis.axes import axes_of_graph, name_axes
from graphwidget.analysis.blame import Finding
from graphwidget.analysis.copying import subgraph
from graphwidget.analysis.diagnoses.probes.inputs import Varied, changed, varied_inputs
from graphwidget.analysis.diagnoses.probes.spread import Mask, Spread
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.values import is_float, known_shape, size_of
from graphwidget.analysis.ops import Category
from graphwidget.model import Graph, Node, Value
from graphwidget.model.facts import AXES
from graphwidget.model.facts.findings import PROBES, Probe


class Leak(NamedTuple):
    ops: list[Node]
    """From the first that leaks to the result."""
    varied: Varied
    first_changed: int
    result: str
    distance: float

    def assumption(self, name: str) -> str:
        value, axis, is_assumed = self.varied
        text = f"Axis {axis} of {value.name!r} is taken as the {name} axis; if it is not, say so"
        return f"{text} with name_axes." * is_assumed


def remembered(
    run: Run, rule: str, probe: Callable[[], Finding | None] | None, needs: str
) -> Iterator[Finding]:
    """What `probe` finds, which the graph then keeps; or else what it found earlier."""
    probes = {each.rule: each for each in PROBES.of(run.graph) or ()}
    if run.rerun is not None:
        probes.pop(rule, None)
        try:
            if probe is not None:
                found = probe()
                probes[rule] = (
                    Probe(rule, found.message, found.severity, found.node, found.related)
                    if found
                    else Probe(rule)
                )
        finally:
            PROBES.set(run.graph, tuple(probes.values()) or None)
    if rule not in probes:
        raise NoEvidenceError(needs)
    if (kept := probes[rule]).message is not None:
        yield Finding(
            kept.node, "forward", kept.message, severity=kept.severity, related=kept.related
        )


class LeakProbe:
    def __init__(self, run: Run, name: str, *, by_names: bool = True) -> None:
        """`name` is that of the axis. Unless `by_names`, the inputs have it in its usual place."""
        if run.failed is not None:
            raise NoEvidenceError("The call raises.")
        self._run, self._name = run, name
        self._varied = varied_inputs(run, name, by_names)
        self.size = self._varied[0].size
        self._named = self._with_names()
        self._norms = _batch_norms(run)
        self._results = self._watched()
        if not self._results:
            raise NoEvidenceError(f"No result has a {name} axis.")

    def find(self, choices: Sequence[Mask]) -> Leak | None:
        """Each choice is true at the positions to change."""
        graph, has_effect = self._run.graph, False
        before = self._run.baseline
        for own in choices:
            spread = Spread(graph, before, self._changed_run(own), own)
            for result, axes in self._results.items():
                if (difference := spread.difference(result)) is None:
                    raise NoEvidenceError(
                        f"The elements of {result.name!r} were not kept: raise max_bytes."
                    )
                moved, distance = difference
                has_effect |= bool(moved.any())
                if not (strays := spread.strays(moved, axes)).any():
                    continue
                ops = spread.first_leak(result, {norm for norm, _ in self._norms})
                self._rule_out_chance(before, result, ops[0], own)
                if result in graph.outputs or not self._is_part_of_loss(ops[0]):
                    largest = float(np.nan_to_num(distance[strays]).max())
                    name = next((n for n, v in graph.editor.outputs if v is result), result.name)
                    return Leak(ops, self._varied[0], int(own.argmax()), name, largest)
        if not has_effect:
            raise NoEvidenceError(f"Changing {self._varied[0].value.name!r} changes no result.")
        return None

    def _with_names(self) -> Graph:
        """A copy in which the varied axes are named, so that the names reach the results."""
        copy = subgraph(self._run.graph, self._run.graph.nodes)
        for value, axis, _ in self._varied:
            twin = copy[value.producer.id].output
            if AXES.of(twin) is None:
                rank = len(value.shape or ())
                name_axes(twin, [self._name if i == axis else None for i in range(rank)], None)
        return copy

    def _axes_in(self, value: Value) -> list[int]:
        """Where the name ends, as at a reshape that cuts across axes, the usual place counts."""
        shape = known_shape(value) or ()
        twin = self._named[value.producer.id].outputs[value.index]
        names = axes_of_graph(self._named).names(twin)
        wanted = {"batch"} if self._name == "batch" else {"token", "query", "key"}
        if named := [i for i, name in enumerate(names) if wanted & set((name or "").split("*"))]:
            return [
                axis
                for axis in named
                if shape[axis] % self.size == 0 or shape[axis] == self.size - 1
            ]
        usual = min(self._varied[0].axis, 1)
        if len(shape) < 2 or (self._name == "token" and usual == 1 and len(shape) < 3):
            return []
        sizes = (self.size, self.size - (self._name == "token"))
        return [usual] if shape[usual] in sizes else []

    def _watched(self) -> dict[Value, list[int]]:
        """The results or, where a loss has summed them up, what went into it."""
        run = self._run
        values = [value for value in run.graph.outputs if is_float(value) and self._axes_in(value)]
        if not values:
            values = [layer.output for layer in run.layers if layer not in run.before_layer]
            values += [loss.inputs[0] for loss in run.ops(Category.LOSS) if loss.inputs]
        values = [operand for _, operand in self._norms] + values if values else []
        found = {v: axes for v in values if v.producer.inputs and (axes := self._axes_in(v))}
        return {value: axes for value, axes in found.items() if size_of(value)}

    def _changed_run(self, own: Mask) -> Graph:
        assert self._run.rerun is not None
        # Batch statistics spread any change, so their results are put back, but for a change.
        pins = {norm: changed(norm, self._where(norm, own), gently=True) for norm, _ in self._norms}
        for gently in (False, True):
            edits: dict[Value, Any] = dict(pins)
            for value, axis, _ in self._varied:
                rank = len(value.shape or ())
                where = own.reshape([-1 if i == axis else 1 for i in range(rank)])
                edits[value] = changed(value, where, gently=gently)
            try:
                after = self._run.rerun(edits)
                failure = after.error and after.error.message
            except Exception as error:  # The user's code may refuse the changed input in any way.
                failure = f"{type(error).__name__}: {error}"
            if not failure and (gently or not _has_new_nan(self._run.graph, after)):
                return after
        raise NoEvidenceError(f"With a changed input, the call raised {failure}")

    def _where(self, norm: Value, own: Mask) -> Mask:
        shape, axes = known_shape(norm) or (), self._axes_in(norm)
        if len(axes) == 1:
            names = axes_of_graph(self._named).names(
                self._named[norm.producer.id].outputs[norm.index]
            )
            parts, times = (names[axes[0]] or self._name).split("*"), shape[axes[0]] // len(own)
            if times and self._name in (parts[0], parts[-1]):
                along = own.repeat(times) if parts[0] == self._name else np.tile(own, times)
                return along.reshape([-1 if i == axes[0] else 1 for i in range(len(shape))])
        raise NoEvidenceError(
            f"The {self._name} axis of {norm.name!r} is unknown: trace in eval mode."
        )

    def _rule_out_chance(self, before: Graph, result: Value, first: Node, own: Mask) -> None:
        assert self._run.rerun is not None
        if self._run.is_a(first, Category.DROPOUT, Category.RANDOM):
            raise NoEvidenceError("The change shifts the random numbers: trace in eval mode.")
        again = Spread(self._run.graph, before, self._run.rerun({}), own).difference(result)
        if again is None or again[0].any():
            raise NoEvidenceError("Two runs on the same input differ.")

    def _is_part_of_loss(self, node: Node) -> bool:
        """A contrastive loss sets samples against each other on purpose."""
        run = self._run
        is_in_model = node.cluster is not None or node in run.before_layer or run.is_layer(node)
        is_pairing = (
            run.is_a(node, Category.PRODUCT, Category.JOIN) and node not in run.before_layer
        )
        return is_pairing or not (is_in_model or run.is_a(node, Category.SOFTMAX, Category.RESHAPE))


def _batch_norms(run: Run) -> list[tuple[Value, Value]]:
    """The result and the operand of each that may use the statistics of its batch."""
    fused = run.ops("batchnorm")
    found = [
        (n.output, n.inputs[0]) for n in fused if n.raw_attrs.get("training", True) and n.inputs
    ]
    for cluster in run.graph.clusters.values():
        if "BatchNorm" in (cluster.class_name or "") and set(fused).isdisjoint(cluster.nodes):
            result = cluster.output
            found += [(result, v) for v in cluster.inputs if v.shape == result.shape][:1]
    return found


def _has_new_nan(before: Graph, after: Graph) -> bool:
    def has_nan(graph: Graph) -> bool:
        return any(value.stats and value.stats.nan for value in graph.outputs)

    return has_nan(after) and not has_nan(before)
