"""Encodes what `diagnose` found. js/src/protocol/problems.ts is the mirror."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphwidget.home_folder import without_home

if TYPE_CHECKING:
    from graphwidget.analysis.diagnoses import Findings


def encode_findings(findings: Findings) -> dict[str, Any]:
    return {
        "problems": [
            {
                "rule": finding.rule,
                "severity": finding.severity,
                "nodeId": finding.node and finding.node.id,
                "related": [node.id for node in finding.related],
                "message": without_home(finding.message),
            }
            for finding in findings
        ],
        "unchecked": {rule: without_home(why) for rule, why in findings.unchecked.items()},
    }
