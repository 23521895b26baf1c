"""Small questions about a value's numbers, and where they come from."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.ops import Category, short_name, spellings
from graphwidget.analysis.structure import enclosing_body, returned_by_bodies
from graphwidget.model import Node, Value
from graphwidget.tensors import Stats

_SAMPLED = 1 << 13
_READ_NOTHING = spellings(Category.CREATE, "randlike", "randnlike", "randintlike") - spellings(
    "tensor"
)
_READ_FIRST_ONLY = frozenset(("viewas", "reshapeas", "expandas", "typeas", "to", "castlike"))
_KEEP_NUMBERS = spellings(
    Category.RESHAPE, Category.TRANSPOSE, Category.COPY, Category.CAST, Category.INDEX
)


def size_of(value: Value) -> int | None:
    shape = known_shape(value)
    return None if shape is None else math.prod(shape)


def known_shape(value: Value) -> tuple[int, ...] | None:
    shape: Any = value.shape
    return shape if shape is not None and all(type(size) is int for size in shape) else None


def is_float(value: Value) -> bool:
    """Also true where the dtype is unknown."""
    return not (value.dtype or "").startswith(("int", "uint", "qint", "quint", "bool", "string"))


def is_integer(value: Value) -> bool:
    return (value.dtype or "").startswith(("int", "uint"))


def is_zero(stats: Stats | None) -> bool:
    return stats is not None and stats.norm == 0 and not (stats.nan or stats.inf)


def has_gradient(value: Value) -> bool:
    """One that is not zero throughout. Its corner mostly tells, and saves reading it all."""
    grad = value.grad_tensor
    if grad is None:
        return False
    corner = grad.preview
    return (corner is not None and bool(corner.any())) or not is_zero(grad.stats)


def span(value: Value) -> str:
    stats = value.stats
    return "" if stats is None or stats.min is None else f"[{stats.min:.3g}, {stats.max:.3g}]"


def sample(value: Value, whole_axis: int | None = None) -> NDArray[np.float64] | None:
    """A few thousand evenly spread elements, with all of `whole_axis`. None if none were kept."""
    shape = known_shape(value)
    if shape is None or not math.prod(shape):
        return None
    counts, steps = list(shape), [1] * len(shape)
    if whole_axis is not None:
        counts[whole_axis] = 1
    most = _SAMPLED if whole_axis is None else max(4, _SAMPLED // shape[whole_axis])
    while math.prod(counts) > most:
        axis = counts.index(max(counts))
        steps[axis] *= 2
        counts[axis] = (counts[axis] + 1) // 2
    array = value.tensor.read(tuple(slice(None, None, step) for step in steps))
    return None if array is None or array.dtype.kind not in "fiub" else array.astype(np.float64)


def read_operands(node: Node) -> list[Value]:
    """Those whose numbers the result depends on: `zeros_like(x)` reads only the shape of `x`."""
    if node.kind == "input" and (body := enclosing_body(node.cluster)) and body.owner:
        return [*body.owner.inputs, *body.returned]
    name = short_name(node.op)
    if name in _READ_NOTHING:
        return []
    if name in _READ_FIRST_ONLY:
        return list(node.inputs[:1])
    if name == "newtensor":
        return list(node.inputs[1:])
    return [*node.inputs, *returned_by_bodies(node)] if node.bodies else list(node.inputs)


def unmoved(value: Value, *also: Category) -> Value:
    """The value that this one is a view, a slice, a copy or a cast of."""
    names = _KEEP_NUMBERS | spellings(*also) if also else _KEEP_NUMBERS
    while (node := value.producer).kind == "op" and node.inputs and short_name(node.op) in names:
        if node.inputs[0].producer.id >= node.id:  # A file may hold a cycle.
            break
        value = node.inputs[0]
    return value
