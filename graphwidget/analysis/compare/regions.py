"""The ops between a value and the nearest values that the other run has too."""

from collections.abc import Container, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

from graphwidget.analysis.compare.reference import evaluate, has_reference
from graphwidget.analysis.compare.tolerance import size_of
from graphwidget.analysis.rearranging import Array, moves_elements
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Node, Value

MOST_OPS_WALKED = 2_000
MOST_OPS_REPLAYED = 64
MOST_ELEMENTS_REPLAYED = 1 << 27


def is_float(value: Value) -> bool:
    return "float" in (value.dtype or "")


class Region:
    """For an op whose operands all have partners, that op alone."""

    def __init__(self, last: Node, paired: Container[Value]) -> None:
        def earlier(node: Node) -> list[Node]:
            return [value.producer for value in node.inputs if value not in paired]

        self.last = last
        nodes = sorted(islice(breadth_first([last], earlier), MOST_OPS_WALKED), key=lambda n: n.id)
        self.operands = list(dict.fromkeys(v for n in nodes for v in n.inputs if v in paired))
        reached = set(self.operands)
        # What does not depend on the operands, such as an added weight, is a constant here.
        self.nodes: list[Node] = []
        for node in nodes:
            if node is last or not reached.isdisjoint(node.inputs):
                self.nodes.append(node)
                reached.update(node.outputs)

    @cached_property
    def computing(self) -> list[Node]:
        """The ops that do more than move elements or make indices."""
        return [n for n in self.nodes if is_float(n.output) and not moves_elements(n)]

    def replay(self, dtype: Any, partners: Mapping[Value, Value] | None = None) -> list[Array]:
        """The last op's results from the operands, or from their partners. Empty if unknown."""
        steps = [node for node in self.nodes if is_float(node.output)]
        if self.last not in steps or len(steps) > MOST_OPS_REPLAYED:
            return []
        if not all(map(has_reference, steps)):
            return []
        arrays: dict[Value, Any] = {}
        for node in steps:
            for value in node.inputs:
                if value not in arrays:
                    source = partners.get(value, value) if partners else value
                    fits = size_of(source) <= MOST_ELEMENTS_REPLAYED
                    arrays[value] = source.data if fits else None
                    if arrays[value] is None or arrays[value].dtype.kind not in "biuf":
                        return []
            results = evaluate(node, [arrays[value] for value in node.inputs], dtype)
            if results is None or len(results) != len(node.outputs):
                return []
            arrays.update(zip(node.outputs, results, strict=True))
        return [arrays[value] for value in self.last.outputs]
