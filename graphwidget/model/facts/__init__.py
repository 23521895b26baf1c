"""Every annotation that the package declares."""

from graphwidget.model.facts import evidence, findings
from graphwidget.model.facts.axes import AXES, CLASSES, INPUT_TOKENS, VOCABULARY
from graphwidget.model.facts.basics import INFERRED, TEXT_ATTRS
from graphwidget.model.facts.costs import TIMES
from graphwidget.model.facts.dot import CLUSTER_LOOK, DOT_STYLE, EDGE_LOOKS, NODE_LOOK
from graphwidget.model.facts.gradients import CAUSES, LOSSES, NONFINITE_GRADS, UPDATE_RATIO

__all__ = [
    "AXES",
    "CAUSES",
    "CLASSES",
    "CLUSTER_LOOK",
    "DOT_STYLE",
    "EDGE_LOOKS",
    "INFERRED",
    "INPUT_TOKENS",
    "LOSSES",
    "NODE_LOOK",
    "NONFINITE_GRADS",
    "TEXT_ATTRS",
    "TIMES",
    "UPDATE_RATIO",
    "VOCABULARY",
    "evidence",
    "findings",
]
