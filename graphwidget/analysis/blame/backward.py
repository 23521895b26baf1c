"""Following a NaN or Inf in a leaf's gradient to the op whose backward made it."""

import math
from typing import NamedTuple

from graphwidget.analysis.blame.evidence import can_be_flawed, is_flawed
from graphwidget.analysis.fills import copies_elements
from graphwidget.analysis.ops import short_name
from graphwidget.analysis.structure import enclosing_body, is_leaf, plain_name
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Graph, Node, Value, facts

# Ops whose derivative has a pole, at an operand or a result of zero or at the edge of their domain.
_SINGULAR = frozenset(
    "sqrt rsqrt cbrt log log2 log10 log1p pow power integer_pow div divide true_divide reciprocal "  # noqa: SIM905
    "norm vector_norm std hypot atan2 acos asin acosh atanh logit cdist xlogy rdiv".split()
)
_POLYNOMIAL = frozenset(
    "add sub neg mul sum mean matmul mm bmm addmm linear conv1d conv2d conv3d relu tanh sigmoid "  # noqa: SIM905
    "sin cos".split()
)


class BackwardOrigin(NamedTuple):
    node: Node
    value: Value
    """The first value with a flawed gradient: an operand of `node`, or else its own result."""
    rivals: tuple[Node, ...] = ()
    """Other readers of `value` that the recording does not rule out."""


def backward_origin(graph: Graph, before: float = math.inf) -> BackwardOrigin | None:
    """The origin that the backward pass met first, among those that reach a leaf.

    Only nodes whose ids lie `before` count.
    """
    spoiled = {cause.value for cause in facts.CAUSES.of(graph) or ()}
    leaves = [
        node.output
        for node in graph.nodes
        if is_leaf(node)
        and node.id < before
        and (node.output in spoiled or _has_flawed_gradient(node.output))
    ]
    origins: list[BackwardOrigin] = []

    def step_downstream(value: Value) -> list[Value]:
        senders = _senders(value)
        onward = [
            *(result for node in senders for result in node.outputs),
            *_results_through_body(value),
        ]
        flawed = [result for result in onward if is_flawed(result.grad_tensor)]
        if is_flawed(value.grad_tensor):
            origins.extend(_origins_at(value, senders, explained=bool(flawed)))
        return flawed or [result for result in onward if _gradient_is_unknown(result)]

    reached = list(breadth_first(leaves, step_downstream))
    if not origins and reached:
        # Every flawed gradient has another behind it, which only a cycle allows.
        last = max((v for v in reached if is_flawed(v.grad_tensor)), key=lambda v: v.producer.id)
        origins.append(BackwardOrigin(last.producer, last))
    origins = [origin for origin in origins if origin.node.id < before]
    return max(origins, key=lambda origin: origin.node.id, default=None)


def has_plain_derivative(node: Node) -> bool:
    """Whether its backward only adds and multiplies numbers that are too small to overflow."""
    name = short_name(node.op)
    if name not in _POLYNOMIAL and not copies_elements(node):
        return False
    every = [v.stats for v in node.inputs] + [v.grad_stats for v in node.outputs]
    if any(stats is None or stats.nan or stats.inf for stats in every):
        return False
    is_half = any(v.dtype == "float16" for v in (*node.inputs, *node.outputs))
    largest = max(stats.norm or 0 for stats in every if stats is not None)
    return largest < (100 if is_half else 1e15)


def _has_flawed_gradient(leaf: Value) -> bool:
    gradient = leaf.grad_tensor
    if gradient is None:
        return False
    # Reading every weight's gradient is costly, and needless where its readers vouch for it.
    if gradient.deferred and leaf.readers and not _senders(leaf):
        return False
    return is_flawed(gradient)


def _senders(value: Value) -> list[Node]:
    """The readers of `value` that sent it a flawed gradient, or may have."""
    return [
        node
        for node in value.readers
        if (
            any(can_be_flawed(result.tensor) for result in node.outputs)
            if (sent := facts.NONFINITE_GRADS.of(node)) is None
            else any(node.inputs[position] is value for position in sent)
        )
    ]


def _results_through_body(value: Value) -> tuple[Value, ...]:
    body = enclosing_body(value.producer.cluster)
    if body is None or body.owner is None or value not in body.returned:
        return ()
    return body.owner.outputs


def _gradient_is_unknown(value: Value) -> bool:
    return can_be_flawed(value.tensor) and value.grad_stats is None


def _origins_at(value: Value, senders: list[Node], explained: bool) -> list[BackwardOrigin]:
    clean = [n for n in senders if not any(is_flawed(v.grad_tensor) for v in n.outputs)]
    certain = [node for node in clean if facts.NONFINITE_GRADS.of(node) is not None]
    if certain or explained:
        return [BackwardOrigin(node, value) for node in certain]
    # A reader with no gradient of its own took no part in the backward pass, if any other did.
    suspects = [n for n in clean if any(v.grad_tensor is not None for v in n.outputs)]
    if not suspects and any(map(_was_given_a_flaw, clean)):
        return []
    suspects = suspects or clean
    if not suspects:
        return [BackwardOrigin(value.producer, value)]
    scores = {node: _suspicion(node, value) for node in suspects}
    highest = max(scores.values())
    *rivals, likeliest = (node for node in suspects if scores[node] == highest)
    return [BackwardOrigin(likeliest, value, tuple(rivals))]


def _was_given_a_flaw(node: Node) -> bool:
    """For an op inside a custom function, where only the last result has a gradient."""

    def onward(value: Value) -> list[Value]:
        if not _gradient_is_unknown(value) or plain_name(value.producer) in ("detach", "data"):
            return []
        return [result for reader in value.readers for result in reader.outputs]

    return any(is_flawed(value.grad_tensor) for value in breadth_first(node.outputs, onward))


def _suspicion(node: Node, value: Value) -> tuple[bool, ...]:
    """Signs, strongest first, that a reader with a finite gradient sent a flawed one."""
    touched = (*node.inputs, *node.outputs)
    singular = plain_name(node) in _SINGULAR
    return (
        any(
            operand is not value and len(operand.readers) == 1 and is_flawed(operand.grad_tensor)
            for operand in node.inputs
        ),
        any(is_flawed(v.tensor) for v in touched if v is not value),
        singular and any(v.stats is not None and v.stats.zeros > 0 for v in touched),
        singular,
    )
