"""One op's FLOPs, from shapes: two for each multiply-add of a product. Other ops count nothing."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from graphwidget.analysis import ops
from graphwidget.analysis.ops import Category
from graphwidget.model import Node, Value


class Kind(Enum):
    FREE = auto()
    COUNTED = auto()
    UNKNOWN = auto()


# Ops without products that no other analysis needs to know.
_ALSO_FREE = """
    edit externalwrite setdata requiresgrad nonzero argwhere histc histogram bincount unique
    uniqueconsecutive bucketize searchsorted isin asstrided unfold fold im2col col2im diagonal diag
    diagembed diff onehot meshgrid pixelshuffle pixelunshuffle channelshuffle depthtospace
    spacetodepth viewascomplex viewasreal bitcastconverttype gridsample append kthvalue mode
    quantile packpaddedsequence padpackedsequence padsequence resolveconj resolveneg new numel
    randomseed randomsplit randomwrap randomunwrap randomfoldin threefry2x32 threefrysplit
    shardingconstraint dynamicquantizelinear assertscalar asserttensormetadata assertasync
    nestedtensorfrommask topaddedtensor maketuple tuplegetitem depend load updatestate fetch
    cosinesimilarity trace nonmaxsuppression roialign rng exponential random
    fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn
"""
_HEAVY = (Category.PRODUCT, Category.CONVOLUTION, Category.ATTENTION, Category.RECURRENT)
_COUNTED = ops.spellings(*_HEAVY)
_FREE = ops.spellings(*(kind for kind in Category if kind not in _HEAVY)) | {*_ALSO_FREE.split()}
_FREE |= {"repeat"}
_MOST_FACTORS_SEARCHED = 5


@lru_cache(maxsize=4096)
def kind_of(op: str) -> Kind:
    name = ops.short_name(op)
    return Kind.COUNTED if name in _COUNTED else Kind.FREE if name in _FREE else Kind.UNKNOWN


def count_flops(node: Node) -> int | None:
    """For an op of the kind `COUNTED`. None if a size is unknown or an argument not understood."""
    try:
        return 2 * _RULES[ops.category(node)](node)
    except (*ops.MISMATCH, AttributeError):
        return None


def _total(sizes: Iterable[Any]) -> int:
    """Raises TypeError for a size that is only a symbol."""
    known = tuple(sizes)
    if not all(type(size) is int for size in known):
        raise TypeError("A size is unknown.")
    return int(math.prod(known))


def _shape(value: Value) -> Any:
    if value.shape is None:
        raise TypeError("The rank is unknown.")
    return value.shape


def _product(node: Node) -> int:
    name, found = ops.meaning(node).name, ops.product(node)
    if found is None:
        if name == "addbmm":
            return _total([*_shape(node.inputs[1]), _shape(node.output)[-1]])
        # TFLite flattens the operand to the weight's width.
        x = _shape(node.inputs[name == "fullyconnected"])
        if name == "groupedmm" and len(_shape(node.output)) > len(x):  # The groups split the sum.
            return _total([*_shape(node.output)[1:], x[-1]])
        if name in ("linear", "fullyconnected", "quantizedmatmul", "groupedmm"):
            return _total([*_shape(node.output), x[-1]])
        raise ValueError("The product is not understood.")
    sizes = found.sizes()
    if name not in ("einsum", "bilinear"):
        return _total(sizes.values()) if len(sizes) > len(found.result) else 0
    terms = [
        frozenset(s for s, size in zip(subscripts, _shape(factor), strict=True) if size != 1)
        for factor, subscripts in zip(found.factors, found.subscripts, strict=True)
    ]
    return _contracted(terms, frozenset(found.result), sizes)[1]


def _contracted(
    terms: Sequence[frozenset[int]], result: frozenset[int], sizes: dict[int, Any]
) -> tuple[int, int]:
    """Pair by pair in the cheapest order: all multiplications, and those that are summed."""
    if len(terms) < 2:
        return 0, 0
    pairs = list(itertools.combinations(range(len(terms)), 2))
    options = []
    for i, j in pairs if len(terms) <= _MOST_FACTORS_SEARCHED else pairs[:1]:
        rest = [term for k, term in enumerate(terms) if k not in (i, j)]
        kept = (terms[i] | terms[j]) & result.union(*rest)
        summed = (terms[i] & terms[j]) - kept
        work = _total(sizes[subscript] for subscript in kept | summed)
        later, later_summed = _contracted([kept, *rest], result, sizes)
        options.append((work * (1 + bool(summed)) + later, work * bool(summed) + later_summed))
    return min(options)


def _convolution(node: Node) -> int:
    found: Any = ops.convolution(node)
    # JAX writes a transposed convolution as one over an input with zeros between its elements.
    is_spread = found.is_transposed or max(ops.argument(node, "lhs_dilation", default=[1])) > 1
    image, layout = (
        (found.input, found.input_layout) if is_spread else (node.output, found.result_layout)
    )
    places = (size for axis, size in enumerate(_shape(image)) if axis != layout.channel)
    return _total([*places, *_shape(found.weight)])


def _attention(node: Node) -> int:
    """A causal mask saves nothing, as in PyTorch's count."""
    name = ops.meaning(node).name
    if name == "transformerencoderlayerfwd":
        x = _shape(node.inputs[0])
        weights = sum(_total(_shape(v)) for v in node.inputs[1:13] if len(_shape(v)) == 2)
        return _total(x[:-1]) * weights + 2 * _total([*x, x[-2]])
    query, key, value = map(_shape, node.inputs[:3])
    if name in ("multiheadattentionforward", "nativemultiheadattention"):
        keys = _total([key[0 if name == "multiheadattentionforward" else -2]])
        keys += bool(ops.argument(node, "add_zero_attn"))
        keys += any(v.shape == (1, 1, query[-1]) for v in node.inputs[3:])  # `bias_k`
        projections = sum(_total([*shape, query[-1]]) for shape in (query, key, value, query))
        return projections + 2 * _total(query) * keys
    found = ops.attention(node)
    if found is None and name != "flexattention":
        if name == "attention" and ops.argument(node, "domain"):
            raise ValueError("It projects its operands in a way of its own.")
        if not len(query) == len(key) == 3:
            raise ValueError("The operands are packed.")
    # With a cache among its operands, it returns the keys that it attended to.
    is_cached = node.op[0].isupper() and len(node.outputs) > 2
    keys = _shape(node.outputs[1])[-2] if is_cached else key[found.token_axis if found else -2]
    return _total([*query, keys]) + _total([*_shape(node.output), keys])


def _recurrence(node: Node) -> int:
    found: Any = ops.recurrence(node)
    *steps, width = _shape(found.input)
    if found.weights:
        return _total(steps) * sum(_total(_shape(weight)) for weight in found.weights)
    # MindSpore packs the weights and biases into one array. One layer's follow from its state.
    directions, _, hidden = _shape(node.inputs[1])
    if ops.meaning(node).name != "lstm" or directions * hidden != _shape(node.output)[-1]:
        raise ValueError("The weights are packed.")
    return _total([*steps, directions, 4, hidden, width + hidden])


_RULES: dict[Category, Callable[[Node], int]] = {
    Category.PRODUCT: _product,
    Category.CONVOLUTION: _convolution,
    Category.ATTENTION: _attention,
    Category.RECURRENT: _recurrence,
}
