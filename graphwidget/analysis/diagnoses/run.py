"""A recorded run, with the answers that several rules need."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.values import is_float, read_operands, size_of
from graphwidget.analysis.ops import Category, Meaning, meaning
from graphwidget.analysis.structure import results_of
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Graph, Node, Value
from graphwidget.model.facts import evidence as facts

Rerun = Callable[[Mapping[Any, Any]], Graph]
"""Runs the traced call again, with these values replaced."""

LAYERS = (Category.PRODUCT, Category.CONVOLUTION, Category.RECURRENT, Category.ATTENTION)
NO_BACKWARD = "It needs a backward pass: trace with backward=, or call backward() inside record."
NO_STEP = "It needs an optimizer's step inside record or watch."


class NoEvidenceError(Exception):
    """A rule cannot be checked on this graph. The message tells the user what it needs."""


class Run:
    def __init__(self, graph: Graph, rerun: Rerun | None = None, causal: bool = False) -> None:
        self.graph, self.rerun, self.causal = graph, rerun, causal
        self.found: list[Finding] = []
        """Those of the rules so far."""
        self.failed = graph.error.node if graph.error else None
        self.error_text = graph.error.message if graph.error else ""

    @cached_property
    def baseline(self) -> Graph:
        """What probes compare with. The weights may have changed since the graph was made."""
        assert self.rerun is not None
        return self.rerun({})

    @cached_property
    def meanings(self) -> dict[Node, Meaning]:
        """Of every op, in the order of the run."""
        return {node: meaning(node) for node in self.graph.nodes if node.kind == "op"}

    def ops(self, *wanted: Category | str) -> list[Node]:
        """Those in these categories, or with these names in the table of ops."""
        found = (n for m, nodes in self._by_meaning.items() if _is_in(m, wanted) for n in nodes)
        return sorted(found, key=lambda node: node.id)

    def is_a(self, node: Node, *wanted: Category | str) -> bool:
        return node in self.meanings and _is_in(self.meanings[node], wanted)

    @cached_property
    def _by_meaning(self) -> dict[Meaning, list[Node]]:
        groups: dict[Meaning, list[Node]] = {}
        for node, meant in self.meanings.items():
            groups.setdefault(meant, []).append(node)
        return groups

    @cached_property
    def weights(self) -> list[Node]:
        """The trainable ones. A weight that is read after an update has several nodes."""
        weights = (node for node in self.graph.nodes if node.kind == "parameter")
        return [
            node
            for node in weights
            if is_float(node.output) and (node.output.grad_tensor or not facts.FROZEN.of(node))
        ]

    @cached_property
    def wrapped(self) -> dict[Node, Value]:
        """For a weight that was made during the run, the result whose memory it took."""
        made: dict[object, Value] = {}
        found = {}
        for node in self.graph.nodes:
            if (storage := node.output.tensor.description.storage) is None:
                continue
            first = made.setdefault(storage, node.output)
            if node.kind == "parameter" and first.producer.kind == "op":
                found[node] = first
        return found

    @cached_property
    def differentiated(self) -> list[Value]:
        """The losses of the backward passes."""
        if passes := facts.PASSES.of(self.graph):
            return list(dict.fromkeys(each.loss for each in passes))
        # A graph that was built by hand, or saved by an earlier release.
        return [v for v in self.graph.outputs if size_of(v) == 1 and v.grad_tensor is not None]

    @cached_property
    def losses(self) -> list[Value]:
        """Without a backward pass, the results of loss functions and the scalar results."""
        scalars = [v for v in results_of(self.graph) if v.shape == () and is_float(v)]
        return self.differentiated or scalars + [node.output for node in self.ops(Category.LOSS)]

    @cached_property
    def before_loss(self) -> set[Node]:
        """The nodes whose numbers a loss depends on."""
        return set(ancestors(value.producer for value in self.losses))

    @cached_property
    def from_weights(self) -> set[Node]:
        """Weights, and the ops that read nothing else, such as a weight's transposition."""
        found: set[Node] = set()
        for node in self.graph.nodes:
            if node.kind == "parameter" or (
                node.inputs and all(value.producer in found for value in node.inputs)
            ):
                found.add(node)
        return found

    def is_layer(self, node: Node) -> bool:
        """Whether it multiplies by a matrix of weights. Loaded files may call those constants."""
        return self.is_a(node, *LAYERS) and any(
            value.producer in self.from_weights or value.producer.kind == "constant"
            for value in node.inputs
        )

    @cached_property
    def layers(self) -> list[Node]:
        return [node for node in self.ops(*LAYERS) if self.is_layer(node)]

    @cached_property
    def before_layer(self) -> set[Node]:
        """The nodes whose results reach a layer."""
        return set(ancestors(value.producer for node in self.layers for value in node.inputs))

    def need_backward(self) -> None:
        if not self.differentiated:
            raise NoEvidenceError(NO_BACKWARD)

    def need_whole_backward(self) -> None:
        self.need_backward()
        if self.failed is not None and self.failed.op == "backward":
            raise NoEvidenceError("The backward pass failed.")

    def need_loss(self) -> None:
        if not self.losses:
            raise NoEvidenceError("It needs a loss: trace a function that computes one.")

    def need_steps(self) -> tuple[facts.Step, ...]:
        if not (steps := facts.STEPS.of(self.graph)):
            raise NoEvidenceError(NO_STEP)
        return steps

    def need_numbers(self) -> None:
        values = (value for node in self.meanings for value in node.outputs)
        if all(value.tensor.state in ("absent", "text") for value in values):
            raise NoEvidenceError("The graph has no numbers.")


def ancestors(nodes: Any) -> list[Node]:
    """These nodes, and those whose numbers they depend on."""
    return list(breadth_first(nodes, lambda node: [v.producer for v in read_operands(node)]))


def path(start: Node, end: Node) -> list[Node]:
    """A shortest way along the edges, with both ends. Only the ends if there is none."""
    came_from: dict[Node, Node] = {}

    def onward(node: Node) -> list[Node]:
        readers = [r for value in node.outputs for r in value.readers if r.id <= end.id]
        for reader in readers:
            came_from.setdefault(reader, node)
        return readers

    if start is end or end not in breadth_first([start], onward):
        return [start, end]
    trail = [end]
    while trail[-1] is not start:
        trail.append(came_from[trail[-1]])
    return trail[::-1]


def _is_in(meant: Meaning, wanted: tuple[Category | str, ...]) -> bool:
    return meant.category in wanted or meant.name in wanted
