"""`find_nonfinite`: chooses among the forward pass, the backward pass and a recorder's causes."""

import re
from dataclasses import dataclass, field
from typing import Literal

from graphwidget.analysis.blame import wording
from graphwidget.analysis.blame.backward import BackwardOrigin, backward_origin
from graphwidget.analysis.blame.evidence import Clue, Evidence
from graphwidget.analysis.blame.forward import forward_origin
from graphwidget.analysis.blame.symptoms import absorbed_input, symptoms
from graphwidget.analysis.structure import is_leaf
from graphwidget.internal import HasInternals
from graphwidget.model import Cause, Graph, Node, facts, graph_of
from graphwidget.model.facts.findings import Phase, Severity

Role = Literal["made", "brought", "code", "updated", "unrecorded"]
"""
made: the node's own op made it. brought: a leaf held it. code: a hook or a custom backward made it
there. updated: an optimizer wrote it into this weight. unrecorded: it arose before the recording.
"""
_ROLES: dict[str, Role] = {"forward": "unrecorded", "backward": "code", "update": "updated"}


@dataclass(frozen=True, repr=False)
class Finding(HasInternals):
    """A fault, and the node at which to fix it; None if that place is not in the graph."""

    node: Node | None
    phase: Phase
    message: str
    role: Role = field(default="made", compare=False)
    rule: str = "nonfinite"
    severity: Severity = "error"
    related: tuple[Node, ...] = field(default=(), compare=False)
    """The nodes that explain it, such as the path from the weights to a cut."""

    INTERNAL = HasInternals.INTERNAL | {"role"}

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        place = "" if self.node is None else f" at node {self.node.id}"
        return f"<Finding{place}: {self.message}>"


def find_nonfinite(graph: Graph) -> Finding | None:
    """The birth of the first NaN or Inf that reaches a result, a choice or a leaf's gradient."""
    evidence = Evidence(graph)
    born = forward_origin(symptoms(evidence), evidence)
    # The result of `autograd.grad` comes from a backward pass.
    if born is not None and born[0].producer.op != "grad":
        return _forward_finding(born, evidence)
    if (origin := backward_origin(graph)) is not None:
        return _backward_finding(origin, evidence)
    if born is not None:
        return _forward_finding(born, evidence)
    if (
        cause := next((c for c in facts.CAUSES.of(graph) or () if c.phase != "backward"), None)
    ) is not None:
        return _cause_finding(cause, cause.node)
    if (absorbed := absorbed_input(evidence)) is not None:
        message = wording.brought(absorbed, evidence, "No NaN or Inf is left in the results.")
        return Finding(absorbed.producer, "forward", message, "brought")
    return None


def _forward_finding(clue: Clue, evidence: Evidence) -> Finding:
    value = clue[0]
    node, graph = value.producer, evidence.graph
    if not is_leaf(node):
        return Finding(node, "forward", wording.made(clue, evidence))
    earlier = _earlier_versions(node)
    # In a recording of several steps, an update hands a bad gradient on to the next forward pass.
    if earlier and (origin := backward_origin(graph, before=node.id)) is not None:
        return _backward_finding(origin, evidence, looks_back=False)
    for cause in facts.CAUSES.of(graph) or ():
        is_its_own = cause.node is node or cause.node in earlier
        if (is_its_own and cause.phase != "backward") or (
            cause.phase == "forward" and node.kind != "input"
        ):
            return _cause_finding(cause, cause.node)
    return Finding(node, "forward", wording.brought(value, evidence), "brought")


def _earlier_versions(weight: Node) -> list[Node]:
    """A weight that is read after an update is a new node, named `w_1` after `w`."""
    stem = re.sub(r"_\d+$", "", weight.name)
    if weight.kind != "parameter" or stem == weight.name:
        return []
    return [
        node
        for node in graph_of(weight).nodes
        if node.kind == "parameter"
        and node.id < weight.id
        and stem in (node.name, re.sub(r"_\d+$", "", node.name))
    ]


def _backward_finding(
    origin: BackwardOrigin, evidence: Evidence, *, looks_back: bool = True
) -> Finding:
    node = origin.node
    for cause in facts.CAUSES.of(evidence.graph) or ():
        if cause.value is origin.value:
            # The ops inside a custom function have no gradients, and one of them read the value.
            is_inside = node.id < cause.node.id and all(v.grad_tensor is None for v in node.outputs)
            return _cause_finding(cause, node if is_inside else cause.node)
    # A NaN that the forward pass discarded still spoils the gradients of its fellow operands.
    earlier = forward_origin(filter(None, map(evidence.clue, node.inputs)), evidence)
    if looks_back and earlier is not None and is_leaf(earlier[0].producer):
        return _forward_finding(earlier, evidence)
    message = wording.sent_back(origin, earlier and earlier[0].producer, evidence)
    return Finding(node, "backward", message, "made" if origin.value in node.inputs else "brought")


def _cause_finding(cause: Cause, node: Node) -> Finding:
    message = cause.message if cause.source is None else f"{cause.message} At {cause.source}"
    return Finding(node, cause.phase, message, _ROLES[cause.phase])
