"""Every kind of indexing, slicing and padding, in NumPy's notation."""

from collections.abc import Sequence
from typing import Any

from graphwidget.analysis.ops.arguments import (
    argument,
    axes_of,
    from_front,
    integers,
    or_none,
    rank,
)
from graphwidget.analysis.ops.table import Category, meaning, short_name
from graphwidget.model import Node, Value

_ALL = slice(None)
_INDEX = ("index", "indices", "arg", "arg1")
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@or_none
def selection(node: Node) -> tuple[Value, tuple[Any, ...]] | None:
    """`(x, index)` for an op that gives `x[index]`: a slice, a `take`, an embedding's look-up.

    The index holds integers, slices, lists, None and `...`, and a `Value` for each array. A slice's
    bound that is computed is a `Value`, too, or `...` if even that is unknown.
    """
    kind, name = meaning(node)
    x, *others = node.inputs
    if name == "embedding":
        table, ids = (x, others[0]) if "float" in (x.dtype or "") else (others[0], x)
        return table, (ids,)
    if name == "take":
        if argument(node, "batch_dims") or (axes := axes_of(node)) is None:
            return None
        index = others[0] if others else argument(node, *_INDEX)
        return x, _at(axes, [index], rank(x))
    if name == "gather":
        return _gather(node)
    if kind is not Category.INDEX:
        return None
    if name == "getitem":
        return x, subscript(node)
    if name == "stridedslice":
        return x, _strided(node)
    if name == "dynamicslice":
        sizes = zip(x.shape or (), argument(node, "slice_sizes"), strict=True)
        return x, tuple(_ALL if whole == part else slice(..., ...) for whole, part in sizes)
    if name == "slice":
        return x, _slice(node)
    axis = argument(node, "dim", "axis", position=1, default=0)
    start = argument(node, "start", "index", position=2, default=0)
    if name == "narrow":
        stop = start + argument(node, "length", position=3)
        start = slice(start, None if start < 0 and stop == 0 else stop)
    return x, _at(axis, [start], rank(x))


@or_none
def padding(node: Node) -> list[tuple[int, int]] | None:
    """How many elements a `pad` adds before and after, for each axis. Negative ones cut."""
    if meaning(node).category is not Category.PAD:
        return None
    count = rank(node.inputs[0])
    if "pad" in node.attrs:  # PyTorch's run from the last axis backwards.
        flat = integers(node.attrs["pad"])
        pairs = list(zip(flat[::2], flat[1::2], strict=True))
        return [(0, 0)] * (count - len(pairs)) + pairs[::-1]
    given = argument(node, "padding_config", "pad_width", "pads", "paddings", position=1)
    if node.op == "Pad":
        return list(zip(given[:count], given[count:], strict=True))
    if type(given) is int:
        return [(given, given)] * count
    rows = [integers(row) for row in given]
    if len(rows) != count or any(len(row) < 2 or any(row[2:]) for row in rows):
        return None
    return [(row[0], row[1]) for row in rows]


def _at(axes: Any, items: Sequence[Any], count: int) -> tuple[Any, ...]:
    placed = dict(zip(from_front(axes, count), items, strict=True))
    return tuple(placed.get(axis, _ALL) for axis in range(count))


def subscript(node: Node) -> tuple[Any, ...]:
    """The index of a `getitem` or `setitem`. Raises one of `MISMATCH` if it makes no sense."""
    writes_array = meaning(node).name == "setitem" and not {"value", "arg2"} & {*node.attrs}
    arrays = iter(node.inputs[1 : len(node.inputs) - writes_array])

    def restored(item: Any) -> Any:
        if isinstance(item, slice):
            return slice(restored(item.start), restored(item.stop), restored(item.step))
        if isinstance(item, str):
            return ... if item == "..." else next(arrays)
        return item

    key = next((key for key in _INDEX if key in node.attrs), None)
    if key is None:  # Arrays alone leave no attribute, nor does MindSpore's `x[None]`.
        return tuple(arrays) or (None,)
    given = node.attrs[key]
    if short_name(node.op) == "index":  # In ATen, None skips an axis.
        return tuple(_ALL if item is None else restored(item) for item in given)
    is_several = isinstance(given, tuple) or (
        isinstance(given, list) and not all(isinstance(item, int | list) for item in given)
    )
    return tuple(map(restored, given if is_several else (given,)))


def _bounds(node: Node, *names: str, position: int, count: int) -> Sequence[Any]:
    try:
        given = argument(node, *names, position=position)
    except ValueError:
        return [...] * count
    return [None] * count if given is None else integers(given)


def _slice(node: Node) -> tuple[Any, ...]:
    count, attrs = rank(node.inputs[0]), node.attrs
    if "start_indices" in attrs:
        steps = argument(node, "strides", default=[1] * count)
        return tuple(map(slice, attrs["start_indices"], attrs["limit_indices"], steps))
    if node.op == "SLICE":
        starts, sizes = (integers(argument(node, position=i)) for i in (1, 2))
        return tuple(slice(a, None if n < 0 else a + n) for a, n in zip(starts, sizes, strict=True))
    if node.op == "slice" and "axes" not in attrs:
        if "arg1" in attrs or (len(node.inputs) > 1 and "dim" not in attrs):
            raise ValueError("Not ATen's slice.")
        computed = ... if len(node.inputs) > 1 else None
        start, stop = (argument(node, key, default=computed) for key in ("start", "end"))
        part = slice(start, stop, argument(node, "step"))
        return _at(argument(node, "dim", default=0), [part], count)
    axes = argument(node, "axes", position=3)
    if axes is None:
        axes = list(range(len(argument(node, "starts", position=1))))
    bounds = (
        _bounds(node, name, position=position, count=len(axes))
        for name, position in (("starts", 1), ("ends", 2), ("steps", 4))
    )
    index = list(_at(axes, list(map(slice, *bounds)), count))
    for axis in argument(node, "decrease_axis", default=()):
        index[axis] = integers(index[axis].start)[0]
    return tuple(index)


def _strided(node: Node) -> tuple[Any, ...]:
    if "begin_mask" not in node.attrs:
        raise KeyError("begin_mask")
    index: list[Any] = []
    bounds = (integers(argument(node, position=position)) for position in (1, 2, 3))
    for i, (start, stop, step) in enumerate(zip(*bounds, strict=True)):
        no_start, no_stop, dots, new, shrinks = (argument(node, key) >> i & 1 for key in _MASKS)
        part = slice(None if no_start else start, None if no_stop else stop, step)
        index.append(... if dots else None if new else start if shrinks else part)
    return tuple(index)


def _gather(node: Node) -> tuple[Value, tuple[Any, ...]] | None:
    """XLA's `gather`, where it takes along one axis. The indices have a last axis of size 1."""
    x, indices = node.inputs
    offsets, collapsed, mapped, *batching = argument(node, "dimension_numbers")
    if any(batching) or len(mapped) != 1 or tuple(collapsed) != tuple(mapped):
        return None
    [axis], taken = mapped, rank(indices) - 1
    sizes = [1 if i == axis else size for i, size in enumerate(x.shape or ())]
    in_place = [*range(axis), *range(axis + taken, rank(node.output))]
    if list(argument(node, "slice_sizes")) != sizes or list(offsets) != in_place:
        return None
    return x, _at(axis, [indices], rank(x))
