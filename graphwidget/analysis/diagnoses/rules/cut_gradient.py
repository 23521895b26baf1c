"""A weight that should learn feeds the loss, and gets no gradient."""

from collections.abc import Iterator
from typing import NamedTuple

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses import intent
from graphwidget.analysis.diagnoses.flow import Flow, first_version, readers_of
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run, path
from graphwidget.analysis.diagnoses.values import is_float
from graphwidget.analysis.diagnoses.wording import and_others, finding, title, weights_named
from graphwidget.model import Node, Value
from graphwidget.model.facts import evidence as facts

_FREEZE = "If they are meant to stay as they are, freeze them with requires_grad_(False)."
_REASONS = {
    "detach": ("{op} hands on the numbers without their history", f"Remove it. {_FREEZE}"),
    "no_grad": ("{op} runs under no_grad", f"Move it out of that block. {_FREEZE}"),
    "inference_mode": ("{op} runs in inference mode", f"Move it out of that block. {_FREEZE}"),
    "checkpoint": (
        "{op} runs in a reentrant checkpoint, none of whose inputs requires a gradient",
        "Pass use_reentrant=False, or call requires_grad_() on its input.",
    ),
    "slope": (
        "{op} has no slope",
        "Use a smooth form, or pass the gradient straight through: `x + (f(x) - x).detach()`.",
    ),
    "python": (
        "their result leaves for Python or NumPy, and comes back at {op} without its history",
        "Keep it a tensor all the way: `stack` a list, and call `item()` only for a log.",
    ),
    "op": ("{op} is a new tensor without a history", "Use the tensor itself, or its `clone()`."),
    "function": (
        "{op} runs in a custom autograd function that sends none back",
        "Pass them to `apply`, and return a gradient for each from its backward.",
    ),
}
_NOTHING_TO_DIFFERENTIATE = ("NoGradientError", "does not require grad")


class _Cut(NamedTuple):
    """Ordered so that the likeliest cause among a weight's cuts is the greatest."""

    rank: int
    id: int
    reason: str


_UNCUT = _Cut(3, 0, "")


def check(run: Run) -> Iterator[Finding]:
    has_failed = any(text in run.error_text for text in _NOTHING_TO_DIFFERENTIATE)
    if not has_failed:
        run.need_whole_backward()
    if not run.weights:
        if has_failed:
            return
        raise NoEvidenceError("The graph has no trainable weights.")
    flow = Flow(run)
    groups: dict[object, list[tuple[Node, _Cut]]] = {}
    for weight, cut in _cuts(run, flow).items():
        if _should_learn(run, weight):
            groups.setdefault(_cause_of(run.graph[cut.id], cut), []).append((weight, cut))
    starved = set(flow.starved)
    learners = [weight for weight in run.weights if weight not in starved]
    for group in groups.values():
        weights = list(dict.fromkeys(first_version(weight) for weight, _ in group))
        nodes = [run.graph[key] for key in sorted({cut.id for _, cut in group})]
        if learners and _is_meant(run, nodes, weights, learners):
            continue
        reason = group[0][1].reason
        cause, remedy = _REASONS[reason]
        is_block = reason in ("no_grad", "inference_mode", "checkpoint", "function")
        exported = next((v for v, entry in flow.trips.items() if entry is nodes[0]), None)
        export = facts.EXPORT.of(exported) if exported and reason == "python" else None
        near = max((w for w, cut in group if cut.id == nodes[0].id), key=lambda node: node.id)
        yield finding(
            "error" if has_failed else "warning",
            nodes[0],
            f"No gradient reaches {weights_named(weights)} on the way to the loss: "
            f"{cause.format(op=title(nodes[0]))}.",
            "" if is_block else and_others(nodes),
            remedy,
            phase="backward",
            related=[*path(near, exported.producer if exported else nodes[0]), *nodes, *weights],
            source=export.source if export else exported.producer.source if exported else None,
        )


def _cuts(run: Run, flow: Flow) -> dict[Node, _Cut]:
    """For each starved weight that has no open way to a loss, the last cut that it comes to."""
    if not flow.starved:
        return {}
    losses = set(run.differentiated)
    ahead: dict[Value, _Cut] = {}
    for node in reversed(run.graph.nodes):
        for value in node.outputs if node in flow.feeding else ():
            options = [_UNCUT] if value in losses else []
            if value in flow.trips:
                entry = flow.trips[value]
                options.append(_Cut(2, entry.id, "op" if entry in run.wrapped else "python"))
            for reader in readers_of(value):
                for result in reader.outputs:
                    if result in ahead:
                        options.append(_across(flow, value, result, ahead[result]))
            if options:
                ahead[value] = max(options)
    cuts = {weight: ahead.get(weight.output, _UNCUT) for weight in flow.starved}
    return {
        weight: cut
        for weight, cut in cuts.items()
        # Zeros show that a custom function did send something, through another of its operands.
        if cut is not _UNCUT and not (cut.reason == "function" and weight.output.grad_tensor)
    }


def _across(flow: Flow, operand: Value, result: Value, beyond: _Cut) -> _Cut:
    node = result.producer
    if (reason := flow.stop(result)) is not None:
        # A mask or an index is seldom the way that the gradient was meant to take.
        return _Cut(2 if is_float(result) else 1, node.id, reason)
    cut = facts.CUT.of(node)
    if cut is not None and beyond is _UNCUT and result.grad_tensor and not operand.grad_tensor:
        return _Cut(2, node.id, cut.reason)
    return beyond


def _cause_of(node: Node, cut: _Cut) -> object:
    """One block without gradients is one cause, and so is one line."""
    noted = facts.CUT.of(node)
    first = (
        node if noted is None or noted.block not in node.graph else node.editor.by_id[noted.block]
    )
    return cut.reason, first.source or first


def _should_learn(run: Run, weight: Node) -> bool:
    if intent.is_set_by_hand(run, weight):
        return False
    if not facts.STEPS.of(run.graph):
        return True
    # An optimizer that had a gradient for it got that from a pass outside this graph.
    update = facts.UPDATE.of(weight)
    return update is not None and (
        update.gradient == "none" or weight.output.grad_tensor is not None
    )


def _is_meant(run: Run, cuts: list[Node], weights: list[Node], learners: list[Node]) -> bool:
    # That is how JAX freezes a weight.
    is_freezing = all(n.op == "stop_gradient" and n in run.from_weights for n in cuts)
    return (
        is_freezing
        or intent.is_kept_in_eval(run, weights)
        or intent.is_target(run, cuts[-1], weights, learners)
    )
