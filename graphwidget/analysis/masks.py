"""Which values hold a mask's fill, told by how they were made and by what reads them.

A fill is a number that the program wrote, such as the -inf of `masked_fill`. It is a mask's if it
gets to an op that ignores it, such as `softmax`, through ops that only move, shift or scale it.
A computed number is never a fill, however large, and a gradient is never a mask.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.fills import Fill, carries_fills, fill_of, mixes_elements
from graphwidget.analysis.ops import short_name
from graphwidget.analysis.structure import enclosing_body, is_leaf, results_of, returned_by_bodies
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Graph, Node, Value

_IGNORE_LOW = frozenset(
    "exp exp2 sigmoid logistic logsumexp reducelogsumexp logcumsumexp logaddexp crossentropy "  # noqa: SIM905
    "crossentropyloss max amax argmax reducemax cummax maximum reducewindowmax".split()
)
_IGNORE_HIGH = frozenset("min amin argmin reducemin cummin minimum softmin".split())  # noqa: SIM905
_IGNORE_EITHER = frozenset("topk topkv2 sort argsort kthvalue".split())  # noqa: SIM905


@dataclass(frozen=True)
class Mask:
    """The elements of one value that are a fill, or a fill plus a score."""

    origin: Node
    """Where the fill was written or brought in."""
    bound: float
    """They are those at or below this or, if it is positive, at or above it. It may be infinite."""

    def covers(self, array: NDArray[Any]) -> NDArray[np.bool_]:
        """For the value's elements or any part of them. Never for its gradient."""
        with np.errstate(all="ignore"):
            bound = np.asarray(self.bound).astype(array.dtype)
        covered: NDArray[np.bool_] = array <= bound if self.bound < 0 else array >= bound
        return covered


def find_masks(graph: Graph) -> dict[Value, Mask]:
    """Every value with masked elements. Statistics suffice, and no weight is read."""
    fills: dict[Value, Fill] = {}
    before_readers = cache(lambda: _before_readers(graph))
    for node in graph.nodes:
        is_given = not node.inputs
        for value in node.outputs:
            unread = is_given and value.tensor.deferred
            if unread and not (value in before_readers() and _is_worth_reading(value)):
                continue
            if (fill := fill_of(value, fills)) is not None:
                fills[value] = fill
    used = _used_origins(graph, fills) if fills else set()
    return {
        value: Mask(min(origins, key=lambda node: node.id), fill.bound)
        for value, fill in fills.items()
        if (origins := fill.origins & used)
    }


def ignores(reader: Node, value: Value, sign: float) -> bool:
    """Whether elements of `value` that lie far out on this side drop out of `reader`'s result."""
    name = short_name(reader.op)
    if "attention" in name or "transformer" in name:
        # The query, key and value come first.
        return sign < 0 and value not in reader.inputs[: 3 if "attention" in name else 1]
    if name in _IGNORE_EITHER:
        return True
    if sign > 0:
        return name in _IGNORE_HIGH
    return name in _IGNORE_LOW or "softmax" in name or "maxpool" in name


def _used_origins(graph: Graph, fills: dict[Value, Fill]) -> set[Node]:
    ignored: set[Node] = set()
    returned: set[Node] = set()
    misread: set[Node] = set()
    data: set[Node] = set()
    results = set(results_of(graph))
    for value, fill in fills.items():
        readers = value.readers
        if value in results or all(reader.output.dtype == "bool" for reader in readers):
            returned |= fill.plain
        for reader in readers:
            if ignores(reader, value, fill.nearest):
                ignored |= fill.origins
                continue
            spoiled = [v.stats for v in reader.outputs if v not in fills and v.stats is not None]
            if any(stats.inf for stats in spoiled):
                misread |= fill.origins
            if any(stats.nan or stats.inf for stats in spoiled) and _is_data(value, fill, reader):
                data |= fill.origins
    bodies = {enclosing_body(node.cluster) for node in ignored if node.kind == "input"} - {None}
    for value, fill in fills.items() if bodies else ():
        if any(body in bodies for reader in value.readers for body in reader.bodies):
            ignored |= fill.origins
    # A plain mask that is returned, unread or only tested counts unless the graph misreads it.
    return (ignored - data) | (returned - misread)


def _is_data(value: Value, fill: Fill, reader: Node) -> bool:
    """Asked where `reader` spread the fill. If it is data, no other reader makes it a mask."""
    if is_leaf(value.producer) and not fill.plain:
        return True
    return mixes_elements(reader) and "softmax" not in short_name(value.producer.op)


def _before_readers(graph: Graph) -> set[Value]:
    """The values from which a fill could get to an op that ignores it."""

    def sources(value: Value) -> list[Value]:
        node = value.producer
        return [*node.inputs, *returned_by_bodies(node)] if carries_fills(node) else []

    read = (v for node in graph.nodes for v in node.inputs if ignores(node, v, -math.inf))
    return set(breadth_first(read, sources))


def _is_worth_reading(leaf: Value) -> bool:
    """A parameter is a mask so rarely that it is read only if an infinity came of it."""
    return leaf.producer.kind != "parameter" or any(
        result.stats is not None and result.stats.inf
        for reader in leaf.readers
        for result in reader.outputs
    )
