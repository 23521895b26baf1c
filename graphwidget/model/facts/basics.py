"""How shapes and attributes came about."""

from graphwidget.model.annotations import Annotation
from graphwidget.model.parts import Node, Value

INFERRED = Annotation("inferred", Value, bool)
"""Set if the shape was worked out or declared, not seen on an array."""

TEXT_ATTRS = Annotation("text_attrs", Node, tuple[str, ...])
"""Attributes that hold text for good, even while they are empty."""
