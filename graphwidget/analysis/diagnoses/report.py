"""What `diagnose` returns."""

import textwrap
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.wording import counted
from graphwidget.model import Graph

SEVERITIES = ("error", "warning", "note")


class Findings(list[Finding]):
    """The gravest first. `unchecked` has, by rule, the reason why it could not be checked."""

    def __init__(
        self, findings: Iterable[Finding] = (), unchecked: dict[str, str] | None = None
    ) -> None:
        super().__init__(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))
        self.unchecked = unchecked or {}

    def moved_to(self, graph: Graph) -> "Findings":
        """The same findings, at the nodes of a graph with the same structure."""
        moved = (
            replace(
                f, node=f.node and graph[f.node.id], related=tuple(graph[n.id] for n in f.related)
            )
            for f in self
        )
        return Findings(moved, self.unchecked)

    def __repr__(self) -> str:
        lines = []
        for finding in self:
            place = "" if finding.node is None else f" at {finding.node.name!r}"
            lines += [f"{finding.severity}: {finding.rule}{place}", _indented(finding.message), ""]
        severities = [finding.severity for finding in self]
        counts = [counted(severities.count(s), s) for s in SEVERITIES if s in severities]
        nothing = "The rules that could be checked found nothing"
        lines.append(f"{', '.join(counts) or (nothing if self.unchecked else 'Found nothing')}.")
        by_reason: dict[str, list[str]] = {}
        for rule, reason in self.unchecked.items():
            by_reason.setdefault(reason, []).append(rule)
        if by_reason:
            lines.append("Not checked:")
            lines += [_indented(f"{', '.join(rules)}: {why}") for why, rules in by_reason.items()]
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))


def _indented(text: str) -> str:
    lines = textwrap.wrap(text, 96, break_long_words=False, break_on_hyphens=False)
    return textwrap.indent("\n".join(lines), "  ")
