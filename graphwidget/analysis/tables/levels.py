"""Which modules a table shows, in which order, and what stands for their result."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import TypeVar

from graphwidget.errors import InvalidValueError
from graphwidget.model import Cluster, Node, Value

T = TypeVar("T")

MOST_LINES = 60


def outline(
    roots: Sequence[T], children: Callable[[T], Sequence[T]], depth: object
) -> tuple[list[tuple[int, T]], bool]:
    """Each line with its level, and whether deeper ones were left out for want of room."""
    is_whole = isinstance(depth, numbers.Integral) and not isinstance(depth, bool)
    if depth is not None and not (is_whole and int(depth) >= 0):  # type: ignore[call-overload]
        raise InvalidValueError(f"depth must be a whole number of levels or None, got {depth!r}.")
    below: dict[int, Sequence[T]] = {}
    level, count, levels, is_cut = list(roots) if depth != 0 else [], len(roots), 1, False
    pending = [(0, root) for root in reversed(level)]
    while level and levels != depth:
        found = {id(item): children(item) for item in level}
        level = [child for item in level for child in found[id(item)]]
        count, levels = count + len(level), levels + 1
        if is_cut := depth is None and bool(level) and count > MOST_LINES:
            break
        below.update(found)
    lines = []
    while pending:
        indent, item = pending.pop()
        lines.append((indent, item))
        pending += [(indent + 1, child) for child in reversed(below.get(id(item), ()))]
    return lines, is_cut


def start_of(part: Cluster | Node) -> float:
    """When it ran, to sort modules and ops by. One without ops comes after what it hands on."""
    while isinstance(part, Cluster):
        op = next((node for node in part.members if node.kind == "op"), None)
        if op is None and not part.nested:
            return part.returned[0].producer.id + 0.5 if part.returned else math.inf
        part = op or part.nested[0]
    return part.id


def result_of(cluster: Cluster) -> Value | None:
    """A list of layers is never called, so its result is that of the last."""
    while not cluster.returned and cluster.nested and cluster.nested[-1].returned:
        if any(node.kind == "op" for node in cluster.members):
            break
        cluster = cluster.nested[-1]
    return next(iter(cluster.returned or cluster.outputs), None)
