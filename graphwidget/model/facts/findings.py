"""What probes found. Unlike other findings, it cannot be worked out from the graph again."""

from typing import Literal, NamedTuple

from graphwidget.model.annotations import Annotation
from graphwidget.model.part import Part
from graphwidget.model.parts import Node

Phase = Literal["forward", "backward", "update"]
Severity = Literal["error", "warning", "note"]


class Probe(NamedTuple):
    """A probe that has run. Without a `message`, it found nothing."""

    rule: str
    message: str | None = None
    severity: Severity = "warning"
    node: Node | None = None
    related: tuple[Node, ...] = ()


PROBES = Annotation("probes", Part, tuple[Probe, ...], has_paths=True)
