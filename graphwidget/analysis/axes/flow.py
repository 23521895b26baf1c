"""The axes of each value, and what the rules note on the way for naming and labelling them."""

from collections.abc import Iterable, Sequence

from graphwidget.analysis.axes.dims import SYMBOLIC, Axes, Dim, Dims
from graphwidget.model import Node, Value


class Flow:
    def __init__(self) -> None:
        self.dims = Dims()
        self.order: list[Node] = []
        """Each node comes after those that it reads."""
        self.axes: dict[Value, Axes] = {}
        self.dependent: set[Value] = set()
        """The values that are computed from an input of the graph."""
        self.roles: list[tuple[Dim, str]] = []
        """What layers take their operands' axes for."""
        self.lookups: list[tuple[Value, Value]] = []
        """Each table of embeddings, with the indices that its rows were looked up by."""
        self.scored: list[tuple[Value, int]] = []
        """The operand of each cross-entropy, with the axis of its classes."""
        self.dropped: dict[Value, list[Dim]] = {}
        """The axes that an integer index took away, each as the one position that it chose."""

    def of(self, value: Value) -> Axes:
        if (axes := self.axes.get(value)) is None:
            axes = self.axes[value] = self.new(value)
        return axes

    def new(self, value: Value) -> Axes:
        return tuple(map(self.dims.new, value.shape or ()))

    def lined_up(self, operands: Iterable[Sequence[Dim]]) -> Axes:
        """The axes of operands that broadcast against each other."""
        columns: list[list[Dim]] = []
        for axes in operands:
            columns += [[] for _ in range(len(axes) - len(columns))]
            for column, dim in zip(columns, reversed(axes), strict=False):
                column.append(dim)
        return tuple(map(self.dims.met, reversed(columns)))

    def like(self, axes: Sequence[Dim], result: Value) -> Axes:
        """For an op that keeps each axis in its place: those whose size it leaves alone."""
        if len(axes) != len(result.shape or ()):
            return self.new(result)
        return tuple(
            dim
            if has_size(dim, size)
            else self.dims.inserted()
            if size == 1
            else self.dims.new(size)
            for dim, size in zip(axes, result.shape or (), strict=True)
        )

    def take_for(self, axes: Axes, **roles: int | None) -> None:
        self.roles += [(axes[axis], role) for role, axis in roles.items() if axis is not None]


def has_size(dim: Dim, size: int | str | None) -> bool:
    """A size that is a symbol, on either side, may be any but 1."""
    if dim.size == size or size is None:
        return True
    return 1 not in (dim.size, size) and (isinstance(size, str) or dim.size > SYMBOLIC)
