"""Spreads names from axis to axis: on to those that come of them, and back to their sources."""

import heapq
from collections.abc import Iterable

from graphwidget.analysis.axes.dims import Dim, Dims, How

_AT_ODDS = ""
"""In place of a name, where axes of different names met. It spreads on, but not back."""


class Names:
    def __init__(self, dims: Dims) -> None:
        self._dims = dims
        self._names: dict[Dim, str] = {}
        self.reserved: set[Dim] = set()
        """Axes that wait for a name of their own, and take none from others."""

    def of(self, dim: Dim) -> str | None:
        """Its own name, or those of its parts. With one part's unknown, the whole is unknown."""
        if dim in self._names:
            return self._names[dim] or None
        splits = self._dims.splits.get(dim, {})
        for parts in (dim.parts, *splits.values()):
            names = [self._names.get(p) for p in parts if p.size != 1 or self._names.get(p)]
            if names and all(names):
                return "*".join(map(str, names))
        return None

    def give(self, seeds: Iterable[tuple[Dim, str]]) -> None:
        """Name those of these axes that have no name yet, and all that follow from them."""
        fresh = []
        for dim, name in seeds:
            if dim not in self._names:
                self._names[dim] = name
                fresh.append(dim)
        while fresh:
            fresh = self._backward(self._forward(fresh))

    def suggest(self, dim: Dim, role: str) -> None:
        """Name an axis as a layer takes it, unless it is known to be something else.

        A convolution's batch may be frames or windows, and attention's heads may be blocks.
        """
        if dim in self._names or dim in self.reserved or not self._admits(dim, role):
            return
        whole = dim.part_of[0] if dim.part_of else None
        if role == "batch" and (dim.is_mixed or (whole is not None and self.of(whole))):
            return
        is_block = whole and (whole.is_mixed or self.of(whole) not in (None, "channel"))
        if role == "head" and is_block and dim.from_input:
            return
        if dim.how is not How.CUT:
            self.give([(dim, role)])

    def _admits(self, dim: Dim, name: str) -> bool:
        return all(self._names.get(part, name) == name for part in dim.parts)

    def _forward(self, fresh: list[Dim]) -> list[Dim]:
        """In the order of their making, so that an axis hears all of its sources first."""
        named = list(fresh)
        waiting = [child.number for dim in fresh for child in dim.children]
        heapq.heapify(waiting)
        while waiting:
            dim = self._dims.all[heapq.heappop(waiting)]
            if dim in self._names or dim in self.reserved:
                continue
            if (name := self._inherited(dim)) is not None:
                self._names[dim] = name
                named.append(dim)
                for child in dim.children:
                    heapq.heappush(waiting, child.number)
        return named

    def _inherited(self, dim: Dim) -> str | None:
        if dim.how in (How.MERGED, How.PART):
            return None
        names = [self._names.get(source) for source in dim.sources]
        known = {name for name in names if name is not None}
        if dim.how is How.PICKED:
            return names[0] or names[1]
        if len(known) != 1:
            return _AT_ODDS if known else None
        [name] = known
        if dim.how is How.JOINED:
            # Scores that are joined to other features are no longer an axis of classes.
            pieces = zip(names, dim.sources, dim.positions, strict=True)
            unknown = [piece for known, piece, is_data in pieces if known is None and is_data]
            if any(piece.is_mixed for piece in unknown) or (unknown and name in ("vocab", "class")):
                return None
        return name if self._admits(dim, name) else None

    def _backward(self, fresh: list[Dim]) -> list[Dim]:
        named = []
        waiting = [-source.number for dim in fresh for source in self._sources_named_by(dim)]
        heapq.heapify(waiting)
        while waiting:
            dim = self._dims.all[-heapq.heappop(waiting)]
            if dim in self._names or dim in self.reserved:
                continue
            heirs = (
                c for c in dim.children if c in self._names and dim in self._sources_named_by(c)
            )
            names = {self._names[child] for child in heirs}
            if len(names) != 1 or not self._admits(dim, name := names.pop()):
                continue
            if name != "batch" or not dim.is_mixed:
                self._names[dim] = name
                named.append(dim)
                for source in self._sources_named_by(dim):
                    heapq.heappush(waiting, -source.number)
        return named

    def _sources_named_by(self, dim: Dim) -> tuple[Dim, ...]:
        if not self._names[dim]:
            return ()
        if dim.how is How.NAMED or (dim.how is How.MET and dim.size != 1):
            return dim.sources
        if dim.how is How.PICKED:
            return dim.sources[:1]
        if dim.how is How.MERGED:  # Keys and values that several heads share.
            is_repeated = dim.sources[-1].how is How.BROADCAST and self._names[dim] == "head"
            return dim.sources[:1] if is_repeated and len(dim.sources) == 2 else ()
        # A table of positions is not made of tokens because a slice of it lines up with them.
        # Likewise, an axis of size 1 may have been broadcast.
        sources = tuple(source for source in dim.sources if source.from_input)
        if dim.how is How.PART or (dim.how is How.MET and len(sources) > 1):
            return ()
        return sources
