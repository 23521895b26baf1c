"""The size of the gradient at each depth of a network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.values import size_of
from graphwidget.model import Node, Value

FEWEST_LAYERS = 4
_FEWEST_CHANGES = 3
_LEAST_STEP = 0.05
_MORE_IF_SPARSE = 2


class Level(NamedTuple):
    layer: Node
    """The first at this depth."""
    norm: float
    """Of the largest gradient that goes back from deeper layers to this depth."""


def levels(run: Run, *, unrolled: bool) -> list[Level]:
    """From the loss backwards. A skip connection counts at every depth that it passes.

    A layer that runs again, as a recurrent cell does, stays at its depth unless `unrolled`.
    """
    run.need_whole_backward()
    layers = set(run.layers)
    depths: dict[Node, int] = {}
    known: dict[Node, int] = {}
    firsts: dict[int, Node] = {}
    crossing: dict[int, list[Value]] = {}
    furthest: dict[Value, int] = {}
    for node in run.meanings:
        if node in run.from_weights or node not in run.before_loss:
            continue
        depth = max((depths.get(value.producer, 0) for value in node.inputs), default=0)
        if node in layers:
            own = depth + 1 if unrolled else known.setdefault(_weight_of(run, node), depth + 1)
            firsts.setdefault(own, node)
            if own > 1:
                crossing.setdefault(own - 1, []).extend(node.inputs)
            depth = max(depth, own)
        depths[node] = depth
        for value in node.inputs:
            start = furthest.get(value) or depths.get(value.producer) or depth
            for passed in range(start, depth):
                crossing.setdefault(passed, []).append(value)
            if value.producer in depths and start < depth:
                furthest[value] = depth
    if len(firsts) < FEWEST_LAYERS:
        return []
    crossing[max(firsts)] = list(firsts[max(firsts)].outputs)
    found = []
    for depth in sorted(firsts, reverse=True):
        values = (v for v in crossing.get(depth, ()) if v.producer in depths and size_of(v) != 1)
        stats = [value.grad_stats for value in values if value.grad_tensor is not None]
        if None in stats:
            raise NoEvidenceError("The sizes of some gradients were not kept.")
        if norm := max((s.norm or 0 for s in stats if s and not (s.nan or s.inf)), default=0):
            found.append(Level(firsts[depth], norm))
    return found


def trend(found: Sequence[Level], sign: int, orders: float) -> Sequence[Level]:
    """The stretch over which the gradient steadily grows (`sign` 1) or shrinks (-1) that much.

    One or two jumps are no trend: a norm after a small embedding makes one, as does a small head.
    """
    heights = [sign * math.log10(level.norm) for level in found]
    start = end = lowest = 0
    for i, height in enumerate(heights):
        if height < heights[lowest]:
            lowest = i
        if height - heights[lowest] > heights[end] - heights[start]:
            start, end = lowest, i
    while start < end and heights[start + 1] - heights[start] < _LEAST_STEP:
        start += 1
    steps = sorted(heights[i + 1] - heights[i] for i in range(start, end))
    is_steady = len(steps) >= _FEWEST_CHANGES and sum(steps[:-2]) >= min(orders, sum(steps)) / 3
    # Trained residual networks rise and fall by several orders, at a few of their layers.
    is_sparse = 2 * sum(step > _LEAST_STEP for step in steps) < len(steps)
    is_large = sum(steps) >= orders + _MORE_IF_SPARSE * is_sparse
    return found[start : end + 1] if is_steady and is_large else ()


def _weight_of(run: Run, layer: Node) -> Node:
    node = next(
        value.producer
        for value in layer.inputs
        if value.producer in run.from_weights or value.producer.kind == "constant"
    )
    while node.inputs and node.inputs[0].producer.id < node.id:
        node = node.inputs[0].producer
    return node
