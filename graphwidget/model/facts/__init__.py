"""Every annotation that the package declares."""

from graphwidget.model.facts.basics import INFERRED, TEXT_ATTRS
from graphwidget.model.facts.dot import CLUSTER_LOOK, DOT_STYLE, EDGE_LOOKS, NODE_LOOK
from graphwidget.model.facts.gradients import CAUSES, NONFINITE_GRADS, UPDATE_RATIO

__all__ = [
    "CAUSES",
    "CLUSTER_LOOK",
    "DOT_STYLE",
    "EDGE_LOOKS",
    "INFERRED",
    "NODE_LOOK",
    "NONFINITE_GRADS",
    "TEXT_ATTRS",
    "UPDATE_RATIO",
]
