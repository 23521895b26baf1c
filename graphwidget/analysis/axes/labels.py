"""Follows positions from the axes that have labels to all that come of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.axes.dims import Axes, Dim, How
from graphwidget.analysis.axes.flow import Flow
from graphwidget.model import Value

Positions = NDArray[np.int64]

_NONE, _SEVERAL = -1, -2
"""In place of a position: the element comes from elsewhere, or from more than one position."""
_LONGEST = 1 << 22


@dataclass(eq=False)
class Origin:
    """Where labels start: `ids` has an entry for each position of `axes`, which `text` names."""

    axes: Axes
    axis: int
    """The one that is labelled. The others choose the sample."""
    text: Callable[[int], str]
    ids: NDArray[Any] | None = None
    """None if there is one axis, and the positions are the ids."""
    is_given: bool = False
    """By the user, which overrules the others."""
    is_fallback: bool = False
    """It counts only if no other origin labels the whole axis."""


Tracks = dict[tuple[Origin, int], Positions]
"""For an axis of an origin, where on it each position of ours lies."""


class Labels:
    def __init__(self, flow: Flow, origins: Iterable[Origin]) -> None:
        self._flow = flow
        self._starts: dict[Dim, list[tuple[Origin, int]]] = {}
        self._tracks: dict[Dim, Tracks] = {}
        self._chosen: dict[Value, frozenset[Dim]] | None = None
        origins = [origin for origin in origins if all(d.size < _LONGEST for d in origin.axes)]
        for origin in origins:
            for axis, dim in enumerate(origin.axes):
                self._starts.setdefault(dim, []).append((origin, axis))
        self._follow()
        if self._start_earlier([origin for origin in origins if origin.ids is None]):
            self._follow()

    def exist(self, dim: Dim) -> bool:
        return bool(self._labelling(dim))

    def ids_are_positions(self, dim: Dim) -> bool:
        """Whether the axis is a whole vocabulary or list of classes, in its order."""
        tracks = self._labelling(dim).items()
        whole = np.arange(dim.size if tracks else 0)
        return any(origin.ids is None and np.array_equal(at, whole) for origin, at in tracks)

    def of(
        self, value: Value, axis: int, at: Mapping[int, int], positions: Sequence[int] | None
    ) -> list[str] | None:
        dim = self._flow.of(value)[axis]
        if not (labelling := self._labelling(dim)):
            return None
        wanted = np.arange(dim.size) if positions is None else np.asarray(positions, np.int64)
        labels = [""] * len(wanted)
        for origin, places in labelling.items():
            index = [
                places[wanted][None]
                if i == origin.axis
                else self._sample((origin, i), value, axis, at, wanted)
                for i in range(len(origin.axes))
            ]
            if (ids := _agreed_ids(origin, index)) is None:
                return None
            for i, token in enumerate(ids):
                if token != _NONE and (text := origin.text(token)):
                    if labels[i] not in ("", text):
                        return None
                    labels[i] = text
        return labels if positions is not None or any(labels) else None

    def _labelling(self, dim: Dim) -> dict[Origin, Positions]:
        found = {o: at for (o, axis), at in self._tracks.get(dim, {}).items() if axis == o.axis}
        found = {origin: at for origin, at in found.items() if origin.is_given} or found
        if any((at == _SEVERAL).any() for at in found.values()):
            return {}
        return {origin: at for origin, at in found.items() if (at != _NONE).any()}

    def _sample(
        self,
        key: tuple[Origin, int],
        value: Value,
        axis: int,
        at: Mapping[int, int],
        wanted: Positions,
    ) -> Positions:
        """The samples that may be meant, one in each row."""
        axes = self._flow.of(value)
        tracks = [self._tracks.get(dim, {}).get(key) for dim in axes]
        if (own := tracks[axis]) is not None:
            return own[wanted][None]
        found = [t[[at[i]]] if i in at else t for i, t in enumerate(tracks) if t is not None]
        if not found and key[0].axes[key[1]].size > 1:
            chosen = (self._tracks[dim].get(key) for dim in self._chosen_for(value))
            found = [track for track in chosen if track is not None]
        samples = np.concatenate(found) if found else np.arange(key[0].axes[key[1]].size)
        return np.unique(samples)[:, None]

    def _chosen_for(self, value: Value) -> frozenset[Dim]:
        """The samples that were picked on the way to a value, each as an axis of size 1."""
        if self._chosen is None:
            flow = self._flow
            chosen: dict[Value, frozenset[Dim]] = {}
            samples = {
                d for d, tracks in self._tracks.items() if any(o.axis != i for o, i in tracks)
            }
            for node in flow.order:
                before: frozenset[Dim] = frozenset()
                for operand in node.inputs:
                    units = (d for d in flow.of(operand) if d.size == 1 and d in samples)
                    before = before.union(chosen.get(operand, ()), units)
                for result in node.outputs:
                    chosen[result] = before.union(
                        samples.intersection(flow.dropped.get(result, ()))
                    )
            self._chosen = chosen
        return self._chosen[value]

    def _follow(self) -> None:
        self._tracks.clear()
        tracks = self._tracks
        for dim in self._flow.dims.all if self._starts else ():
            if dim.size >= _LONGEST:
                continue
            has_any = any(source in tracks for source in dim.sources)
            found = _inherited(dim, [tracks.get(s, {}) for s in dim.sources]) if has_any else {}
            for origin, axis in self._starts.get(dim, ()):
                if axis == origin.axis:
                    labelled = [key for key in found if key[1] == key[0].axis]
                    if origin.is_fallback and any(
                        found[key].min(initial=0) >= 0 for key in labelled
                    ):
                        continue
                    found = {key: at for key, at in found.items() if key not in labelled}
                found = {**found, (origin, axis): np.arange(dim.size)}
            if found:
                tracks[dim] = found

    def _start_earlier(self, origins: list[Origin]) -> bool:
        """Labels also hold for the axes that theirs came of, unless those have their own."""
        claims: dict[Dim, set[Origin]] = {}
        for origin in origins:
            pending = [origin.axes[0]]
            while pending:
                dim = pending.pop()
                if dim.how is How.NAMED or (dim.how is How.MET and dim.size > 1):
                    for source in dim.sources:
                        if not self.exist(source) and origin not in claims.setdefault(
                            source, set()
                        ):
                            claims[source].add(origin)
                            pending.append(source)
        for dim, (origin, *others) in claims.items():
            if not others:
                self._starts.setdefault(dim, []).append((origin, 0))
        return bool(claims)


def _agreed_ids(origin: Origin, index: list[Positions]) -> list[int] | None:
    """The id at each position, if it is the same in all samples that may be meant."""
    count = len(index)
    rows = [at.reshape(*[1] * i, len(at), *[1] * (count - i - 1), -1) for i, at in enumerate(index)]
    grid = np.stack(np.broadcast_arrays(*rows)).reshape(count, -1, index[origin.axis].shape[1])
    if not grid.size or (grid == _SEVERAL).any():
        return None if grid.shape[2] else []
    ids = grid[0] if origin.ids is None else origin.ids[tuple(grid)].astype(np.int64)
    ids = np.where((grid < 0).any(0) | (ids < 0), _NONE, ids)
    agreed: list[int] = ids[0].tolist()
    return agreed if (ids == ids[0]).all() else None


def _inherited(dim: Dim, sources: list[Tracks]) -> Tracks:
    if dim.how is How.PICKED:
        return sources[1] or sources[0]
    if dim.how is How.TAKEN:
        at = _taken_positions(dim)
        return {key: np.append(track, [_SEVERAL, _NONE])[at] for key, track in sources[0].items()}
    if dim.how is How.PART:
        return _of_part(dim, sources[0])
    found: Tracks = {}
    sizes = [source.size for source in dim.sources]
    for i, tracks in enumerate(sources):
        for key, track in tracks.items():
            placed = track
            if dim.how is How.MERGED:
                inner = int(np.prod(sizes[i + 1 :]))
                placed = np.resize(np.repeat(track, inner), dim.size)
            elif dim.how is How.JOINED:
                start = sum(sizes[:i])
                placed = np.pad(track, (start, dim.size - start - sizes[i]), constant_values=_NONE)
            found[key] = _combined(found[key], placed) if key in found else placed
    return found


def _combined(a: Positions, b: Positions) -> Positions:
    if a is b:
        return a
    return np.where((a == b) | (b == _NONE), a, np.where(a == _NONE, b, _SEVERAL))


def _of_part(dim: Dim, whole: Tracks) -> Tracks:
    """A part has the positions that do not depend on the other parts, as after `repeat`."""
    _, sizes, place = dim.part_of or (None, (dim.size,), 0)
    found = {}
    for key, track in whole.items():
        rows = np.moveaxis(track.reshape(sizes), place, -1).reshape(-1, dim.size)
        if (rows == rows[0]).all():
            found[key] = rows[0]
        elif key[1] != key[0].axis:
            found[key] = np.full(dim.size, _SEVERAL)
    return found


def _taken_positions(dim: Dim) -> Positions:
    given, length = dim.positions, dim.sources[0].size
    if isinstance(given, range):
        at = np.arange(given.start, given.stop, given.step)
        return np.where((at < 0) | (at >= length), _NONE, at)
    listed = given.data if isinstance(given, Value) else given
    if listed is not None and (at := np.asarray(listed).ravel()).dtype == bool:
        listed = at = np.flatnonzero(at)
    if listed is None or len(at) != dim.size or ((at < -length) | (at >= length)).any():
        return np.full(dim.size, _SEVERAL)
    return at.astype(np.int64) % max(length, 1)
