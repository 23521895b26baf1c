"""Finds attention that is written out: a product, a softmax of it, and a product with that."""

from collections.abc import Iterator

from graphwidget.analysis import ops
from graphwidget.analysis.axes.dims import Dim, How
from graphwidget.analysis.axes.flow import Flow
from graphwidget.analysis.ops import Category
from graphwidget.model import Value

_PASSING = frozenset(
    (
        *(Category.ELEMENTWISE, Category.ACTIVATION, Category.SOFTMAX, Category.DROPOUT),
        *(Category.RESHAPE, Category.TRANSPOSE, Category.BROADCAST, Category.COPY, Category.CAST),
    )
)


def attention_roles(flow: Flow) -> Iterator[tuple[Dim, str]]:
    scores: set[Value] = set()
    weights: set[Value] = set()
    for node in flow.order:
        if node.output not in flow.dependent:
            continue
        kind, name = ops.meaning(node)
        if kind is Category.PRODUCT:
            if sum(value in flow.dependent for value in node.inputs) < 2:
                continue
            found = ops.product(node)
            if found is None or len(found.factors) != 2 or not flow.dependent >= {*found.factors}:
                continue
            if weights.isdisjoint(found.factors):
                scores.add(node.output)
            else:
                yield from _roles(flow, found, int(found.factors[1] in weights))
        elif scores and kind in _PASSING:
            if not scores.isdisjoint(node.inputs):
                (weights if name in ("softmax", "exp") else scores).add(node.output)
            elif not weights.isdisjoint(node.inputs):
                weights.add(node.output)


def _roles(flow: Flow, found: ops.Product, side: int) -> Iterator[tuple[Dim, str]]:
    """`side` is the factor that holds the weights."""
    shared: list[Dim] = []
    own: list[Dim] = []
    for dim, subscript in zip(flow.of(found.factors[side]), found.subscripts[side], strict=True):
        if dim.how is not How.INSERTED:
            is_shared = subscript in found.result and subscript in found.subscripts[1 - side]
            (shared if is_shared else own).append(dim)
    if len(shared) == 1 and len(shared[0].parts) == 2:  # Batch and heads, merged for `bmm`.
        shared = list(shared[0].parts)
    # Attention over channels has neither queries nor keys that are the input's positions.
    if len(own) == 2 and any(dim.from_input for dim in own) and shared:
        yield from ((dim, "token") for dim in own if dim.from_input)
    if len(shared) == 2 and len(own) == 2:
        batch, head = sorted(shared, key=lambda dim: not dim.from_input)
        if batch.from_input:
            yield batch, "batch"
            yield head, "head"
