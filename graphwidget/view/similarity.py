"""How much of the user's place in one graph means something in the next."""

from collections.abc import Iterable
from typing import NamedTuple

from graphwidget.model import Graph


class Similarity(NamedTuple):
    related: bool
    """Most of the smaller graph is in the other, so a name stands for the same thing."""
    same_modules: bool
    """Most clusters are common to both, so what is open should stay as it is."""


def similarity(old: Graph, new: Graph) -> Similarity:
    """Names alone would tie any two models together: most have an `add` or a layer `0`."""
    if old is new:
        return Similarity(True, True)
    a, b = ({(c.path, c.class_name) for c in g.clusters.values()} for g in (old, new))
    same_modules = 2 * len(a & b) > len(a | b)
    # Fusing and partitioning give the same nodes other clusters.
    x, y = ({(node.name, node.op) for node in g.nodes} for g in (old, new))
    related = same_modules or 2 * len(x & y) > min(len(x), len(y))
    return Similarity(related, same_modules or (related and not a and not b))


def same_nodes(ids: Iterable[int | None], old: Graph, new: Graph) -> list[int]:
    """The ids in `new` of the nodes with the same names."""
    names = [old[i].name for i in ids if i is not None and i in old]
    return [new[name].id for name in names if name in new]
