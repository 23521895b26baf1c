"""Which ops draw random numbers."""

import re

from graphwidget.analysis.structure import plain_name
from graphwidget.model import Node

_ALWAYS = re.compile(
    r"rand(n|int|perm)?(_like)?|random.*|normal|standard_normal|uniform|bernoulli|multinomial"
    r"|poisson|exponential|gumbel_softmax|cauchy|geometric|log_normal|standard_gamma"
    r"|sample_dirichlet|binomial"
)
_IN_TRAINING = re.compile(r".*dropout(\dd)?|rrelu")


def is_random(node: Node) -> bool:
    name, attrs = plain_name(node), node.attrs
    if _ALWAYS.fullmatch(name):
        return True
    if not attrs.get("training", attrs.get("train", True)):
        return False
    if _IN_TRAINING.fullmatch(name):
        return bool(attrs.get("p", True))
    # Attention and recurrent layers drop out within one op.
    rate = attrs.get("dropout_p", attrs.get("dropout"))
    return isinstance(rate, float) and rate > 0
