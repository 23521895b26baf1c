"""An axis as a thing of its own, which values share, and how one comes of others."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import count
from typing import Any

# A size that is only a symbol stands as a prime above this, so that reshapes can factor it.
SYMBOLIC = 1 << 40


class How(Enum):
    NEW = auto()
    INSERTED = auto()
    """Of size 1, and there only to line up the others."""
    BROADCAST = auto()
    CUT = auto()
    """Made by cutting across other axes, so that its positions mean nothing."""
    MET = auto()
    """Its sources were lined up, position by position."""
    NAMED = auto()
    """Its source, where the user gave it a name."""
    MERGED = auto()
    PART = auto()
    """One of the axes that its source was split into."""
    TAKEN = auto()
    """Its source at `positions`. Those are None if they are unknown, as after a convolution."""
    PICKED = auto()
    """The axis of an array of indices, then the axis that it indexes, as taken."""
    JOINED = auto()


class Dim:
    __slots__ = (
        *("children", "from_input", "how", "is_mixed", "number", "part_of"),
        *("parts", "positions", "size", "sources"),
    )

    def __init__(self, number: int, size: int, how: How, sources: tuple["Dim", ...]) -> None:
        self.number, self.size, self.how, self.sources = number, size, how, sources
        self.children: list[Dim] = []
        self.from_input: bool = any(source.from_input for source in sources)
        self.is_mixed: bool = how in (How.CUT, How.MERGED) or any(s.is_mixed for s in sources)
        # The axes that were merged into this one, outermost first. They have no parts.
        self.parts: tuple[Dim, ...] = ()
        # The axis that was split, the sizes that it was split into, and this one's place in them.
        self.part_of: tuple[Dim, tuple[int, ...], int] | None = None
        self.positions: Any = None
        for source in sources:
            source.children.append(self)

    def __repr__(self) -> str:
        return f"<Dim {self.number}: {self.how.name.lower()}, {self.size}>"


Axes = tuple[Dim, ...]


class Dims:
    """Makes the axes of one graph. The same operation on the same axes gives the same one."""

    def __init__(self) -> None:
        self.all: list[Dim] = []
        """Each comes after its sources."""
        self.splits: dict[Dim, dict[tuple[int, ...], Axes]] = {}
        self._made: dict[Any, Dim] = {}
        self._symbols: dict[str, int] = {}
        self._primes = (n for n in count(SYMBOLIC + 1, 2) if pow(2, n - 1, n) == 1)

    def size(self, size: int | str | None) -> int:
        if isinstance(size, int):
            return size
        if size is None:
            return next(self._primes)
        factors = [factor.strip() for factor in size.split("*")]
        if len(factors) > 1 and all(f.isidentifier() or f.isdecimal() for f in factors):
            return math.prod(int(f) if f.isdecimal() else self.size(f) for f in factors)
        if size not in self._symbols:
            self._symbols[size] = next(self._primes)
        return self._symbols[size]

    def new(self, size: int | str | None, how: How = How.NEW, sources: Axes = ()) -> Dim:
        self.all.append(Dim(len(self.all), self.size(size), how, sources))
        return self.all[-1]

    def inserted(self) -> Dim:
        return self.new(1, How.INSERTED)

    def named(self, source: Dim) -> Dim:
        dim = self.new(source.size, How.NAMED, (source,))
        dim.parts, dim.part_of = source.parts, source.part_of
        return dim

    def taken(self, source: Dim, size: int | str | None, positions: Any = None) -> Dim:
        """`positions` is a range, a list or a value. In a list, -1 marks an added element."""
        if type(positions) is not range:
            dim = self.new(size, How.TAKEN, (source,))
        elif positions == range(source.size):
            return source
        else:
            dim = self._once((source, positions), len(positions), How.TAKEN, (source,))
        dim.positions = positions
        return dim

    def resized(self, source: Dim, size: int | str | None) -> Dim:
        """An axis that a window slid along. If the size stays, so do the positions."""
        return source if self.size(size) == source.size else self.taken(source, size)

    def met(self, dims: Iterable[Dim]) -> Dim:
        """The axis of an op's result that all these line up with. Those of size 1 broadcast."""
        result, *others = dims
        for other in others:
            if other is result or other.how is How.INSERTED or other.size == 1 != result.size:
                continue
            if result.how is How.INSERTED or result.size == 1 != other.size:
                result = other
            else:
                result = self._met(result, other)
        return result

    def merged(self, dims: Sequence[Dim]) -> Dim:
        real = [dim for dim in dims if dim.how is not How.INSERTED]
        if len(real) < 2:
            return real[0] if real else self.inserted()
        parts = _rejoined([part for dim in real for part in dim.parts or (dim,)])
        if len(parts) == 1:
            return parts[0]
        dim = self._once(parts, math.prod(part.size for part in parts), How.MERGED, parts)
        dim.parts = parts
        return dim

    def split(self, whole: Dim, sizes: tuple[int, ...]) -> Axes:
        known = self.splits.setdefault(whole, {})
        if sizes not in known:
            known[sizes] = tuple(self.new(size, How.PART, (whole,)) for size in sizes)
            for place, part in enumerate(known[sizes]):
                part.part_of = whole, sizes, place
        return known[sizes]

    def _once(self, key: Any, size: int, how: How, sources: Axes) -> Dim:
        if (how, key) not in self._made:
            self._made[how, key] = self.new(size, how, sources)
        return self._made[how, key]

    def _met(self, a: Dim, b: Dim) -> Dim:
        if a is b:
            return a
        for one, other in ((a, b), (b, a)):
            if one.how is How.MET and other in one.sources:
                return one
        if (known := self._made.get((How.MET, (a, b)))) is not None:
            return known
        dim = self._once((a, b), min(a.size, b.size), How.MET, (a, b))
        if not (a.parts and b.parts):
            dim.parts = a.parts or b.parts
        elif [part.size for part in a.parts] == [part.size for part in b.parts]:
            dim.parts = tuple(map(self._met, a.parts, b.parts))
        if not (a.part_of and b.part_of):
            dim.part_of = a.part_of or b.part_of
        elif a.part_of[1:] == b.part_of[1:] and not (a.part_of[0].part_of or b.part_of[0].part_of):
            dim.part_of = (self._met(a.part_of[0], b.part_of[0]), *a.part_of[1:])
        return dim


def _rejoined(parts: list[Dim]) -> Axes:
    """With each axis back in one piece whose parts are all there, in their order."""
    joined: list[Dim] = []
    for part in parts:
        joined.append(part)
        while (last := joined[-1].part_of) is not None:
            whole, sizes, _ = last
            wanted = [(whole, sizes, place) for place in range(len(sizes))]
            if [dim.part_of for dim in joined[-len(sizes) :]] != wanted:
                break
            joined[-len(sizes) :] = [whole]
    return tuple(joined)
