"""What the readers of dumps have in common: steps in any order become a graph."""

import heapq
import re
from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphwidget.formats.dot.as_written import add_clusters
from graphwidget.formats.dot.document import Document, Edge
from graphwidget.model import Cluster, Kind, Node, Value, new_graph
from graphwidget.tensors import Description, Shape, Tensor

UNORDERED_NOTE = (
    "{} does not dump the order of an op's operands, nor an operand that is read twice: "
    "they are listed once each, {}."
)

_SIZE = re.compile(r"-?[0-9]{1,18}")


class Doubt(Exception):
    """Why a document that looks like a dump cannot be trusted to be one."""


class Result(NamedTuple):
    """`key` is what other steps call this value. Without a `name` it is named after its node."""

    key: Hashable
    name: str | None = None
    description: Description = Description()


@dataclass(eq=False)
class Step:
    """A future node. `dot_name` is the DOT node that decides its cluster."""

    dot_name: str
    kind: Kind
    op: str
    name: str | None = None
    inputs: list[Any] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)


class Flow:
    """A graph of the steps, each after its inputs and otherwise in the order given."""

    def __init__(self, document: Document, steps: Sequence[Step], outputs: Iterable[Any]) -> None:
        self.graph = new_graph(document.root.name or "graph")
        self.nodes: dict[Step, Node] = {}
        self.values: dict[Hashable, Value] = {}
        homes = add_clusters(self.graph, document, styled=False)
        for step in _sorted(steps):
            self._add(step, homes.get(step.dot_name))
        for key in outputs:
            self.graph.editor.add_output(self.values[key])

    def _add(self, step: Step, cluster: Cluster | None) -> None:
        node = self.nodes[step] = self.graph.editor.add_node(
            step.kind,
            step.op,
            [self.values[key] for key in step.inputs],
            [Tensor(result.description) for result in step.results],
            name=step.name,
            cluster=cluster,
            attrs=step.attrs,
        )
        for result, value in zip(step.results, node.outputs, strict=False):
            value.name = result.name or value.name
            self.values[result.key] = value


def leaf(dot_name: str, kind: Kind, result: Result) -> Step:
    return Step(dot_name, kind, kind, result.name, results=[result._replace(name=None)])


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Doubt(otherwise)


def require_plain(edge: Edge, allowed: Container[str] = ()) -> None:
    """An attribute that the program never writes may change what an edge means."""
    if any(key not in allowed for key in edge.attrs):
        raise Doubt(f"the edge from {edge.tail[:80]!r} has attributes of another kind")


def shape_of(sizes: str) -> Shape | None:
    """The shape in `3, 4`, where a negative size is unknown. None for anything else."""
    parts = [part for part in map(str.strip, sizes.split(",")) if part]
    if not all(map(_SIZE.fullmatch, parts)):
        return None
    return tuple(None if part[0] == "-" else int(part) for part in parts)


def _sorted(steps: Sequence[Step]) -> list[Step]:
    producers: dict[Hashable, int] = {}
    for index, step in enumerate(steps):
        for result in step.results:
            require(result.key not in producers, "a value has two producers")
            producers[result.key] = index
    waiting = [len(step.inputs) for step in steps]
    readers: list[list[int]] = [[] for _ in steps]
    for index, step in enumerate(steps):
        for key in step.inputs:
            require(key in producers, "an op reads a value that nothing produces")
            readers[producers[key]].append(index)
    ready = [index for index, count in enumerate(waiting) if not count]
    order = []
    while ready:
        index = heapq.heappop(ready)
        order.append(steps[index])
        for reader in readers[index]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    require(len(order) == len(steps), "it has a cycle")
    return order


def link_two_kinds(document: Document, ops: dict[str, Step], values: dict[str, Result]) -> set[str]:
    """Follow edges that alternate between ops and values. Returns the values that ops make."""
    made = set()
    for edge in document.edges:
        require_plain(edge)
        require((edge.tail in ops) != (edge.head in ops), "an edge joins two nodes of one kind")
        if edge.head in ops:
            ops[edge.head].inputs.append(edge.tail)
        else:
            ops[edge.tail].results.append(values[edge.head])
            made.add(edge.head)
    return made
