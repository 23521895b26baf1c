"""Every kind of matrix product, in the one notation of `einsum`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphwidget.analysis.ops.arguments import argument, fits, from_front, or_none, rank
from graphwidget.analysis.ops.table import Category, meaning
from graphwidget.model import Node, Value

Subscripts = tuple[int, ...]
_Terms = tuple[Sequence[Sequence[int]], Sequence[int]]

_SUMMED, _ROW, _COLUMN = 100, 101, 102
_TRANSPOSED = (
    ("transA", "transpose_x", "transpose_a", "adj_x", "arg2"),
    ("transB", "transpose_y", "transpose_b", "adj_y", "arg3"),
)


class Product(NamedTuple):
    """Axes with the same subscript are one. Those that the result lacks are summed over."""

    factors: tuple[Value, ...]
    subscripts: tuple[Subscripts, ...]
    result: Subscripts
    bias: Value | None

    def sizes(self) -> dict[int, Any]:
        """The size of each subscript. A factor may have 1 instead, and broadcast."""
        sizes: dict[int, Any] = {}
        for factor, subscripts in zip(self.factors, self.subscripts, strict=True):
            for subscript, size in zip(subscripts, factor.shape or (), strict=True):
                known = sizes.get(subscript, 1)
                if known == 1 or (type(known) is not int and type(size) is int and size != 1):
                    sizes[subscript] = size
        return sizes


@or_none
def product(node: Node) -> Product | None:
    """None for other ops, and for a product whose arguments or shapes are not understood."""
    kind, name = meaning(node)
    if kind is not Category.PRODUCT or name in ("addbmm", "groupedmm", "quantizedmatmul"):
        return None
    inputs = node.inputs
    count = len(inputs) if name == "einsum" else 3 if name == "bilinear" else 2
    factors, rest = (
        (inputs[1:3], inputs[:1]) if name == "addmm" else (inputs[:count], inputs[count:])
    )
    has_bias = rest and name in ("addmm", "linear", "fullyconnected", "gemm", "bilinear")
    if len(factors) != count:
        return None
    subscripts, result = _terms(node, name, factors)
    found = Product(
        factors, tuple(map(tuple, subscripts)), tuple(result), rest[0] if has_bias else None
    )
    sizes = found.sizes()
    return found if fits([sizes[subscript] for subscript in result], node.output) else None


def _terms(node: Node, name: str, factors: Sequence[Value]) -> _Terms:
    ranks = [rank(factor) for factor in factors]
    if name == "einsum":
        return _einsum(argument(node, "equation", "subscripts", "arg0", "arg1"), ranks)
    if name == "bilinear":
        lead = range(ranks[0] - 1)
        terms = [(*lead, _SUMMED), (*lead, _ROW), (_COLUMN, _SUMMED, _ROW)]
        return terms, (*lead, _COLUMN)
    left, right = ranks
    if name == "dotgeneral":
        summed, shared = argument(node, "dimension_numbers")
        return _paired(left, right, summed, shared)
    if name == "tensordot":
        axes = argument(node, "dims", "axes", position=2, default=2)
        pairs = (list(range(left - axes, left)), list(range(axes))) if type(axes) is int else axes
        return _paired(left, right, pairs)
    if name == "outer":
        return _paired(left, right, ((), ()))
    if name == "dot":
        return _paired(left, right, (-1, -min(right, 2)))
    if name in ("linear", "fullyconnected", "inner"):
        return _paired(left, right, (-1, 0 if _has_weight_in_columns(node, factors) else -1))
    return _matmul(node, left, right)


def _has_weight_in_columns(node: Node, factors: Sequence[Value]) -> bool:
    """Paddle's `linear` takes (in, out) where the others take (out, in)."""
    x, weight = (factor.shape or () for factor in factors)
    return node.op == "linear" and x[-1] != weight[-1]


def _paired(left: int, right: int, summed: Any, shared: Any = ((), ())) -> _Terms:
    """The result has the shared axes, then the free ones of each factor."""
    first, second = list(range(left)), list(range(left, left + right))
    for ours, theirs in (summed, shared):
        for a, b in zip(from_front(ours, left), from_front(theirs, right), strict=True):
            second[b] = a
    free = [s for s in first if s not in second] + [s for s in second if s >= left]
    return (first, second), [*from_front(shared[0], left), *free]


def _matmul(node: Node, left: int, right: int) -> _Terms:
    lead = list(range(max(left, right, 2) - 2))
    terms = []
    for count, core, names in zip(
        (left, right), ((_ROW, _SUMMED), (_SUMMED, _COLUMN)), _TRANSPOSED, strict=True
    ):
        last = core[::-1] if argument(node, *names) in (True, 1) else core
        terms.append([_SUMMED] if count == 1 else [*lead[len(lead) - count + 2 :], *last])
    return terms, [*lead, *[_ROW] * (left > 1), *[_COLUMN] * (right > 1)]


def _einsum(equation: Any, ranks: list[int]) -> _Terms:
    """Letters become their code points, and the axes under `...` count down from -1."""
    if not isinstance(equation, str):
        raise TypeError("The subscripts are given as lists.")
    given, arrow, wanted = "".join(equation.split()).partition("->")

    def numbered(term: str, hidden: int) -> list[int]:
        before, dots, after = term.partition("...")
        return [*map(ord, before), *range(-hidden if dots else 0, 0), *map(ord, after)]

    terms = [
        numbered(term, count - len(term) + 3)
        for term, count in zip(given.split(","), ranks, strict=True)
    ]
    every = [subscript for term in terms for subscript in term]
    hidden = -min([0, *every])
    if arrow:
        return terms, numbered(wanted, hidden)
    return terms, [*range(-hidden, 0), *sorted(s for s in every if s > 0 and every.count(s) == 1)]
