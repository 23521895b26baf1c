"""The sentences of a finding."""

import math

import numpy as np

from graphwidget.analysis.blame.backward import BackwardOrigin, has_plain_derivative
from graphwidget.analysis.blame.evidence import Clue, Evidence, holds, is_flawed
from graphwidget.analysis.blame.forward import overflowed_beside
from graphwidget.analysis.fills import written_numbers
from graphwidget.analysis.structure import is_leaf
from graphwidget.model import Node, Value
from graphwidget.tensors import Stats

LISTED_OPERANDS = 4


def brought(value: Value, evidence: Evidence, *more: str) -> str:
    node = value.producer
    sentences = [
        f"The {node.op if node.op.isidentifier() else node.kind} {node.name!r} "
        f"brought {_counts(value.stats)} into the forward pass{_first_place(value, evidence)}."
    ]
    if node.kind == "input":
        sentences.append("No op of this graph made that: look at where the input comes from.")
    else:
        sentences.append(
            "No op of this graph made that: look at what last wrote it, such as an optimizer's "
            "step, an earlier forward pass, a checkpoint or a cast."
        )
    if node.kind == "parameter" and value.dtype == "float16":
        sentences.append("In float16, Adam's default eps of 1e-8 is 0, so it can divide by 0.")
    return _with_context(node, evidence, *sentences, *more)


def made(clue: Clue, evidence: Evidence) -> str:
    value, flaw = clue
    node = value.producer
    counts = _written_counts(value, evidence)
    masked = [v for v in node.inputs if holds(v.tensor, "inf") and v in evidence.masks]
    if node.op == "external_write":
        sentences = [f"Code that is no recorded op wrote {counts} into {node.inputs[0].name!r}."]
    elif not masked and any(not math.isfinite(number) for number in written_numbers(node)):
        sentences = [f"{_title(node)} wrote {counts} in the forward pass."]
        if flaw == "inf":
            sentences.append(
                "It is no mask: it gets to a result, or to an op that computes with it."
            )
    else:
        sentences = [f"{_title(node)} made {counts} in the forward pass."]
    if masked and not overflowed_beside(masked, value):
        sentences.append(_about_masks(masked, flaw == "nan", evidence))
    if any(holds(v.tensor, flaw) and evidence.holds(v, flaw) is False for v in node.inputs):
        sentences.append("It read elements that were allocated and never written.")
    if any(v.shape is not None and evidence.holds(v, "nan") is None for v in node.inputs):
        sentences.append("Some of its inputs were not recorded, so the origin may lie before it.")
    return _with_context(node, evidence, *sentences)


def sent_back(origin: BackwardOrigin, earlier: Node | None, evidence: Evidence) -> str:
    node, value, rivals = origin
    counts = _counts(value.grad_stats)
    if value in node.inputs:
        sentences = [
            f"{_title(node)} made the gradient of {value.name!r} non-finite in the backward pass "
            f"({counts})."
        ]
    else:
        sentences = [
            f"The gradient of {_title(node)} has {counts} in the backward pass, though no op sent "
            "it any: it was handed in that way, or overflowed as its parts were summed."
        ]
    if not is_leaf(node) and all(result.grad_tensor is None for result in node.outputs):
        sentences.append("If it is part of a custom function, look at that function's backward.")
    elif value in node.inputs and has_plain_derivative(node):
        sentences.append(
            "Its derivative does not explain that: look for a hook on its autograd node, or for "
            "other code that writes this gradient."
        )
    if rivals:
        names = ", ".join(repr(rival.name) for rival in rivals[:LISTED_OPERANDS])
        sentences.append(f"The recording does not rule out its other readers: {names}.")
    if earlier is not None:
        sentences.append(f"It read a non-finite value that {_title(earlier)} had made.")
    elif any(is_flawed(result.tensor) for result in node.outputs):
        sentences.append("Its result was non-finite too: discarding it does not stop its gradient.")
    return _with_context(node, evidence, *sentences)


def _about_masks(masked: list[Value], made_nan: bool, evidence: Evidence) -> str:
    for value in masked if made_nan else ():
        data = value.data
        if data is not None and data.ndim and np.isinf(data).all(-1).any():
            return f"A row of {value.name!r} is masked throughout, which leaves nothing to weigh."
    source = _title(evidence.masks[masked[0]].origin)
    read = f"It read the infinities of a mask from {source}"
    if made_nan and any("attention" in r.op or "softmax" in r.op for r in masked[0].readers):
        return f"{read}. A row that is masked throughout gives NaN."
    return f"{read}, and computed with them."


def _with_context(node: Node, evidence: Evidence, *sentences: str) -> str:
    parts = list(sentences)
    if node.inputs:
        operands = list(dict.fromkeys(node.inputs))
        if len(operands) > LISTED_OPERANDS:
            operands.sort(key=lambda value: _relevance(value, evidence), reverse=True)
        ranges = [_range(value) for value in operands[:LISTED_OPERANDS]]
        unlisted = len(operands) - len(ranges)
        parts.append(f"Inputs: {'; '.join(ranges + [f'{unlisted} more'] * bool(unlisted))}.")
    if node.source is not None:
        parts.append(f"At {node.source}")
    return " ".join(parts)


def _relevance(operand: Value, evidence: Evidence) -> tuple[float, ...]:
    stats = operand.stats
    return (
        is_flawed(operand.tensor),
        operand in evidence.masks or operand.dtype == "bool",
        max(abs(stats.min or 0), abs(stats.max or 0)) if stats else 0,
    )


def _title(node: Node) -> str:
    name = "" if node.name == node.op else f" {node.name!r}"
    return f"{node.op}{name}" + (f" in {node.cluster.path}" if node.cluster else "")


def _first_place(value: Value, evidence: Evidence) -> str:
    clue = evidence.clue(value)
    places = None if clue is None else evidence.places(*clue)
    if places is None or not places.ndim:
        return ""
    index = [int(i) for i in np.unravel_index(places.argmax(), places.shape)]
    return f", {'first ' * int(places.sum() > 1)}at {index}"


def _written_counts(value: Value, evidence: Evidence) -> str:
    if value in evidence.unwritten:
        nan, inf = evidence.places(value, "nan"), evidence.places(value, "inf")
        if nan is not None and inf is not None:
            return _numbered(int(nan.sum()), int(inf.sum()))
    return _counts(value.stats)


def _counts(stats: Stats | None) -> str:
    return _numbered(stats.nan, stats.inf) if stats else ""


def _numbered(nan: int, inf: int) -> str:
    return " and ".join(
        f"{count:,} {flaw}" for flaw, count in (("NaN", nan), ("Inf", inf)) if count
    )


def _range(value: Value) -> str:
    stats = value.stats
    if stats is None:
        return f"{value.name} (not recorded)"
    flaws = _counts(stats)
    if stats.min is None:
        return f"{value.name} ({flaws or 'empty'})"
    return f"{value.name} in [{stats.min:.4g}, {stats.max:.4g}]" + (f" with {flaws}" * bool(flaws))
