"""A run with the page's edits, beside the original. js/src/protocol/reruns.ts is the mirror."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from graphwidget.model import Graph
from graphwidget.view.edit_choices import Choice

if TYPE_CHECKING:
    from graphwidget.analysis.compare import Comparison


class Before(NamedTuple):
    """What the view goes back to."""

    subject: Graph | Comparison
    color_by: object
    selected: int
    selected_output: int


class WhatIf(NamedTuple):
    comparison: Comparison
    choices: tuple[Choice, ...]
    sample: int
    """The one that the last edit touched first, and whose outputs are worth showing."""
    before: Before


def encode_reruns(graph: Graph, what_if: WhatIf | None) -> dict[str, Any]:
    call = graph.editor.held_call
    return {
        "callSeconds": call and call.seconds,
        "whatIf": what_if
        and {"edits": [choice.text for choice in what_if.choices], "sample": what_if.sample},
    }
