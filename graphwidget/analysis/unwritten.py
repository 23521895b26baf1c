"""The elements of `empty` and its kin that nothing has written. They hold whatever memory held."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.rearranging import (
    MISMATCH,
    index_of,
    moved_operands,
    moves_elements,
    rearranged,
)
from graphwidget.analysis.structure import plain_name
from graphwidget.model import Graph, Node, Value

Flags = NDArray[np.bool_]

# Past this many elements in all, it is only known that a value has unwritten ones.
MOST_TRACKED = 1 << 27

_ALLOCATIONS = frozenset(
    ("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided", "empty_permuted")
)
# Arithmetic on unwritten elements is a fault of the program, so its results count as written.
_WHOLE_WRITES = frozenset(
    "fill zero normal uniform bernoulli exponential random add sub mul div addmm baddbmm "  # noqa: SIM905
    "iadd isub imul".split()
)


class _State(NamedTuple):
    unwritten: Flags | None
    places: NDArray[np.int32] | None = None
    """Each element's position in its allocation, which tells what a write through a view hit."""


def find_unwritten(graph: Graph) -> dict[Value, Flags | None]:
    """Every value with unwritten elements: True at those, or None if it is not known which.

    They are followed through views, copies and partial writes, but not through arithmetic.
    """
    states: dict[Value, _State] = {}
    found: dict[Value, Flags | None] = {}
    budget = MOST_TRACKED
    for node in graph.nodes:
        allocates = node.kind == "op" and plain_name(node) in _ALLOCATIONS
        if not (allocates or (found and any(value in found for value in node.inputs))):
            continue
        size = _size(node.output)
        fits = size is not None and size <= budget
        if allocates:
            results = [_allocated(node.output.shape) if fits else _State(None)]
        elif moves_elements(node):
            results = _moved(node, states)
        elif node.overwrites is not None and len(node.outputs) == 1:
            results = [_written(node, states) if fits else _State(None)]
        else:
            results = [_scattered(node, states)] if plain_name(node) in _PARTIAL_WRITES else []
        if fits and size and results and not moves_elements(node):
            budget -= size
        for value, state in zip(node.outputs, results, strict=False):
            states[value] = state
            if state.unwritten is None or state.unwritten.any():
                found[value] = state.unwritten
    return found


def _size(value: Value) -> int | None:
    sizes = [size for size in value.shape or () if isinstance(size, int)]
    return math.prod(sizes) if tuple(sizes) == value.shape else None


def _allocated(shape: Any) -> _State:
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return _State(np.broadcast_to(True, shape), places)


def _flags(value: Value, states: dict[Value, _State]) -> Any:
    if value in states:
        return states[value].unwritten
    return None if _size(value) is None else np.broadcast_to(False, value.shape)  # type: ignore[arg-type]


def _moved(node: Node, states: dict[Value, _State]) -> list[_State]:
    count = moved_operands(node)
    sources = [_flags(value, states) for value in node.inputs[:count]]
    if all(source is not None and not source.any() for source in sources):
        return []
    rest = [value.data for value in node.inputs[count:]]
    known = all(source is not None for source in sources)
    flags = rearranged(node, [*sources, *rest]) if known else None
    if flags is None:
        return [_State(None)] * len(node.outputs)
    places = states[node.inputs[0]].places if count == 1 else None
    moved = None if places is None else rearranged(node, [places, *rest])
    return [_State(part, moved[i] if moved else None) for i, part in enumerate(flags)]


def _written(node: Node, states: dict[Value, _State]) -> _State:
    """After an in-place op."""
    target = node.inputs[node.overwrites or 0]
    name = plain_name(node)
    places = states[target].places if target in states else None
    if name in _PARTIAL_WRITES:
        return _State(_scattered(node, states).unwritten, places)
    if name == "view_update" and (updated := _updated(node, states)) is not None:
        return _State(updated, places)
    if name in _WHOLE_WRITES or node.overwrites:
        return _State(np.broadcast_to(False, node.output.shape), places)  # type: ignore[arg-type]
    return _State(_unchanged(node, target, states), places)


def _updated(node: Node, states: dict[Value, _State]) -> Flags | None:
    """After writes through other views. The first operand is the value before them."""
    parts: list[Any] = [states.get(value, _State(None)) for value in node.inputs]
    if any(part.unwritten is None or part.places is None for part in parts):
        return None
    memory = np.zeros(max(int(part.places.max(initial=0)) for part in parts) + 1, bool)
    for part in parts:
        memory[part.places] = part.unwritten
    return np.asarray(memory[parts[0].places])


def _scattered(node: Node, states: dict[Value, _State]) -> _State:
    before = _flags(node.inputs[0], states)
    if before is None:
        return _State(_flags(node.inputs[-1], states) if _copies_whole(node) else None)
    # The last operand is the source of the new elements, unless that is a number.
    is_number = "value" in node.attrs or len(node.inputs) == 1
    source = False if is_number else _flags(node.inputs[-1], states)
    if source is not None:
        with suppress(*MISMATCH, AttributeError):
            flags = before.copy()
            indices = (value.data for value in node.inputs[1:])
            flags[_PARTIAL_WRITES[plain_name(node)](node, indices)] = (
                source if np.any(source) else False
            )
            return _State(flags)
    return _State(_unchanged(node, node.inputs[0], states))


def _copies_whole(node: Node) -> bool:
    return plain_name(node) == "copy" and node.inputs[-1].shape == node.output.shape


def _unchanged(node: Node, target: Value, states: dict[Value, _State]) -> Flags | None:
    """For a write of unknown extent, such as a custom kernel's, the numbers tell."""
    flags, before, after = _flags(target, states), target.data, node.output.data
    if flags is None or before is None or after is None or before.shape != after.shape:
        return None
    return np.asarray(flags & ((before == after) | ((before != before) & (after != after))))


def _along_axis(node: Node, indices: Any) -> Any:
    axis = node.attrs["dim"] % len(node.output.shape or ())
    return (*[slice(None)] * axis, next(indices).reshape(-1))


def _elementwise(node: Node, indices: Any) -> Any:
    index = next(indices)
    places = list(np.indices(index.shape, sparse=True))
    places[node.attrs["dim"]] = index
    return tuple(places)


_PARTIAL_WRITES: dict[str, Any] = {
    "setitem": index_of,
    "copy": lambda *_: ...,
    "index_copy": _along_axis,
    "index_fill": _along_axis,
    "scatter": _elementwise,
    "index_put": lambda node, indices: tuple([next(indices)[...] for _ in node.inputs[2:]]),
    "masked_fill": lambda node, indices: np.broadcast_to(next(indices)[...], node.output.shape),
}
