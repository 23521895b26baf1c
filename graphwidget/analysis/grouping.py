"""Merging adjacent vertices of one colour into groups, without ever making a cycle."""

from collections.abc import Hashable, Iterator

Edges = list[dict[int, None]]

# Searches for detours share these steps. Once they are spent, each gets a few of its own, and
# an undecided merge is not made: the groups stay acyclic, and the time linear.
SPARE_STEPS = 1_000_000
OWN_STEPS = 16


def acyclic_groups(operands: list[list[int]], colours: list[Hashable]) -> list[int]:
    """Each vertex's group, named by one of its members.

    Vertices are numbered in topological order, and those of colour None stay alone.
    """
    groups = _Groups(operands)
    alike = [
        (operand, vertex)
        for vertex, found in enumerate(operands)
        for operand in sorted(found, reverse=True)
        if colours[vertex] is not None and colours[operand] == colours[vertex]
    ]
    # A stage counts how often a path to a vertex has left a colour, at most. A detour ends in a
    # later stage than it began, so neighbours within one stage merge without a search.
    stages = groups.levels
    for vertex, found in enumerate(operands):
        changes = (stages[v] + (colours[v] not in (None, colours[vertex])) for v in found)
        stages[vertex] = max(changes, default=0)
    for operand, vertex in alike:
        if stages[operand] == stages[vertex]:
            groups.merge(operand, vertex)
    # One merge can remove the detour that stood in the way of another.
    while groups.spare_steps > 0:
        apart = [edge for edge in alike if not groups.merge_if_safe(*edge)]
        if len(apart) == len(alike):
            break
        alike = apart
    return [groups.find(vertex) for vertex in range(len(operands))]


class _Groups:
    """The graph between the groups. Levels never fall along an edge, which bounds searches."""

    def __init__(self, operands: list[list[int]]) -> None:
        self._leaders = list(range(len(operands)))
        self.spare_steps = SPARE_STEPS
        self.levels = [0] * len(operands)
        self._before: Edges = [dict.fromkeys(found) for found in operands]
        self._after: Edges = [{} for _ in operands]
        for vertex, found in enumerate(operands):
            for operand in found:
                self._after[operand][vertex] = None

    def find(self, vertex: int) -> int:
        leaders = self._leaders
        while leaders[vertex] != vertex:
            leaders[vertex] = leaders[leaders[vertex]]
            vertex = leaders[vertex]
        return vertex

    def merge(self, one: int, other: int) -> None:
        small, large = sorted((self.find(one), self.find(other)), key=self._degree)
        if small == large:
            return
        self._leaders[small] = large
        for edges, reverse in ((self._after, self._before), (self._before, self._after)):
            for neighbour in edges[small]:
                del reverse[neighbour][small]
                if neighbour != large:
                    edges[large][neighbour] = reverse[neighbour][large] = None
            edges[small] = {}

    def merge_if_safe(self, operand: int, reader: int) -> bool:
        """Merge the ends of an edge unless a second path joins them."""
        source, target = self.find(operand), self.find(reader)
        if source == target:
            return True
        # Searching from both ends in turn costs no more than twice the cheaper search.
        ahead, behind = [source], [target]
        searches = (
            (self._detours(ahead, target, self._after, self._before, 1), ahead, target),
            (self._detours(behind, source, self._before, self._after, -1), behind, source),
        )
        for _ in range(max(self.spare_steps, OWN_STEPS)):
            self.spare_steps -= 1
            for search, reached, goal in searches:
                found = next(search, None)
                if found:
                    return False
                if found is None:
                    for group in reached:
                        self.levels[group] = self.levels[goal]
                    self.merge(source, target)
                    return True
        return False

    def _detours(
        self, reached: list[int], goal: int, edges: Edges, reverse: Edges, direction: int
    ) -> Iterator[bool]:
        """For each edge out of `reached`, which grows, whether it opens a path to `goal`."""
        seen = {goal, *reached}
        for group in reached:
            for neighbour in edges[group]:
                between = (self.levels[goal] - self.levels[neighbour]) * direction >= 0
                if between and neighbour not in seen:
                    seen.add(neighbour)
                    reached.append(neighbour)
                yield neighbour in reverse[goal]

    def _degree(self, group: int) -> int:
        return len(self._before[group]) + len(self._after[group])
