"""Where two runs part."""

from graphwidget.analysis.compare.comparing import compare
from graphwidget.analysis.compare.result import Comparison, Row

__all__ = ["Comparison", "Row", "compare"]
