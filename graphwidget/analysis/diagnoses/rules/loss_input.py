"""Probabilities go into a loss that wants logits, or the reverse."""

from collections.abc import Iterator

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import Run, path
from graphwidget.analysis.diagnoses.values import sample, span, unmoved
from graphwidget.analysis.diagnoses.wording import finding, title
from graphwidget.analysis.ops import Category, axes_of
from graphwidget.model import Node, Value

_WANT_LOGITS = ("crossentropy", "logsoftmax", "logsumexp")
_WANT_BINARY_LOGITS = ("binarycrossentropywithlogits", "logsigmoid")
_LOGARITHMS = (
    "log",
    "log1p",
    "log2",
    "logsoftmax",
    "logsigmoid",
    "logsumexp",
    "logaddexp",
    "softplus",
)
_KEEPING_PROBABILITIES = (Category.DROPOUT, Category.GATHER, Category.RESIZE, Category.POOLING)
_STEPS_TO_LOG = 4
_TOLERANCE = 0.01


def check(run: Run) -> Iterator[Finding]:
    run.need_loss()
    seen: set[object] = set()
    for node in run.ops(
        *_WANT_LOGITS,
        *_WANT_BINARY_LOGITS,
        "nllloss",
        "kldiv",
        "ctcloss",
        "binarycrossentropy",
        "exp",
    ):
        if node.inputs and (node in run.before_loss or node is run.failed):
            found = _fault(run, node)
            if found and found.node and (cause := found.node.source or found.node) not in seen:
                seen.add(cause)
                yield found


def _written_out(run: Run, node: Node) -> Finding | None:
    """`log(sum(exp(x - max)))`, as JAX records a cross-entropy."""
    later = [node]
    for _ in range(_STEPS_TO_LOG):
        later = [reader for each in later for reader in each.output.readers]
        if any(run.is_a(reader, "log") for reader in later):
            shifted = node.inputs[0].producer
            given = shifted.inputs[0] if run.is_a(shifted, "sub") else node.inputs[0]
            origin = _origin(run, given)
            return _squashed_twice(run, node, origin) if _sums_to_one(origin) else None
        later = [reader for reader in later if run.is_a(reader, "sum", "abs", Category.BROADCAST)]
    return None


def _fault(run: Run, loss: Node) -> Finding | None:
    if run.is_a(loss, "exp"):
        return _written_out(run, loss)
    given = loss.inputs[0]
    origin = _origin(run, given)
    if run.is_a(loss, *_WANT_LOGITS, *_WANT_BINARY_LOGITS):
        return _squashed_twice(run, loss, origin)
    stats, wanted = given.stats, "log-probabilities"
    if run.is_a(loss, "binarycrossentropy"):
        if stats is None or stats.min is None or 0 <= stats.min <= (stats.max or 0) <= 1:
            return None
        wanted, remedy = "probabilities", "Use the loss that takes logits, or apply sigmoid first."
    elif run.is_a(origin, "softmax", "sigmoid"):
        remedy = f"Use log_{'softmax' if run.is_a(origin, 'softmax') else 'sigmoid'} instead."
    elif run.is_a(origin, "logsoftmax") and _is_along_another_axis(run, loss):
        remedy = "They do not add up to 1 over the classes: look at the axis of log_softmax."
    elif _is_raw(run, origin) and not (stats and (stats.max or 0) <= 0 and origin.kind != "op"):
        remedy = "Apply log_softmax first" + (
            ", or use cross_entropy." if run.is_a(loss, "nllloss") else "."
        )
    else:
        return _logarithmic_target(run, loss)
    is_own_fault = not run.is_a(origin, Category.SOFTMAX, "sigmoid") or wanted == "probabilities"
    return finding(
        "error" if loss is run.failed else "warning",
        loss if is_own_fault else origin,
        f"{title(loss)} wants {wanted}, and is given the result of {title(origin)}{_range(given)}.",
        remedy,
        related=path(origin, loss),
    )


def _squashed_twice(run: Run, loss: Node, origin: Node) -> Finding | None:
    # Inside a model these may be anything, such as a gate or a soft maximum.
    is_step = not run.is_a(loss, Category.LOSS)
    if is_step and (
        loss in run.before_layer or (run.is_a(loss, "logsumexp") and not _sums_to_one(origin))
    ):
        return None
    if not (run.is_a(origin, "softmax", "sigmoid") or _sums_to_one(origin)):
        return None
    squash = "sigmoid" if run.is_a(loss, *_WANT_BINARY_LOGITS) else "softmax"
    return finding(
        "warning",
        origin,
        f"{title(origin)} makes probabilities{_range(origin.output)}, and {title(loss)} takes them "
        f"for logits and applies {squash} on top, which flattens the loss and its gradient.",
        "Give the loss the logits, and keep probabilities for predictions.",
        related=path(origin, loss),
    )


def _origin(run: Run, value: Value) -> Node:
    """Behind moves, a mask's choice of rows, a temperature, and a clamp or shift by an epsilon."""
    while True:
        node = unmoved(value, *_KEEPING_PROBABILITIES).producer
        if len(node.inputs) == 1 and node.inputs[0].producer.id < node.id:
            inner = unmoved(node.inputs[0]).producer
            if run.is_a(node, "clamp", "clampmin", "add", "div") and run.is_a(inner, "softmax"):
                return inner
        if not run.is_a(node, Category.JOIN) or node.inputs[0].producer.id >= node.id:
            return node
        value = node.inputs[0]


def _sums_to_one(node: Node) -> bool:
    """A softmax that is written out, or a mean of several."""
    if node.kind != "op" or len(shape := node.output.shape or ()) < 2 or shape[-1] == 1:
        return False
    corner = node.output.tensor.preview
    if corner is None or corner.dtype.kind != "f" or (corner < 0).any():
        return False
    rows = sample(node.output, -1)
    return rows is not None and rows.min() >= 0 and np.allclose(rows.sum(-1), 1, atol=_TOLERANCE)


def _is_along_another_axis(run: Run, loss: Node) -> bool:
    given = loss.inputs[0]
    if (
        not run.is_a(loss, "nllloss")
        or len(given.shape or ()) < 2
        or not run.is_a(given.producer, "logsoftmax")
    ):
        return False
    return "dim" in given.producer.raw_attrs and axes_of(given.producer) not in (None, (1,))


def _is_raw(run: Run, node: Node) -> bool:
    """Whether it comes from a layer with no logarithm on the way, as a focal loss would have."""
    pending, seen, has_layer = [node], {node}, False
    while pending:
        node = pending.pop()
        if run.is_a(node, *_LOGARITHMS, Category.UNKNOWN):
            return False
        if run.is_layer(node):
            has_layer = True
        elif node not in run.from_weights:
            fresh = {value.producer for value in node.inputs} - seen
            seen |= fresh
            pending += fresh
    return has_layer


def _logarithmic_target(run: Run, loss: Node) -> Finding | None:
    if loss.raw_attrs.get("log_target") is not False or len(loss.inputs) < 2:
        return None
    target = loss.inputs[1]
    if target.stats is None or (target.stats.min or 0) >= 0:
        return None
    return finding(
        "warning",
        loss,
        f"{title(loss)} wants probabilities as its target, and is given "
        f"{target.name!r}{_range(target)}.",
        "Apply softmax to the target, or pass log-probabilities with log_target=True.",
        related=path(_origin(run, target), loss),
    )


def _range(value: Value) -> str:
    return f" in {text}" if (text := span(value)) else ""
