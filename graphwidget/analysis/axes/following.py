"""One pass over a graph that gives each value its axes, by a rule for each kind of op.

No rule goes by equal sizes. An op without a rule gives new axes, so that names end there.
"""

from collections.abc import Callable, Sequence

from graphwidget.analysis import ops
from graphwidget.analysis.axes import bodies, indexing, layers, moves
from graphwidget.analysis.axes.dims import Dim, How
from graphwidget.analysis.axes.flow import Flow, has_size
from graphwidget.analysis.axes.moves import Results, required, shape_of
from graphwidget.analysis.ops import Category
from graphwidget.analysis.structure import returned_by_bodies
from graphwidget.analysis.walks import post_order
from graphwidget.model import Node, Value
from graphwidget.model.facts import AXES
from graphwidget.model.store import GraphStore

Rule = Callable[[Flow, Node], Results]


def follow_axes(graph: GraphStore) -> Flow:
    flow = Flow()
    passed = bodies.passed_arguments(graph)
    inputs = set(graph.inputs)

    def read_by(node: Node) -> Sequence[Value]:
        if node in passed:
            return (passed[node],)
        return (*node.inputs, *returned_by_bodies(node)) if node.bodies else node.inputs

    for node in post_order(graph.nodes, lambda node: [value.producer for value in read_by(node)]):
        flow.order.append(node)
        if node.output in inputs or not flow.dependent.isdisjoint(read_by(node)):
            flow.dependent.update(node.outputs)
        results = _argument(flow, node, passed[node]) if node in passed else _apply(flow, node)
        for value in node.outputs:
            axes = results[value.index] if value.index < len(results) else ()
            shape = value.shape or ()
            if len(axes) != len(shape) or not all(map(has_size, axes, shape)):
                axes = flow.new(value)
            if value in inputs:
                for dim in axes:
                    dim.from_input = True
            if (given := AXES.of(value)) is not None and len(given.names) == len(axes):
                pairs = zip(axes, given.names, strict=True)
                axes = [dim if name is None else flow.dims.named(dim) for dim, name in pairs]
            flow.axes[value] = tuple(axes)
    return flow


def _argument(flow: Flow, node: Node, operand: Value) -> Results:
    axes = flow.of(operand)
    if len(axes) == len(node.output.shape or ()):
        return [axes]
    flow.dropped[node.output] = [flow.dims.new(1, How.TAKEN, axes[:1])]
    return [axes[1:]]


def _apply(flow: Flow, node: Node) -> Results:
    if not (node.inputs or node.bodies) or node.output.shape is None:
        return []
    kind, name = ops.meaning(node)
    rule = bodies.returned if node.bodies else _BY_NAME.get(name) or _BY_CATEGORY.get(kind)
    try:
        return [] if rule is None else rule(flow, node)
    except ops.MISMATCH:
        return []


def _like_first(flow: Flow, node: Node) -> Results:
    axes = flow.of(node.inputs[0])
    return [flow.like(axes, value) for value in node.outputs]


def _elementwise(flow: Flow, node: Node) -> Results:
    if ops.short_name(node.op) == "biasadd":
        return _like_first(flow, node)
    if len(node.outputs) > 1:
        return []
    axes = flow.lined_up(map(flow.of, node.inputs))
    # An operand that is a plain list has no axes of ours.
    lead = (node.output.shape or ())[: -len(axes) or None]
    return [flow.like([*map(flow.dims.new, lead), *axes], node.output)]


def _reduction(flow: Flow, node: Node) -> Results:
    before, gone = flow.of(node.inputs[0]), required(ops.axes_of(node))
    result: list[Dim]
    if len(shape_of(node)) == len(before):
        result = [flow.dims.inserted() if i in gone else dim for i, dim in enumerate(before)]
    else:
        result = [dim for i, dim in enumerate(before) if i not in gone]
    return [result] * len(node.outputs)


def _anew_along(flow: Flow, node: Node, axes: Sequence[int]) -> Results:
    pairs = enumerate(zip(flow.of(node.inputs[0]), shape_of(node), strict=True))
    result = [flow.dims.new(size) if i in axes else dim for i, (dim, size) in pairs]
    return [result] * len(node.outputs)


def _sort(flow: Flow, node: Node) -> Results:
    return _anew_along(flow, node, required(ops.axes_of(node)))


def _fourier(flow: Flow, node: Node) -> Results:
    count, name = len(shape_of(node)), ops.meaning(node).name
    usual = {"2": (-2, -1), "n": tuple(range(count))}.get(name[-1], -1)
    axes = ops.argument(node, "dim", "axis", "axes", default=usual)
    return _anew_along(flow, node, ops.from_front(axes, count))


def _one_hot(flow: Flow, node: Node) -> Results:
    before, shape = flow.of(node.inputs[0]), shape_of(node)
    [axis] = ops.from_front(ops.argument(node, "axis", default=-1), len(shape))
    return [[*before[:axis], flow.dims.new(shape[axis]), *before[axis:]]]


def _image(flow: Flow, node: Node) -> Results:
    """Keeps the batch, and rearranges all else."""
    count = len(shape_of(node))
    return _anew_along(flow, node, range(count - 3, count))


_BY_CATEGORY: dict[Category, Rule] = {
    Category.PRODUCT: layers.product,
    Category.CONVOLUTION: layers.convolution,
    Category.ATTENTION: layers.attention,
    Category.RECURRENT: layers.recurrence,
    Category.NORMALIZATION: layers.normalization,
    Category.POOLING: layers.pooling,
    Category.RESIZE: layers.pooling,
    Category.LOSS: layers.loss,
    Category.ELEMENTWISE: _elementwise,
    Category.REDUCTION: _reduction,
    Category.SORT: _sort,
    Category.RESHAPE: moves.reshape,
    Category.TRANSPOSE: moves.transpose,
    Category.BROADCAST: moves.broadcast,
    Category.JOIN: moves.join,
    Category.SPLIT: moves.split,
    Category.PAD: moves.pad,
    Category.REPEAT: moves.repeat,
    Category.REORDER: moves.reorder,
    Category.EMBEDDING: indexing.select,
    Category.INDEX: indexing.select,
    Category.GATHER: indexing.select,
    Category.WRITE: indexing.write,
    **dict.fromkeys((Category.ACTIVATION, Category.SOFTMAX, Category.DROPOUT), _like_first),
    **dict.fromkeys((Category.CUMULATIVE, Category.COPY, Category.CAST), _like_first),
}
_LIKE_FIRST = """zeroslike oneslike fulllike emptylike randlike randnlike randintlike bernoulli
    tensor rope fakequantize edit diff"""
_LEADING = "multinomial viewascomplex viewasreal"
_FOURIER = "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"
_BY_NAME: dict[str, Rule] = {
    "onehot": _one_hot,
    "unfold": moves.unfold,
    "diagonal": moves.diagonal,
    **dict.fromkeys(_LIKE_FIRST.split(), _like_first),
    **dict.fromkeys(_LEADING.split(), layers.leading),
    **dict.fromkeys(_FOURIER.split(), _fourier),
    **dict.fromkeys(("pixelshuffle", "pixelunshuffle", "depthtospace", "spacetodepth"), _image),
}
