"""`diagnose`: everyday faults of a model or its training, each with the node to fix."""

from graphwidget.analysis.diagnoses.registry import RULES, diagnose
from graphwidget.analysis.diagnoses.report import Findings

__all__ = ["RULES", "Findings", "diagnose"]
