"""Pairing the nodes of two runs of one framework, from the surest evidence to the weakest."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from functools import cache, cached_property

from graphwidget.analysis.compare.alignment import align
from graphwidget.analysis.compare.arguments import INCIDENTAL
from graphwidget.analysis.compare.renumbering import Renumbering
from graphwidget.analysis.structure import is_leaf
from graphwidget.model import Graph, Node

Key = Callable[[Node], Hashable]

# A counter in a name shifts when a node is added before it.
_COUNTED = re.compile(r"(?:[_\-:%#]|op)\d+$")


def match_nodes(a: Graph, b: Graph) -> dict[Node, Node]:
    """Each node of `b` that has a partner in `a`, with that partner."""
    if a is b:
        return {node: node for node in b.nodes}
    matcher = _Matcher(a, b)
    matcher.pair_by(matcher.chosen_name)
    matcher.pair_by(lambda node: node.kind == "input" and (matcher.path(node),))
    for place in (matcher.path, _anywhere):
        matcher.pair_by_operands(place)
        matcher.pair_by_weights(place)
        matcher.pair_by_operands(place)
        matcher.pair_in_order(place, matcher.signature_in_context)
        matcher.pair_in_order(place, matcher.signature)
        if place is not _anywhere:
            matcher.pair_in_order(place, lambda node: node.op)
    matcher.pair_leaves_by_readers()
    return {node: matcher.twins[node] for node in b.nodes if node in matcher.twins}


def pair_inputs(a: Graph, b: Graph) -> dict[Node, Node]:
    """The inputs of `b` with those of `a`, by name and then by position."""
    matcher = _Matcher(a, b)
    inputs = {value.producer for value in (*a.inputs, *b.inputs)}
    matcher.pair_by(lambda node: node in inputs and (node.name,))
    matcher.pair_by(lambda node: node in inputs and (node.output.shape,))
    return {node: matcher.twins[node] for node in b.nodes if node in matcher.twins}


class _Matcher:
    def __init__(self, a: Graph, b: Graph) -> None:
        self._a, self._b = a, b
        # Both ways, so that one lookup serves a node of either graph.
        self.twins: dict[Node, Node] = {}
        self._signatures: dict[Node, Hashable] = {}

    def pair_by(self, key: Key) -> None:
        """Pair unpaired nodes that have the same key, in order. A false key pairs nothing."""
        waiting: dict[Hashable, deque[Node]] = defaultdict(deque)
        for node in self._unpaired(self._a):
            if found := key(node):
                waiting[found].append(node)
        for node in self._unpaired(self._b):
            if candidates := waiting.get(key(node)):
                self._pair(candidates.popleft(), node)

    def pair_by_operands(self, place: Key) -> None:
        """The same op on partners is the same node, in whatever order the two runs went."""

        def key(node: Node) -> Hashable:
            if is_leaf(node):
                return None
            operands = tuple((self._identity(v.producer), v.index) for v in node.inputs)
            anchored = any(isinstance(identity, Node) for identity, _ in operands)
            return anchored and (place(node), self.signature(node), operands)

        self.pair_by(key)

    def pair_by_weights(self, place: Key) -> None:
        """The same op on the same weights, where each run has just as many of them."""

        def key(node: Node) -> Hashable:
            producers = (value.producer for value in node.inputs)
            weights = tuple(self._identity(p) for p in producers if is_leaf(p) and p in self.twins)
            return weights and (place(node), node.op, weights)

        surplus: dict[Hashable, int] = defaultdict(int)
        for graph, step in ((self._a, 1), (self._b, -1)):
            for node in self._unpaired(graph):
                surplus[key(node)] += step
        self.pair_by(lambda node: surplus[key(node)] == 0 and key(node))

    def pair_in_order(self, place: Key, key: Key) -> None:
        """Line up the ops of each place, with the pairs found so far as fixed points."""
        places: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for side, graph in enumerate((self._a, self._b)):
            for node in graph.nodes:
                if not is_leaf(node):
                    places[place(node)][side].append(node)
        for in_a, in_b in places.values():
            keys_a, keys_b = (
                [self._identity(node) if node in self.twins else key(node) for node in nodes]
                for nodes in (in_a, in_b)
            )
            for i, j in align(keys_a, keys_b):
                self._pair(in_a[i], in_b[j])

    def pair_leaves_by_readers(self) -> None:
        """A constant without a name, or a renamed weight, is known by where it is read."""
        for node in self._b.nodes:
            twin = self.twins.get(node)
            for theirs, ours in zip(twin.inputs if twin else (), node.inputs, strict=False):
                leaf_a, leaf_b = theirs.producer, ours.producer
                free = leaf_a not in self.twins and leaf_b not in self.twins
                if free and is_leaf(leaf_a) and is_leaf(leaf_b) and leaf_a.kind == leaf_b.kind:
                    self._pair(leaf_a, leaf_b)

    def path(self, node: Node) -> Hashable:
        return self._as_in_a(node.cluster.path, node) if node.cluster else ""

    def chosen_name(self, node: Node) -> Hashable:
        """A name that someone chose, as against one that a counter made."""
        name = self._as_in_a(node.name, node)
        if node.kind == "parameter":
            return node.kind, name
        if node.kind == "input":
            return node.kind, node.name, self.path(node)
        counted = _COUNTED.search(name) or f"{node.name}_1" in node.graph.editor.by_name
        return not counted and name != node.op and (node.op, name, self.path(node))

    def signature(self, node: Node) -> Hashable:
        if node not in self._signatures:
            attrs = [item for item in node.attrs.items() if item[0] not in INCIDENTAL]
            shapes = tuple(value.shape for value in node.outputs)
            self._signatures[node] = (node.op, len(node.inputs), repr(attrs), shapes)
        return self._signatures[node]

    def signature_in_context(self, node: Node) -> Hashable:
        return self.signature(node), tuple(value.producer.op for value in node.inputs)

    @cached_property
    def _translate(self) -> Callable[[str], str]:
        return cache(Renumbering(self._a, self._b).translate)

    def _as_in_a(self, path: str, node: Node) -> str:
        return path if node.graph is self._a else self._translate(path)

    def _identity(self, node: Node) -> Hashable:
        """What stands for a node in both graphs: its version in `a`, or a loose leaf's shape."""
        if node not in self.twins:
            return (node.kind, node.output.shape) if is_leaf(node) else node
        return node if node.graph is self._a else self.twins[node]

    def _unpaired(self, graph: Graph) -> Iterable[Node]:
        return (node for node in graph.nodes if node not in self.twins)

    def _pair(self, in_a: Node, in_b: Node) -> None:
        self.twins[in_a], self.twins[in_b] = in_b, in_a


def _anywhere(node: Node) -> Hashable:
    return ""
