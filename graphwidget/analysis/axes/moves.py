"""Rules for the ops that move elements: reshapes, transposes, joins, splits and their kin.

Like every rule, each gives the axes of an op's results, and may raise one of `MISMATCH`.
"""

from collections.abc import Sequence
from typing import Any

from graphwidget.analysis import ops
from graphwidget.analysis.axes.dims import SYMBOLIC, Axes, Dim, How
from graphwidget.analysis.axes.flow import Flow, has_size
from graphwidget.analysis.axes.reshaping import reshaped
from graphwidget.model import Node

Results = Sequence[Sequence[Dim]]


def shape_of(node: Node, index: int = 0) -> Any:
    return node.outputs[index].shape


def required(found: Any) -> Any:
    if found is None:
        raise ValueError("The op's arguments are not understood.")
    return found


def reshape(flow: Flow, node: Node) -> Results:
    source, name = node.inputs[0], ops.meaning(node).name
    before, shape = flow.of(source), shape_of(node)
    if source.shape is None or not ops.only_changes_shape(node):
        return []
    # Where the op names its axes, there is no need to guess at those of size 1.
    axes = ops.axes_of(node) if name in ("squeeze", "unsqueeze") else None
    if axes and name == "unsqueeze":
        rest = iter(before)
        return [[flow.dims.inserted() if i in axes else next(rest) for i in range(len(shape))]]
    if name == "squeeze" and (axes or 1 not in shape):
        gone = axes or range(len(before))
        return [[dim for i, dim in enumerate(before) if i not in gone or dim.size != 1]]
    if name == "flatten" and (first := ops.argument(node, "start_dim", "start_axis")) is not None:
        [start] = ops.from_front(first, len(before))
        end = start + len(before) - len(shape) + 1
        return [[*before[:start], flow.dims.merged(before[start:end]), *before[end:]]]
    if name == "unflatten":
        [axis] = ops.from_front(ops.argument(node, "dim", "axis", position=1), len(before))
        parts = shape[axis : axis + len(shape) - len(before) + 1]
        inner = reshaped(flow.dims, before[axis : axis + 1], parts)
        return [[*before[:axis], *inner, *before[axis + 1 :]]]
    return [reshaped(flow.dims, before, shape)]


def transpose(flow: Flow, node: Node) -> Results:
    before = flow.of(node.inputs[0])
    return [[before[axis] for axis in required(ops.permutation(node))]]


def broadcast(flow: Flow, node: Node) -> Results:
    results = []
    for source, result in zip(node.inputs, node.outputs, strict=False):
        before, shape = flow.of(source), result.shape or ()
        last = range(len(shape) - len(before), len(shape))
        places = ops.argument(node, "broadcast_dimensions", default=last)
        placed = dict(zip(places, before, strict=True))
        results.append([_stretched(flow, placed.get(i), size) for i, size in enumerate(shape)])
    if ops.short_name(node.op) == "expandas":
        return [flow.lined_up([results[0], flow.of(node.inputs[1])])]
    return results


def _stretched(flow: Flow, dim: Dim | None, size: Any) -> Dim:
    if dim is not None and (dim.size != 1 or size == 1):
        return dim
    return flow.dims.inserted() if size == 1 else flow.dims.new(size, How.BROADCAST)


def join(flow: Flow, node: Node) -> Results:
    [axis], shape = required(ops.axes_of(node)), shape_of(node)
    # PyTorch joins an empty vector to anything, as key-value caches do at first.
    operands = [v for v in ops.data_operands(node) if v.shape != (0,) or len(shape) == 1]
    columns = list(zip(*map(flow.of, operands), strict=True))
    if ops.meaning(node).name == "stack":
        others = list(map(flow.dims.met, columns))
        return [[*others[:axis], flow.dims.new(shape[axis]), *others[axis:]]]
    pieces = [(dim, v) for dim, v in zip(columns[axis], operands, strict=True) if dim.size]
    if len(pieces) == 1:
        joined = pieces[0][0]
    else:
        joined = flow.dims.new(shape[axis], How.JOINED, tuple(dim for dim, _ in pieces))
        # Which pieces are data, rather than padding or a learned prefix.
        joined.positions = [value in flow.dependent for _, value in pieces]
    return [[joined if i == axis else flow.dims.met(dims) for i, dims in enumerate(columns)]]


def split(flow: Flow, node: Node) -> Results:
    [axis] = required(ops.axes_of(node))
    before = flow.of(ops.data_operands(node)[0])
    whole, results = before[axis], []
    sizes = [1 if len(v.shape or ()) < len(before) else (v.shape or ())[axis] for v in node.outputs]
    is_known = all(isinstance(size, int) for size in sizes) and whole.size < SYMBOLIC
    if is_known and sum(size for size in sizes if isinstance(size, int)) != whole.size:
        return []
    start: Any = 0
    for value, size in zip(node.outputs, sizes, strict=True):
        piece = flow.dims.taken(whole, size, range(start, start + size) if is_known else None)
        start += size if is_known else 0
        if is_dropped := len(value.shape or ()) < len(before):
            flow.dropped[value] = [piece]
        results.append([*before[:axis], *[piece] * (not is_dropped), *before[axis + 1 :]])
    return results


def pad(flow: Flow, node: Node) -> Results:
    before = flow.of(node.inputs[0])
    result = []
    widths: Sequence[Any] = ops.padding(node) or [None] * len(before)
    for dim, size, width in zip(before, shape_of(node), widths, strict=True):
        if width is None or dim.size > SYMBOLIC:
            result.append(dim if width == (0, 0) else flow.dims.resized(dim, size))
        else:
            result.append(flow.dims.taken(dim, size, range(-width[0], dim.size + width[1])))
    return [result]


def repeat(flow: Flow, node: Node) -> Results:
    before, shape = flow.of(node.inputs[0]), shape_of(node)
    is_tiling = ops.meaning(node).name == "tile"
    if not is_tiling:
        [axis] = required(ops.axes_of(node))
        if type(ops.argument(node, "repeats", "arg1")) is not int:
            return [[*before[:axis], flow.dims.new(shape[axis], How.CUT), *before[axis + 1 :]]]
    result = []
    for dim, size in zip([*[None] * (len(shape) - len(before)), *before], shape, strict=True):
        if dim is None or dim.size == 1 or (size is not None and has_size(dim, size)):
            result.append(_stretched(flow, dim, size))
        else:
            copies = flow.dims.new(size // dim.size, How.BROADCAST)
            result.append(flow.dims.merged((copies, dim) if is_tiling else (dim, copies)))
    return [result]


def reorder(flow: Flow, node: Node) -> Results:
    result = list(flow.of(node.inputs[0]))
    axes: Any = required(ops.axes_of(node))
    shifts = ops.argument(node, "shifts", "shift", "arg1")
    for i, axis in enumerate(axes):
        dim = result[axis]
        positions: Any = range(dim.size)
        if dim.size > SYMBOLIC:
            positions = None
        elif ops.meaning(node).name == "flip":
            positions = positions[::-1]
        elif (shift := shifts[i] if isinstance(shifts, tuple | list) else shifts) is None:
            positions = None
        else:
            positions = [(position - shift) % dim.size for position in positions]
        result[axis] = flow.dims.taken(dim, dim.size, positions)
    return [result]


def unfold(flow: Flow, node: Node) -> Results:
    before, shape = flow.of(node.inputs[0]), shape_of(node)
    if "kernel_size" in node.attrs:  # An image's patches.
        return [[*before[:-3], *(flow.dims.new(size, How.CUT) for size in shape[-2:])]]
    [axis] = ops.from_front(ops.argument(node, "dimension", position=1), len(before))
    windows, window = (flow.dims.new(shape[i], How.CUT) for i in (axis, -1))
    return [[*before[:axis], windows, *before[axis + 1 :], window]]


def diagonal(flow: Flow, node: Node) -> Results:
    before = flow.of(node.inputs[0])
    given = [
        ops.argument(node, f"dim{i}", f"axis{i}", f"arg{i + 1}", "axis", default=i - 1)
        for i in (1, 2)
    ]
    axes = ops.from_front(given, len(before))
    others: Axes = tuple(dim for i, dim in enumerate(before) if i not in axes)
    pair = [before[axis] for axis in axes]
    is_main = not ops.argument(node, "offset", "arg1") and pair[0].size == pair[1].size
    return [[*others, flow.dims.met(pair) if is_main else flow.dims.new(shape_of(node)[-1])]]
