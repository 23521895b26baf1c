"""How much two runs may differ, given the precision that their numbers went through."""

import math
from typing import NamedTuple

from graphwidget.analysis.structure import is_leaf, plain_name, returned_by_bodies
from graphwidget.model import Value
from graphwidget.model.store import GraphStore
from graphwidget.tensors import Stats
from graphwidget.tensors.stats import SMALLEST_MASK


class Precision(NamedTuple):
    """The relative errors that rounding alone explains. Coarser precisions sort higher."""

    epsilon: float
    stored: float
    """Of a number that was only converted, such as a weight."""
    computed: float
    gradient: float

    @property
    def is_coarse(self) -> bool:
        """At 16 bits or fewer, rounding alone can move a single element by any amount."""
        return self.epsilon > 1e-4


EXACT = Precision(0.0, 0.0, 0.0, 0.0)
_PRECISIONS = {
    "float64": Precision(2**-52, 1e-12, 1e-9, 1e-7),
    "float32": Precision(2**-23, 1e-5, 1e-3, 2e-2),
    "float16": Precision(2**-10, 2e-3, 4e-2, 0.2),
    "bfloat16": Precision(2**-7, 1e-2, 0.2, 0.5),
    "float8": Precision(2**-2, 0.2, 0.4, 0.7),
}
_PARTS = {"complex128": "float64", "complex64": "float32", "complex32": "float16"}

# A result of these can be far smaller than its terms, and then consists of their rounding.
_CANCELLING = ("add", "sub", "subtract", "sum", "mean", "reduce_sum")
_ROUNDINGS_IN_A_SUM = 4


def precision_of(dtype: str | None) -> Precision:
    name = dtype or ""
    family = "float8" if name.startswith(("float8", "float6_", "float4_")) else name
    return _PRECISIONS.get(_PARTS.get(family, family), EXACT)


def precisions(graph: GraphStore) -> dict[Value, Precision]:
    """For each value, the coarsest precision behind it: an upcast brings no digit back."""
    found: dict[Value, Precision] = {}
    for node in graph.nodes:
        operands = (*node._inputs, *returned_by_bodies(node))
        behind = max((found.get(value, EXACT) for value in operands), default=EXACT)
        for value in node.outputs:
            own = precision_of(value.dtype)
            found[value] = own if own is EXACT else max(own, behind)
    return found


def value_noise(value: Value, precision: Precision) -> float:
    """The absolute error that rounding leaves in a sum whose terms cancel."""
    node = value.producer
    if plain_name(node) not in _CANCELLING:
        return 0.0
    terms = max((_typical(v, v.stats, per=value) for v in node._inputs), default=0.0)
    return _ROUNDINGS_IN_A_SUM * precision.epsilon * terms


def gradient_noise(value: Value, precision: Precision) -> float:
    """Likewise for a gradient, which is a sum over everything that read the value."""
    results = (result for reader in value._consumers for result in reader.outputs)
    terms = max((_typical(v, v.grad_stats, per=value) for v in results), default=0.0)
    return _ROUNDINGS_IN_A_SUM * precision.epsilon * terms


def default_rtol(value: Value, precision: Precision) -> float:
    return precision.stored if is_leaf(value.producer) else precision.computed


def _typical(terms: Value, stats: Stats | None, per: Value) -> float:
    """The norm of the share of `terms` that goes into one element of `per`."""
    if stats is None or not stats.norm or stats.inf or (stats.min or 0) < -SMALLEST_MASK:
        return 0.0
    is_mean = plain_name(per.producer) == "mean" and terms in per.producer._inputs
    return stats.norm / math.sqrt(_size(terms) if is_mean else max(_size(per), 1))


def _size(value: Value) -> int:
    return math.prod(size for size in value.shape or () if isinstance(size, int))
