"""The activations that belong to a layer, unlike a hinge in a loss or a step of a formula."""

from collections.abc import Iterable

from graphwidget.analysis.diagnoses.run import Run
from graphwidget.analysis.diagnoses.values import size_of, unmoved
from graphwidget.analysis.ops import Category
from graphwidget.model import Node

FEWEST_ELEMENTS = 16
_MOST_STEPS = 4


def layer_behind(run: Run, activation: Node) -> Node | None:
    """The layer whose result it takes, at most normalized, pooled, scaled or added to."""
    if not activation.inputs or (size_of(activation.output) or 0) < FEWEST_ELEMENTS:
        return None
    is_hidden = activation in run.before_layer
    pending = [activation.inputs[0]]
    for _ in range(_MOST_STEPS):
        nodes = [unmoved(value, Category.DROPOUT, Category.POOLING).producer for value in pending]
        if layer := next(filter(run.is_layer, nodes), None):
            return layer
        pending = []
        for node in nodes:
            has_bias = any(value.producer in run.from_weights for value in node.inputs)
            is_shifted = run.is_a(node, "add", "sub") and (is_hidden or has_bias)
            is_scaled = run.is_a(node, "mul", "div") and is_hidden and len(node.inputs) == 1
            if run.is_a(node, Category.NORMALIZATION):
                pending += node.inputs[:1]
            elif is_shifted or (is_scaled and not _is_inside_formula(run, node)):
                pending += node.inputs
    return None


def first_of_each_chain(nodes: Iterable[Node]) -> list[list[Node]]:
    """Groups nodes with the first that they descend from or share a line with: the likely cause."""
    groups: list[tuple[list[Node], set[Node]]] = []
    for node in nodes:
        alike = (g for g, below in groups if node in below or _share_a_line(node, g[0]))
        if (group := next(alike, None)) is not None:
            group.append(node)
            continue
        below, pending = {node}, [node]
        while pending:
            fresh = {r for value in pending.pop().outputs for r in value.readers} - below
            below |= fresh
            pending += fresh
        groups.append(([node], below))
    return [group for group, _ in groups]


def _share_a_line(a: Node, b: Node) -> bool:
    return a.source is not None and a.source == b.source


def _is_inside_formula(run: Run, scaling: Node) -> bool:
    """GELU's approximations scale `x` for a sigmoid or a tanh, and multiply by `x` again."""
    operand = scaling.inputs[0]
    return len(operand.readers) > 1 or not run.is_layer(unmoved(operand).producer)
