"""How much error rounding explains, given the precision that the numbers went through."""

import math
from typing import NamedTuple

from graphwidget.analysis.rearranging import moves_elements
from graphwidget.analysis.structure import plain_name, returned_by_bodies
from graphwidget.model import Graph, Node, Value
from graphwidget.tensors import Stats


class Precision(NamedTuple):
    """The relative errors that rounding alone explains. Coarser precisions sort higher."""

    epsilon: float
    name: str
    stored: float
    """Of a number that was only converted, such as a weight."""
    added: float
    """What one op may add to the error of its operands."""
    accumulated: float
    """Of a result, after any number of well-conditioned ops."""
    gradient: float
    underflow: float = 0.0
    """The absolute error of numbers near zero."""

    @property
    def is_coarse(self) -> bool:
        """At 16 bits or fewer, rounding alone can move a single element by any amount."""
        return self.epsilon > 1e-4


EXACT = Precision(0.0, "integers", 0.0, 0.0, 0.0, 0.0)
FLOAT32 = Precision(2**-23, "float32", 1e-5, 1e-4, 1e-3, 2e-2, 2**-126)
_PRECISIONS = {
    "float64": Precision(2**-52, "float64", 1e-12, 1e-10, 1e-9, 1e-7),
    "float32": FLOAT32,
    "tf32": Precision(2**-10, "TF32", 2e-3, 2e-3, 4e-2, 0.2, 2**-126),
    "float16": Precision(2**-10, "float16", 2e-3, 2e-3, 4e-2, 0.2, 2**-24),
    "bfloat16": Precision(2**-7, "bfloat16", 1e-2, 1e-2, 0.2, 0.5, 2**-126),
    "float8": Precision(2**-2, "float8", 0.2, 0.2, 0.4, 0.7),
}
_ALIASES = {
    "complex128": "float64",
    "complex64": "float32",
    "complex32": "float16",
    "bf16": "bfloat16",
}

# A result of these can be far smaller than its terms, and then consists of their rounding.
_SUMS = ("sum", "mean", "reduce_sum")
_DIFFERENCES = ("add", "sub", "subtract")
_PRODUCTS = ("matmul", "mm", "bmm", "dot", "dot_general", "linear", "einsum")
_ROUNDINGS_IN_A_SUM = 4


def precision_of(dtype: str | None) -> Precision:
    name = dtype or ""
    family = "float8" if name.startswith(("float8", "float6_", "float4_")) else name
    return _PRECISIONS.get(_ALIASES.get(family, family), EXACT)


def precision_in_force(node: Node) -> Precision:
    """What a float32 op was allowed to compute in, if its recording noted that."""
    return precision_of(str(node.attrs.get("fp32_precision")))


def precisions(graph: Graph) -> dict[Value, Precision]:
    """For each value, the coarsest precision behind it: an upcast brings no digit back."""
    found: dict[Value, Precision] = {}
    for node in graph.nodes:
        operands = (*node.inputs, *returned_by_bodies(node))
        behind = max([precision_in_force(node), *(found.get(v, EXACT) for v in operands)])
        for value in node.outputs:
            own = precision_of(value.dtype)
            found[value] = own if own is EXACT else max(own, behind)
    return found


def working_precision(graph: Graph) -> Precision:
    """The coarsest that a graph stores or computes in, as against one that it only casts to."""
    nodes = (node for node in graph.nodes if not moves_elements(node))
    found = (max(precision_of(n.output.dtype), precision_in_force(n)) for n in nodes)
    return max(found, default=EXACT)


def rounds_operands(node: Node) -> bool:
    """Whether an op rounded its operands unseen before it computed, as under autocast or TF32."""
    own = max(precision_of(node.output.dtype), precision_in_force(node))
    return any(EXACT < precision_of(value.dtype) < own for value in node.inputs)


def may_be_tf32(value: Value, precision: Precision, error: float) -> bool:
    """For runs that do not note the precision in force, such as JAX's."""
    name = plain_name(value.producer)
    is_product = name in _PRODUCTS or name.startswith(("conv", "addmm", "gemm"))
    return is_product and precision is FLOAT32 and error <= _PRECISIONS["tf32"].added


def value_noise(value: Value, precision: Precision, *, of_operands: bool) -> float:
    """The absolute error of a sum whose terms cancel, with or without that of the terms."""
    node = value.producer
    name = plain_name(node)
    epsilon = _ROUNDINGS_IN_A_SUM * precision.epsilon
    if name in _SUMS or (of_operands and name in _DIFFERENCES):
        return epsilon * max((_typical(v, v.stats, per=value) for v in node.inputs), default=0.0)
    if name in _PRODUCTS and len(node.inputs) > 1:
        first, second = (v.stats for v in node.inputs[:2])
        terms = _typical(node.inputs[0], first, per=value) * ((second and second.norm) or 0.0)
        # Products are summed in float32 at least.
        return min(epsilon, _ROUNDINGS_IN_A_SUM * FLOAT32.epsilon) * terms
    return 0.0


def gradient_noise(value: Value, precision: Precision) -> float:
    """Likewise for a gradient, which is a sum over everything that read the value."""
    results = (result for reader in value.readers for result in reader.outputs)
    terms = max((_typical(v, v.grad_stats, per=value) for v in results), default=0.0)
    return _ROUNDINGS_IN_A_SUM * precision.epsilon * terms


def _typical(terms: Value, stats: Stats | None, per: Value) -> float:
    """The norm of the share of `terms` that goes into one element of `per`."""
    if stats is None or not stats.norm or stats.inf:
        return 0.0
    is_mean = plain_name(per.producer) == "mean" and terms in per.producer.inputs
    return stats.norm / math.sqrt(size_of(terms) if is_mean else max(size_of(per), 1))


def size_of(value: Value) -> int:
    return math.prod(size for size in value.shape or () if isinstance(size, int))
