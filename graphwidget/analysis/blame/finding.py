"""`find_nonfinite`, and the words in which it names what it found."""

from dataclasses import dataclass
from typing import Literal

from graphwidget.analysis.blame.backward import BackwardOrigin, backward_origin
from graphwidget.analysis.blame.evidence import holds, is_flawed
from graphwidget.analysis.blame.forward import forward_origin
from graphwidget.analysis.structure import is_leaf, results_of
from graphwidget.model import Node, Value
from graphwidget.model.store import GraphStore
from graphwidget.tensors import Stats

LISTED_OPERANDS = 4


@dataclass(frozen=True, repr=False)
class Finding:
    """The node where a NaN or Inf was born."""

    node: Node
    phase: Literal["forward", "backward"]
    message: str

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Finding at node {self.node.id}: {self.message}>"


def find_nonfinite(graph: GraphStore) -> Finding | None:
    """The birth of the first NaN or Inf that reaches an output or a leaf's gradient."""
    failed_on = graph.error.node.inputs if graph.error else ()
    node = forward_origin([*results_of(graph), *failed_on])
    if node is not None:
        return _forward_finding(node)
    origin = backward_origin(graph)
    if origin is None:
        return None
    # A NaN that the forward pass discarded still spoils the gradients of its fellow operands.
    earlier = forward_origin(origin.node._inputs)
    if earlier is not None and is_leaf(earlier):
        return _forward_finding(earlier)
    return _backward_finding(origin, earlier)


def _forward_finding(node: Node) -> Finding:
    value = next(value for value in node.outputs if is_flawed(value._tensor))
    if is_leaf(node):
        headline = (
            f"The {node.op if node.op.isidentifier() else node.kind} {node.name!r} "
            f"brought {_counts(value.stats)} into the forward pass."
        )
        return Finding(node, "forward", _with_context(node, headline))
    sentences = [f"{_title(node)} made {_counts(value.stats)} in the forward pass."]
    if any(v.shape is not None and holds(v._tensor, "nan") is None for v in node._inputs):
        sentences.append("Some of its inputs were not recorded, so the origin may lie before it.")
    return Finding(node, "forward", _with_context(node, *sentences))


def _backward_finding(origin: BackwardOrigin, earlier: Node | None) -> Finding:
    node, value, rivals = origin
    counts = _counts(value.grad_stats)
    if value in node._inputs:
        sentences = [
            f"{_title(node)} made the gradient of {value.name!r} non-finite in the backward pass "
            f"({counts})."
        ]
    else:
        sentences = [
            f"The gradient of {_title(node)} has {counts} in the backward pass, though no op sent "
            "it any: it was handed in that way, or overflowed as its parts were summed."
        ]
    if not is_leaf(node) and all(result._grad_tensor is None for result in node.outputs):
        sentences.append("If it is part of a custom function, look at that function's backward.")
    if rivals:
        names = ", ".join(repr(rival.name) for rival in rivals[:LISTED_OPERANDS])
        sentences.append(f"The recording does not rule out its other readers: {names}.")
    if earlier is not None:
        sentences.append(f"It read a non-finite value that {_title(earlier)} had made.")
    elif any(is_flawed(result._tensor) for result in node.outputs):
        sentences.append("Its result was non-finite too: discarding it does not stop its gradient.")
    return Finding(node, "backward", _with_context(node, *sentences))


def _with_context(node: Node, *sentences: str) -> str:
    parts = list(sentences)
    if node._inputs:
        operands = list(dict.fromkeys(node._inputs))
        ranges = [_range(value) for value in operands[:LISTED_OPERANDS]]
        unlisted = len(operands) - len(ranges)
        parts.append(f"Inputs: {'; '.join(ranges + [f'{unlisted} more'] * bool(unlisted))}.")
    if node.source is not None:
        parts.append(f"At {node.source}")
    return " ".join(parts)


def _title(node: Node) -> str:
    name = "" if node.name == node.op else f" {node.name!r}"
    return f"{node.op}{name}" + (f" in {node.cluster.path}" if node.cluster else "")


def _counts(stats: Stats | None) -> str:
    counts = {"NaN": stats.nan, "Inf": stats.inf} if stats else {}
    return " and ".join(f"{count:,} {flaw}" for flaw, count in counts.items() if count)


def _range(value: Value) -> str:
    stats = value.stats
    if stats is None:
        return f"{value.name} (not recorded)"
    flaws = _counts(stats)
    if stats.min is None:
        return f"{value.name} ({flaws or 'empty'})"
    return f"{value.name} in [{stats.min:.4g}, {stats.max:.4g}]" + (f" with {flaws}" * bool(flaws))
