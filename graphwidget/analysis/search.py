"""Orders and searches over a graph. None recurses, and each takes linear time.

A root is a node, a value, or a graph or cluster, which stands for its outputs.
"""

import enum
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from graphwidget.analysis import walks
from graphwidget.analysis.structure import (
    Root,
    captured_by,
    enclosing_body,
    is_leaf,
    producers,
    returned_by_bodies,
    root_values,
)
from graphwidget.errors import InvalidTypeError
from graphwidget.model import Cluster, Graph, Node, graph_of

__all__ = [
    "EXCLUDE",
    "FOLLOW",
    "NOFOLLOW",
    "bodies_used",
    "breadth_first_ops",
    "deep_filtered",
    "deep_linked",
    "deep_scoped",
    "first_op",
    "incoming",
    "into_bodies",
    "into_bodies_except",
    "topological_sort",
    "with_free_variables",
    "within",
]


class Visit(enum.Enum):
    FOLLOW = "list the node, and go on to its successors"
    NOFOLLOW = "list the node, and stop there"
    EXCLUDE = "do neither"


FOLLOW, NOFOLLOW, EXCLUDE = Visit.FOLLOW, Visit.NOFOLLOW, Visit.EXCLUDE

Include = Callable[[Node], Visit]
Successors = Callable[[Node], Iterable[Node]]


def within(scope: Graph | Cluster) -> Include:
    """Follow the nodes of one graph or cluster, and exclude all others, nested bodies too."""
    body = enclosing_body(scope) if isinstance(scope, Cluster) else None
    members = {node for node in scope.nodes if enclosing_body(node.cluster) is body}
    return lambda node: FOLLOW if node in members else EXCLUDE


def incoming(node: Node) -> list[Node]:
    """The producers of a node's inputs, left to right unless its `right_first` attribute is set."""
    operands = producers(node.inputs)
    return operands[::-1] if node.attrs.get("right_first") else operands


def into_bodies(node: Node) -> list[Node]:
    """What the node's bodies return, then `incoming`."""
    return [*producers(returned_by_bodies(node)), *incoming(node)]


def into_bodies_except(skip: Callable[[Cluster], object]) -> Successors:
    """`into_bodies`, but not those for which `skip` is true."""
    return lambda node: [
        *producers(value for body in node.bodies if not skip(body) for value in body.returned),
        *incoming(node),
    ]


def with_free_variables(scope: Graph | Cluster) -> Successors:
    """`incoming`, then the nodes of `scope` that the node's bodies read."""
    belongs = within(scope)
    return lambda node: [
        *incoming(node),
        *(found for found in producers(captured_by(node)) if belongs(found) is FOLLOW),
    ]


def topological_sort(
    *roots: Root,
    successors: Successors = incoming,
    include: Include | None = None,
    skip_cycles: bool = False,
) -> list[Node]:
    """Each node after its successors. A cycle is an error that names it; recursion is not."""
    visits = _Visits(include)
    starts = list(visits.listed(_nodes(roots)))
    unfinished: Counter[Cluster | None] = Counter()

    def enter(node: Node) -> list[Node]:
        unfinished[enclosing_body(node.cluster)] += 1
        # A recursive call cannot come after its own body, whose results become later roots.
        again = producers(v for body in node.bodies if unfinished[body] for v in body.returned)
        later = set(again).difference(producers(node.inputs))
        found = list(visits.beyond(node, successors))
        starts.extend(successor for successor in found if successor in later)
        return [successor for successor in found if successor not in later]

    def refuse(cycle: list[Node]) -> None:
        raise walks.cycle_error([n.name for n in cycle], "Pass skip_cycles=True to sort it anyway.")

    order = []
    for node in walks.post_order(starts, enter, None if skip_cycles else refuse):
        unfinished[enclosing_body(node.cluster)] -= 1
        order.append(node)
    return order


def deep_linked(*roots: Root, include: Include | None = None) -> list[Node]:
    """Each node before its inputs, taken right to left. Bodies are not entered."""
    return _deep_search(roots, include, lambda node: producers(reversed(node.inputs)))


def deep_scoped(*roots: Root, include: Include | None = None) -> list[Node]:
    """As `deep_linked`, but a node first leads to its scope's outputs, and last to its bodies'."""
    # One iterator per scope, or every node would go through its scope's outputs anew.
    exits: dict[object, Iterator[Node]] = {}

    def outputs_of(scope: Cluster | Graph) -> Iterator[Node]:
        if scope not in exits:
            exits[scope] = reversed(_nodes([scope]))
        return exits[scope]

    def successors(node: Node) -> Iterator[Node]:
        if node.kind != "constant":
            yield from outputs_of(enclosing_body(node.cluster) or graph_of(node))
        yield from producers(reversed(node.inputs))
        for body in reversed(node.bodies):
            yield from outputs_of(body)

    return _deep_search(roots, include, successors)


def deep_filtered(
    *roots: Root, hide: Callable[[Node], object], include: Include | None = None
) -> list[Node]:
    """Each node before its bodies and inputs, left to right. Hidden nodes are passed through."""
    found = _deep_search(roots, include, lambda n: producers([*returned_by_bodies(n), *n.inputs]))
    return [node for node in found if not hide(node)]


def breadth_first_ops(*roots: Root) -> list[Node]:
    """The ops behind the roots, nearest first and left to right."""
    return list(_ops_by_distance(roots))


def first_op(*roots: Root, where: Callable[[Node], object]) -> Node | None:
    """The first of `breadth_first_ops` for which `where` is true."""
    return next(filter(where, _ops_by_distance(roots)), None)


def bodies_used(
    scope: Graph | Cluster, *, skip: Callable[[Cluster], object] | None = None
) -> list[Graph | Cluster]:
    """`scope`, then the bodies that it runs, directly or not, nearest first.

    A scope that runs itself is among those, and so is listed twice.
    """
    graph = graph_of(scope) if isinstance(scope, Cluster) else scope
    inside = set(scope.nodes)
    own_level = enclosing_body(scope) if isinstance(scope, Cluster) else None
    used: dict[object, list[Graph | Cluster]] = {}
    for node in graph.nodes:
        if node.bodies:
            level = enclosing_body(node.cluster)
            user = scope if level is own_level and node in inside else level
            used.setdefault(user, []).extend(b for b in node.bodies if not (skip and skip(b)))
    return [scope, *walks.breadth_first(used.get(scope, ()), lambda user: used.get(user, ()))]


class _Visits:
    """Asks `include` once per node."""

    def __init__(self, include: Include | None) -> None:
        self._include = include
        self._answers: dict[Node, Visit] = {}

    def of(self, node: Node) -> Visit:
        if self._include is None:
            return FOLLOW
        if node not in self._answers:
            answer = self._answers[node] = self._include(node)
            if not isinstance(answer, Visit):
                raise InvalidTypeError(
                    f"include must return FOLLOW, NOFOLLOW or EXCLUDE, "
                    f"but gave {answer!r} for {node.name!r}."
                )
        return self._answers[node]

    def listed(self, nodes: Iterable[Node]) -> Iterator[Node]:
        return (node for node in nodes if self.of(node) is not EXCLUDE)

    def beyond(self, node: Node, successors: Successors) -> Iterator[Node]:
        return self.listed(successors(node) if self.of(node) is FOLLOW else ())


def _nodes(roots: Iterable[Root]) -> list[Node]:
    return producers(root_values(roots))


def _deep_search(
    roots: Iterable[Root], include: Include | None, successors: Successors
) -> list[Node]:
    visits = _Visits(include)
    starts = visits.listed(_nodes(roots))
    return list(walks.pre_order(starts, lambda node: visits.beyond(node, successors)))


def _ops_by_distance(roots: Iterable[Root]) -> Iterator[Node]:
    found = walks.breadth_first(_nodes(roots), lambda node: producers(node.inputs))
    return (node for node in found if not is_leaf(node))
