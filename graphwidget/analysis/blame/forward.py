"""Following a NaN or Inf in a value back to the node that made it."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.blame.evidence import Clue, Evidence, Flaw
from graphwidget.analysis.ops import short_name
from graphwidget.analysis.rearranging import MISMATCH, index_of
from graphwidget.analysis.structure import enclosing_body, returned_by_bodies
from graphwidget.analysis.walks import post_order
from graphwidget.model import Node, Value

# Element by element, these can turn a finite number into an infinite one.
_OVERFLOWING = frozenset(
    "add sub subtract mul multiply div divide truedivide truediv pow power square reciprocal "  # noqa: SIM905
    "rsqrt exp exp2 expm1 sinh cosh log log2 log10 log1p to half cast astype rsub rdiv rpow".split()
)
_OVERWRITING = frozenset(("setitem", "copy", "fill", "indexput", "indexcopy", "viewupdate"))


def forward_origin(clues: Iterable[Clue], evidence: Evidence) -> Clue | None:
    """The earliest birth of a NaN or Inf that led to one of `clues`."""
    roots = list(clues)
    causes: dict[Clue, list[Clue]] = {}
    origins: dict[Clue, Clue | None] = {}
    for clue in post_order(roots, lambda clue: causes.setdefault(clue, _causes(*clue, evidence))):
        inherited = _earliest(origins.get(cause) for cause in causes[clue])
        origins[clue] = inherited or (clue if _is_to_blame(*clue, evidence) else None)
    return _earliest(origins[root] for root in roots)


def _earliest(clues: Iterable[Clue | None]) -> Clue | None:
    return min(filter(None, clues), key=lambda clue: clue[0].producer.id, default=None)


def _causes(value: Value, flaw: Flaw, evidence: Evidence) -> list[Clue]:
    """The operands that may have handed the flaw on. Unknown numbers are looked through."""
    operands = _operands(value, flaw, evidence)
    causes: list[Clue] = [(v, flaw) for v in operands if evidence.holds(v, flaw) is not False]
    if flaw == "nan" and not any(evidence.holds(v, "nan") for v in operands):
        causes += [(v, "inf") for v in operands if evidence.holds(v, "inf") is not False]
    return causes


def _operands(value: Value, flaw: Flaw, evidence: Evidence) -> list[Value]:
    node = value.producer
    body = enclosing_body(node.cluster) if node.kind == "input" else None
    if body is not None and body.owner is not None:
        # A body's argument comes from its op or, in a loop, from the turn before.
        return [*body.owner.inputs, *body.returned]
    if (choice := _choice_of(node)) is not None:
        return _chosen_branches(value, flaw, evidence, *choice)
    if short_name(node.op) in _OVERWRITING and node.overwrites == 0:
        before, after = (evidence.places(v, flaw) for v in (node.inputs[0], value))
        if before is not None and after is not None and before.shape == after.shape:
            survivors = before & after
            if short_name(node.op) in ("copy", "fill"):
                return [*node.inputs[1:]]
            if short_name(node.op) == "setitem":
                with suppress(*MISMATCH, AttributeError):
                    survivors[index_of(node, (v.data for v in node.inputs[1:]))] = False
            return list(node.inputs if survivors.any() else node.inputs[1:])
    return [*node.inputs, *returned_by_bodies(node)]


def _choice_of(node: Node) -> tuple[Value, Value | None, Value | None] | None:
    """The condition of an op that picks elements, and its branches. None is a plain number."""
    op, inputs = short_name(node.op), node.inputs
    if op not in ("where", "maskedfill", "selectn") or len(inputs) not in (2, 3):
        return None
    third = inputs[2] if len(inputs) == 3 else None
    if op == "selectn":
        return (inputs[0], third, inputs[1]) if third is not None else None
    if op == "maskedfill":
        return inputs[1], third, inputs[0]
    if inputs[0].dtype != "bool":  # As in `x.where(condition, y)`.
        return inputs[1], inputs[0], third
    if third is not None or "other" in node.attrs:
        return inputs[0], inputs[1], third
    return (inputs[0], None, inputs[1]) if "input" in node.attrs else None


def _chosen_branches(
    value: Value, flaw: Flaw, evidence: Evidence, condition: Value, *branches: Value | None
) -> list[Value]:
    """The branches whose flaw was not discarded."""
    picks, flawed = condition.data, evidence.places(value, flaw)
    if picks is None or flawed is None or picks.dtype != bool or not _fits(condition, value):
        return list(value.producer.inputs)
    return [
        branch
        for branch, chosen in zip(branches, (picks, ~picks), strict=True)
        if branch is not None and _hands_on(branch, flawed & chosen, value, evidence)
    ]


def _hands_on(branch: Value, places: NDArray[np.bool_], result: Value, evidence: Evidence) -> bool:
    own = evidence.places(branch, "nan"), evidence.places(branch, "inf")
    if own[0] is None or own[1] is None or not _fits(branch, result):
        return bool(places.any())
    return bool((places & (own[0] | own[1])).any())


def _is_to_blame(value: Value, flaw: Flaw, evidence: Evidence) -> bool:
    """Asked only where nothing upstream is to blame."""
    node = value.producer
    body = enclosing_body(node.cluster) if node.kind == "input" else None
    if not evidence.holds(value, flaw) or (body is not None and body.owner is not None):
        return False
    if flaw == "nan":
        return True
    if (mask := evidence.masks.get(value)) is not None:
        data = value.data
        return data is not None and bool((np.isinf(data) & ~mask.covers(data)).any())
    carriers = [v for v in _operands(value, flaw, evidence) if evidence.holds(v, flaw) is not False]
    # Behind unknown numbers there may be a mask.
    return all(evidence.holds(v, flaw) for v in carriers) or overflowed_beside(carriers, value)


def overflowed_beside(carriers: list[Value], value: Value) -> bool:
    """Whether an op made infinities of its own, at places where the masks it read have none."""
    result = value.data if short_name(value.producer.op) in _OVERFLOWING else None
    if result is None:
        return False
    fresh = np.isinf(result)
    for carrier in carriers:
        data = carrier.data
        if data is None or not _fits(carrier, value):
            return False
        fresh = fresh & ~np.isinf(data)
    return bool(fresh.any())


def _fits(operand: Value, result: Value) -> bool:
    own, wanted = operand.shape or (), result.shape or ()
    return len(own) <= len(wanted) and all(
        size in (1, other) for size, other in zip(own[::-1], wanted[::-1], strict=False)
    )
