"""Where the change between two runs went, and the op at which it left its own positions."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.diagnoses.values import is_float, known_shape, read_operands
from graphwidget.analysis.ops import Category, category
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Graph, Node, Value

Mask = NDArray[np.bool_]

# The relative change that rounding explains, as when a kernel sums in another order.
_ROUNDING = {"float64": 1e-9, "float32": 3e-5, "float16": 8e-3, "bfloat16": 4e-2}
_LARGEST_RESULT = 1e4


def twins(graph: Graph, other: Graph) -> dict[Node, Node]:
    """By an op's place within its module's call, which outlasts a change of path elsewhere."""

    def keyed(some: Graph) -> Iterator[tuple[object, Node]]:
        counts: Counter[object] = Counter()
        for node in some.nodes:
            key = (node.cluster and node.cluster.path, node.op) if node.inputs else node.name
            counts[key] += 1
            yield (key, counts[key]), node

    theirs = dict(keyed(other))
    return {node: theirs[key] for key, node in keyed(graph) if key in theirs}


class Spread:
    """It is asked about the values of `graph`, of which `before` and `after` are reruns."""

    def __init__(self, graph: Graph, before: Graph, after: Graph, own: Mask) -> None:
        """`own` is true at the positions of the probed axis that may change."""
        self._own = own
        self._before, self._after = twins(graph, before), twins(graph, after)
        self._has_left: dict[Value, bool | None] = {}

    def difference(self, value: Value, care: float = 1) -> tuple[Mask, NDArray[np.float32]] | None:
        """Which elements changed, and by how much. None if that is unknown."""
        nodes = [run.get(value.producer) for run in (self._before, self._after)]
        a, b = (
            n.outputs[value.index].data if n and value.index < len(n.outputs) else None
            for n in nodes
        )
        if a is None or b is None or a.shape != b.shape or a.shape != value.shape:
            return None
        if not is_float(value):
            return a != b, (a != b).astype(np.float32)
        sizes, distance = np.abs(a), np.abs(a - b)
        some = sizes.ravel()[:: sizes.size // 4096 | 1]
        some = some[some < _LARGEST_RESULT]  # A mask's constants say nothing of the scale.
        typical = some.mean() if some.size else 0
        bound = _ROUNDING.get(value.dtype or "", _ROUNDING["float32"]) / care
        is_other = (distance > bound * (sizes + typical)) | (np.isfinite(a) != np.isfinite(b))
        return is_other, distance

    def strays(self, moved: Mask, axes: Collection[int]) -> Mask:
        """The changed elements that are at none of the own positions of these axes."""
        for axis in axes:
            size = moved.shape[axis]
            hit = moved.any(tuple(i for i in range(moved.ndim) if i != axis))
            own = min(self._layouts(size), key=lambda own: int((hit & ~own).sum()), default=None)
            if own is not None:
                moved = moved & ~own.reshape([-1 if i == axis else 1 for i in range(moved.ndim)])
        return moved

    def first_leak(self, result: Value, stops: Collection[Value]) -> list[Node]:
        """The ops through which a stray change came to `result`, from the first on."""

        def sources(value: Value) -> list[Value]:
            operands = [v for v in read_operands(value.producer) if v not in stops]
            return [v for v in operands if v.producer.inputs and self._left(v) is not False]

        chain = [v for v in breadth_first([result], sources) if v is result or self._left(v)]
        nodes = sorted({value.producer for value in chain}, key=lambda node: node.id)
        scrambler = self._scrambler(nodes[0])
        return nodes if scrambler is None else [scrambler, *nodes]

    def _layouts(self, size: int) -> list[Mask]:
        """The own positions on an axis, for each way that it may hold the probed one."""
        count = len(self._own)
        if size % count == 0:
            inners = (inner for inner in range(1, size // count + 1) if size // count % inner == 0)
            layouts = [self._own[np.arange(size) // inner % count] for inner in inners]
        else:
            layouts = []
        # A sequence may be padded, or lose its last token.
        if size != count and size >= count - 1 and self._own[-1] and not self._own[0]:
            layouts.append(np.arange(size) >= self._own.argmax())
        return layouts

    def _left(self, value: Value) -> bool | None:
        """Whether a change lies outside the own positions of every axis, and of every pair."""
        if value not in self._has_left:
            found = self.difference(value, care=4)
            self._has_left[value] = None if found is None else self._is_stray(found[0])
        return self._has_left[value]

    def _is_stray(self, moved: Mask) -> bool:
        if not moved.any():
            return False
        alike = [axis for axis, size in enumerate(moved.shape) if size == len(self._own)]
        # Attention's scores have the axis twice, and a mask is yet to hide one half.
        choices = [[axis] for axis in range(moved.ndim)]
        if moved.ndim > 1 and moved.shape[-1] == moved.shape[-2]:
            choices.append([moved.ndim - 2, moved.ndim - 1])
        elif len(alike) > 1:
            choices.append(alike[-2:])
        return all(self.strays(moved, axes).any() for axes in choices)

    def _scrambler(self, node: Node) -> Node | None:
        """A reshape in the place of a transposition mixes nothing yet, but is the place to fix."""
        found = None
        while operands := [v for v in read_operands(node) if self._has_moved(v)]:
            value = operands[0]
            alike = [i for i, size in enumerate(known_shape(value) or ()) if size == len(self._own)]
            moved = (self.difference(value) or (np.zeros((), bool),))[0]
            if value.producer.id >= node.id or any(
                not self.strays(moved, [i]).any() for i in alike
            ):
                break
            node = value.producer
            if alike and category(node) is Category.RESHAPE:
                found = node
        return found

    def _has_moved(self, value: Value) -> bool:
        found = self.difference(value) if value.producer.inputs else None
        return found is not None and bool(found[0].any())
