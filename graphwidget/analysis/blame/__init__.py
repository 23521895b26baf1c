"""Where the first NaN or Inf was born."""

from graphwidget.analysis.blame.finding import Finding, find_nonfinite

__all__ = ["Finding", "find_nonfinite"]
