"""What becomes of axes in a reshape: they are kept, merged or split, or cut across."""

import math
from collections import defaultdict
from itertools import accumulate, pairwise
from operator import mul

from graphwidget.analysis.axes.dims import Axes, Dim, Dims, How
from graphwidget.tensors import Shape


def reshaped(dims: Dims, before: Axes, shape: Shape) -> Axes:
    total = math.prod(dim.size for dim in before)
    known = math.prod(dims.size(size) for size in shape if size is not None)
    if not total or not known:
        return tuple(map(dims.new, shape))
    is_solvable = shape.count(None) == 1 and total % known == 0
    sizes = [total // known if size is None and is_solvable else dims.size(size) for size in shape]
    if math.prod(sizes) != total:
        return _ends_kept(dims, before, sizes)
    if sizes == [dim.size for dim in before]:
        return before

    # An axis or part lies between two marks: the products of all sizes before and after it.
    factors = [part for dim in before for part in dim.parts or (dim,)]
    marks = [1, *accumulate(sizes, mul)]
    groups = _grouped(dims, factors, marks)
    _place_units(factors, sizes, marks, groups)
    whole = {dim.parts: dim for dim in before if dim.parts}
    return tuple(
        whole.get(tuple(group)) or dims.merged(group)
        if group or size == 1
        else dims.new(size, How.CUT)
        for group, size in zip(groups, sizes, strict=True)
    )


def _ends_kept(dims: Dims, before: Axes, sizes: list[int]) -> Axes:
    """With unknown sizes in the middle, the axes before and after them are still what they were."""
    kept: dict[int, Dim] = {}
    for ours, theirs in ((range(len(sizes)), before), (range(len(sizes))[::-1], before[::-1])):
        for axis, dim in zip(ours, theirs, strict=False):
            if dim.size != sizes[axis] or axis in kept or dim in kept.values():
                break
            kept[axis] = dim
    return tuple(kept.get(axis) or dims.new(size, How.CUT) for axis, size in enumerate(sizes))


def _grouped(dims: Dims, factors: list[Dim], marks: list[int]) -> list[list[Dim]]:
    """The factors of each new axis, but for those of size 1. An axis that cuts across has none."""
    old = [1, *accumulate((factor.size for factor in factors), mul)]
    shared = sorted({*old} & {*marks})
    every = sorted({*old, *marks})
    uneven = [low for low, high in pairwise(every) if high % low]
    cut = [(a, b) for a, b in pairwise(shared) if any(a <= low < b for low in uneven)]
    pieces: list[tuple[int, Dim]] = []
    for factor, (start, end) in zip(factors, pairwise(old), strict=True):
        if any(a <= start < b for a, b in cut) or (start == end and start in marks):
            continue
        inner = [start, *(mark for mark in every if start < mark < end), end]
        sizes = tuple(high // low for low, high in pairwise(inner))
        parts = dims.split(factor, sizes) if len(sizes) > 1 else (factor,)
        pieces += zip(inner, parts, strict=False)
    return [[dim for at, dim in pieces if start <= at < end] for start, end in pairwise(marks)]


def _place_units(
    factors: list[Dim], sizes: list[int], marks: list[int], groups: list[list[Dim]]
) -> None:
    """Sizes cannot tell where an axis of size 1 went, such as a batch of one, so its place does."""
    units: dict[int, list[Dim]] = defaultdict(list)
    starts = accumulate((factor.size for factor in factors), mul, initial=1)
    for factor, start in zip(factors, starts, strict=False):
        if factor.size == 1 and start in marks:
            units[start].append(factor)
    for mark, found in units.items():
        places = [axis for axis, size in enumerate(sizes) if size == 1 and marks[axis] == mark]
        if len(found) != len(places):
            found = [unit for unit in found if unit.how is not How.INSERTED]
        if len(found) == len(places):
            for unit, axis in zip(found, places, strict=True):
                groups[axis].append(unit)
        elif not found or not sizes:
            continue
        elif len(places) == 1 and len(sizes) <= 2:
            groups[places[0]] += found
        elif places:
            if mark == 1 and found[0] is factors[0]:
                groups[0].append(found[0])
        elif mark == 1:
            groups[0][:0] = found if groups[0] else []
        elif mark == marks[-1] or len(sizes) == 2:
            group = groups[marks.index(mark) - 1]
            group += found if group else []
