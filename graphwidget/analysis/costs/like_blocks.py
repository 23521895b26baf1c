"""Which modules can share a line of the summary."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphwidget.analysis.costs.totals import GraphCosts
from graphwidget.analysis.tables.levels import MOST_LINES
from graphwidget.model import Cluster, Node

_NUMBER = re.compile(r"#\d+$|\d+")
_LONGEST_PATTERN = 8


class Group(NamedTuple):
    label: str
    parts: Any
    """A tuple of clusters, or of nodes."""


class LikeBlocks:
    """Modules are alike if their names differ only in a number, and all inside them agrees."""

    def __init__(self, costs: GraphCosts) -> None:
        self._kinds: dict[Cluster, int] = {}
        numbers: dict[Any, int] = {}
        for cluster, tally in reversed(costs.tallies.items()):
            if cluster is not None:
                returned = cluster.returned and cluster.returned[0].tensor.description.shape
                inner = [(child.label, self._kinds[child]) for child in cluster.nested]
                key = (cluster.class_name, returned, tally.flops, *tally.weights.values(), *inner)
                self._kinds[cluster] = numbers.setdefault(key, len(numbers))

    def groups(self, *lists: Sequence[Cluster]) -> list[Group]:
        """Of the children of like modules, one list for each."""
        return [
            Group(
                _label([lists[0][i].label for i in (*run[:2], run[-1])], run),
                tuple(siblings[i] for siblings in lists for i in run),
            )
            for run in self._runs(lists[0])
        ]

    def children(self, group: Group) -> list[Group]:
        first = group.parts[0]
        if isinstance(first, Node) or not first.nested:
            return []
        return self.groups(*(part.nested for part in group.parts))

    def _runs(self, siblings: Sequence[Cluster]) -> list[range]:
        """Neighbours. In a list that is still too long, those that take turns as well."""
        keys = [(self._kinds[cluster], _NUMBER.sub("", cluster.label)) for cluster in siblings]
        neighbours = [len([*run]) for _, run in itertools.groupby(keys)]
        longest = _LONGEST_PATTERN if len(neighbours) > MOST_LINES else 1
        runs, start = [], 0
        while start < len(keys):
            ends = {period: _end(keys, start, period) for period in range(1, longest + 1)}
            period = max(ends, key=lambda p: ends[p] if ends[p] > start + p or p == 1 else 0)
            runs += [range(start + i, ends[period], period) for i in range(period)]
            start = ends[period]
        return runs


def _end(keys: Sequence[object], start: int, period: int) -> int:
    """Of the whole repeats of the pattern that begins at `start`."""
    end = start + period
    while end < len(keys) and keys[end : end + period] == keys[start : start + period]:
        end += period
    return end


def _label(labels: list[str], run: range) -> str:
    """`h.0..11`, or `0,2..10` for every second."""
    first, second, last = labels[0], labels[1], labels[-1]
    if first == last or last.startswith(f"{first}#"):
        return first
    stem = first.rstrip("0123456789")
    second, last = (
        label.removeprefix(stem) if stem != first else label for label in (second, last)
    )
    if run.step == 1:
        return f"{first}..{last}"
    return f"{first},{second}" + f"..{last}" * (len(run) > 2)
