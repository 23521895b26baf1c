"""`keep=`: which values get the budget first."""

from graphwidget.capture.core.keep.request import Keep, checked_keep
from graphwidget.capture.core.keep.selection import Selection

__all__ = ["Keep", "Selection", "checked_keep"]
