"""Rules for reading and writing by index."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from graphwidget.analysis import ops
from graphwidget.analysis.axes.dims import SYMBOLIC, Axes, Dim, How
from graphwidget.analysis.axes.flow import Flow, has_size
from graphwidget.analysis.axes.moves import Results, required, shape_of
from graphwidget.model import Node, Value

_ALL = slice(None)
_MOST_COMPARED = 1 << 16


def select(flow: Flow, node: Node) -> Results:
    if ops.meaning(node).name == "takealongaxis":
        return _take_along(flow, node)
    x, index = required(ops.selection(node))
    shape = shape_of(node)
    # Each maker gives an axis of the result once its size is known.
    makers: list[Any] = []
    arrays: list[tuple[Any, Axes]] = []
    dropped: list[Dim] = []
    array_places, integer_places = [], []
    for item, dims in _aligned(flow, x, index):
        if item is None:
            makers.append(lambda _: flow.dims.inserted())
        elif isinstance(item, slice):
            makers.append(partial(_sliced, flow, dims[0], item))
        elif isinstance(item, int) or (isinstance(item, Value) and item.shape == ()):
            chosen = [item % dims[0].size] if isinstance(item, int) else item
            dropped.append(flow.dims.taken(dims[0], 1, chosen))
            integer_places.append(len(makers))
        else:
            arrays.append((item, dims))
            array_places.append(len(makers))
    flow.dropped[node.output] = dropped
    if not arrays:
        return [[make(size) for make, size in zip(makers, shape, strict=True)]]

    taken = _indexed(flow, node, x, arrays)
    # Arrays that stand apart go to the front. NumPy counts integers among them; PyTorch does not.
    places = {
        min(p) if len({*p}) == 1 else 0 for p in (array_places, array_places + integer_places)
    }
    fitting = [
        place for place in places if all(map(has_size, taken, shape[place : place + len(taken)]))
    ]
    [place] = fitting
    sizes = [*shape[:place], *shape[place + len(taken) :]]
    others = [make(size) for make, size in zip(makers, sizes, strict=True)]
    return [[*others[:place], *taken, *others[place:]]]


def write(flow: Flow, node: Node) -> Results:
    """An array that starts as zeros gets its names from what is written into it."""
    base, name = node.inputs[0], ops.meaning(node).name
    result = list(flow.like(flow.of(base), node.output))
    written = flow.of(node.inputs[-1]) if len(node.inputs) == 2 else ()
    if name == "copy":
        return [flow.lined_up([result, written])]
    if name == "setitem" and written:
        index = ops.subscript(node)
        if all(item is ... or isinstance(item, int | slice) for item in index):
            items = [item for item, _ in _aligned(flow, base, index)]
            sliced = [(axis, item) for axis, item in enumerate(items) if isinstance(item, slice)]
            for (axis, item), dim in zip(sliced[::-1], written[::-1], strict=False):
                size = result[axis].size
                if dim.size != 1 or size == 1:
                    part = dim if item == _ALL else flow.dims.taken(dim, size)
                    result[axis] = flow.dims.met((result[axis], part))
    return [result]


def _aligned(flow: Flow, x: Value, index: Sequence[Any]) -> Iterator[tuple[Any, Axes]]:
    """Each item of an index with the axes that it applies to, and `...` spelled out."""
    before = flow.of(x)

    def width(item: Any) -> int:
        if isinstance(item, bool):
            raise TypeError("A flag as an index adds an axis.")
        if isinstance(item, Value) and item.dtype == "bool":
            return len(required(item.shape))
        return 0 if item is None or item is ... else 1

    rest = [_ALL] * (len(before) - sum(map(width, index)))
    at = next((i for i, item in enumerate(index) if item is ...), len(index))
    start = 0
    for item in (*index[:at], *rest, *index[at + 1 :]):
        yield item, before[start : start + width(item)]
        start += width(item)


def _sliced(flow: Flow, dim: Dim, part: slice, size: Any) -> Dim:
    bounds = (part.start, part.stop, part.step)
    if all(bound is None or isinstance(bound, int) for bound in bounds):
        if part.start in (None, 0) and part.step in (None, 1) and (part.stop or 0) >= 2**31 - 1:
            return dim
        if part == _ALL or dim.size < SYMBOLIC:
            return dim if part == _ALL else flow.dims.taken(dim, size, range(dim.size)[part])
    is_forward = part.step is None or (isinstance(part.step, int) and part.step > 0)
    return flow.dims.resized(dim, size) if is_forward else flow.dims.taken(dim, size)


def _indexed(flow: Flow, node: Node, x: Value, arrays: list[tuple[Any, Axes]]) -> Axes:
    """The axes that arrays of indices give the result."""
    own = []
    for item, dims in arrays:
        if isinstance(item, Value) and item.dtype != "bool":
            is_xla = ops.meaning(node).name == "gather"
            own.append(flow.of(item)[:-1] if is_xla else flow.of(item))
        elif isinstance(item, Value):
            flow.lined_up([flow.of(item), dims])
            own.append((flow.dims.new(None, How.CUT),))
        elif all(type(entry) is int for entry in item):
            own.append((flow.dims.new(len(item)),))
        else:
            raise TypeError("Nested lists and lists of flags are not followed.")

    item, dims = arrays[0]
    if len(arrays) > 1:
        for (item, dims), axes in zip(arrays, own, strict=True):  # As in `x[arange(n), last]`.
            if _counts_through(flow, item, dims[0]):
                own[own.index(axes)] = tuple(
                    dim if dim.size == 1 else flow.dims.met((dims[0], dim)) for dim in axes
                )
        return flow.lined_up(own)
    if isinstance(item, Value) and _is_lookup(flow, node, x, item) and dims[0] is flow.of(x)[0]:
        flow.lookups.append((x, item))
        return own[0]
    if len(own[0]) != 1 or len(dims) != 1:
        return own[0]
    [dim] = own[0]
    size = dim.size if dim.size < SYMBOLIC else None
    return (flow.dims.new(dim.size, How.PICKED, (dim, flow.dims.taken(dims[0], size, item))),)


def _is_lookup(flow: Flow, node: Node, table: Value, indices: Value) -> bool:
    if ops.meaning(node).name == "embedding":
        return True
    # JAX and NumPy code often takes its weights as an argument.
    is_table = table not in flow.dependent or len(indices.shape or ()) > 1
    is_matrix = len(table.shape or ()) == 2 and "float" in (table.dtype or "")
    return is_table and is_matrix and indices in flow.dependent and indices.dtype != "bool"


def _counts_through(flow: Flow, item: Any, dim: Dim) -> bool:
    if not isinstance(item, Value) or item.dtype == "bool" or not 1 < dim.size <= _MOST_COMPARED:
        return False
    if sorted(size for size in item.shape or () if isinstance(size, int) and size > 1) != [
        dim.size
    ]:
        return False
    source = item.producer
    while ops.only_changes_shape(source):
        source = source.inputs[0].producer
    is_counter = item not in flow.dependent or ops.meaning(source).name == "arange"
    data = item.data if is_counter else None
    return data is not None and data.ravel().tolist() == list(range(dim.size))


def _take_along(flow: Flow, node: Node) -> Results:
    [axis] = required(ops.axes_of(node))
    pairs = zip(flow.of(node.inputs[0]), flow.of(node.inputs[1]), shape_of(node), strict=True)
    return [
        [
            flow.dims.met((data, index)) if i != axis and has_size(data, size) else index
            for i, (data, index, size) in enumerate(pairs)
        ]
    ]
