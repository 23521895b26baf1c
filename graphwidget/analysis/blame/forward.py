"""Following a NaN or Inf in a value back to the node that made it."""

import math
from collections.abc import Iterable

import numpy as np

from graphwidget.analysis.blame.evidence import Flaw, holds, was_given_infinity
from graphwidget.analysis.structure import enclosing_body, is_leaf, plain_name, returned_by_bodies
from graphwidget.analysis.walks import post_order
from graphwidget.model import Node, Value

Clue = tuple[Value, Flaw]

# Element by element, these can turn a finite number into an infinite one.
_OVERFLOWING = frozenset(
    "add sub subtract mul multiply div divide true_divide truediv pow power square reciprocal "  # noqa: SIM905
    "rsqrt exp exp2 expm1 sinh cosh log log2 log10 log1p to half cast astype rsub rdiv rpow".split()
)


def forward_origin(values: Iterable[Value]) -> Node | None:
    """The earliest node that gave birth to a NaN or Inf which reaches one of `values`."""
    roots: list[Clue] = []
    for value in values:
        if holds(value._tensor, "nan"):
            roots.append((value, "nan"))
        elif holds(value._tensor, "inf"):
            roots.append((value, "inf"))

    causes: dict[Clue, list[Clue]] = {}
    origins: dict[Clue, Node | None] = {}
    for clue in post_order(roots, lambda clue: causes.setdefault(clue, _causes(*clue))):
        inherited = _earliest(origins.get(cause) for cause in causes[clue])
        value, flaw = clue
        origins[clue] = inherited or (value.producer if _is_to_blame(value, flaw) else None)
    return _earliest(origins[root] for root in roots)


def _earliest(nodes: Iterable[Node | None]) -> Node | None:
    # Uninitialized memory may hold anything, and is usually overwritten: any other origin wins.
    return min(filter(None, nodes), key=lambda n: ("empty" in n.op, n.id), default=None)


def _causes(value: Value, flaw: Flaw) -> list[Clue]:
    """The operands that may have handed the flaw on. Unknown numbers are looked through."""
    operands = _operands(value, flaw)
    causes: list[Clue] = [(v, flaw) for v in operands if holds(v._tensor, flaw) is not False]
    if flaw == "nan" and not any(holds(v._tensor, "nan") for v in operands):
        causes += [(v, "inf") for v in operands if holds(v._tensor, "inf") is not False]
    return causes


def _operands(value: Value, flaw: Flaw) -> list[Value]:
    node = value.producer
    body = enclosing_body(node.cluster) if node.kind == "input" else None
    if body is not None and body.owner is not None:
        # A body's argument comes from its op or, in a loop, from the turn before.
        return [*body.owner._inputs, *body._returned]
    if (choice := _choice_of(node)) is not None:
        return _chosen_branches(value, flaw, *choice)
    return [*node._inputs, *returned_by_bodies(node)]


def _choice_of(node: Node) -> tuple[Value, Value | None, Value | None] | None:
    """The condition of an op that picks elements, and its branches. None is a plain number."""
    op, inputs = plain_name(node), node._inputs
    if op not in ("where", "masked_fill") or len(inputs) not in (2, 3):
        return None
    third = inputs[2] if len(inputs) == 3 else None
    if op == "masked_fill":
        return inputs[1], third, inputs[0]
    if inputs[0].dtype != "bool":  # As in `x.where(condition, y)`.
        return inputs[1], inputs[0], third
    if third is not None or "other" in node._attrs:
        return inputs[0], inputs[1], third
    return (inputs[0], None, inputs[1]) if "input" in node._attrs else None


def _chosen_branches(
    value: Value, flaw: Flaw, condition: Value, *branches: Value | None
) -> list[Value]:
    """The branches whose flaw was not discarded."""
    picks, result = condition.data, value.data
    if picks is None or result is None or picks.dtype != bool or not _fits(condition, value):
        return list(value.producer._inputs)
    flawed = np.isnan(result) if flaw == "nan" else np.isinf(result)
    return [
        branch
        for branch, chosen in zip(branches, (picks, ~picks), strict=True)
        if branch is not None and (flawed & chosen).any()
    ]


def _is_to_blame(value: Value, flaw: Flaw) -> bool:
    """Asked only where nothing upstream is to blame."""
    node = value.producer
    if not holds(value._tensor, flaw):
        return False
    if flaw == "nan":
        body = enclosing_body(node.cluster) if node.kind == "input" else None
        return body is None or body.owner is None
    if is_leaf(node):
        return node.op == "parameter" and not _looks_like_a_mask(value)
    if not node._inputs or was_given_infinity(node):
        return False
    carriers = [v for v in _operands(value, flaw) if holds(v._tensor, "inf") is not False]
    return not carriers or _overflowed_beside(carriers, value)


def _looks_like_a_mask(value: Value) -> bool:
    stats = value.stats
    sizes = [size for size in value.shape or () if isinstance(size, int)]
    return stats is not None and stats.zeros > 0 and stats.zeros + stats.inf == math.prod(sizes)


def _overflowed_beside(carriers: list[Value], value: Value) -> bool:
    """Whether an op made infinities of its own, at places where the masks it read have none."""
    result = value.data if plain_name(value.producer) in _OVERFLOWING else None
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
