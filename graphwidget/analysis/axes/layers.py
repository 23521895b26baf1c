"""Rules for products, convolutions, attention and the other layers, and the roles they imply."""

from collections import defaultdict

from graphwidget.analysis import ops
from graphwidget.analysis.axes.dims import Axes, Dim, How
from graphwidget.analysis.axes.flow import Flow, has_size
from graphwidget.analysis.axes.moves import Results, required, shape_of
from graphwidget.model import Node

_SPATIAL = {2: ("height", "width"), 3: (None, "height", "width")}


def leading(flow: Flow, node: Node) -> Results:
    """For an op that works on the last axis, or adds or removes one there."""
    before, shape = flow.of(node.inputs[0]), shape_of(node)
    kept = before[: min(len(before), len(shape)) - (len(before) == len(shape))]
    return [[*kept, *map(flow.dims.new, shape[len(kept) :])]]


def product(flow: Flow, node: Node) -> Results:
    if (found := ops.product(node)) is None:
        is_layer = ops.meaning(node).name in ("linear", "quantizedmatmul", "groupedmm")
        return leading(flow, node) if is_layer else []
    lined_up = defaultdict(list)
    for factor, subscripts in zip(found.factors, found.subscripts, strict=True):
        for dim, subscript in zip(flow.of(factor), subscripts, strict=True):
            lined_up[subscript].append(dim)
    dims = {subscript: flow.dims.met(members) for subscript, members in lined_up.items()}
    result = [dims[subscript] for subscript in found.result]
    return [result if found.bias is None else flow.lined_up([result, flow.of(found.bias)])]


def convolution(flow: Flow, node: Node) -> Results:
    found: ops.Convolution = required(ops.convolution(node))
    x, weight, shape = flow.of(found.input), flow.of(found.weight), shape_of(node)
    before, after, kernel = found.input_layout, found.result_layout, found.weight_layout
    result = {
        new: flow.dims.resized(x[old], shape[new])
        for old, new in zip(before.spatial, after.spatial, strict=True)
    }
    if before.batch is not None and after.batch is not None:
        result[after.batch] = x[before.batch]
    filters = weight[required(kernel.batch)]
    size = shape[after.channel]
    result[after.channel] = filters if has_size(filters, size) else flow.dims.new(size)
    for bias in node.inputs[2:3]:
        if bias.shape == (size,):
            flow.lined_up([[result[after.channel]], flow.of(bias)])
    axes = tuple(result[axis] for axis in range(len(shape)))

    flow.take_for(x, batch=before.batch, channel=before.channel)
    flow.take_for(axes, channel=after.channel)
    if weight[kernel.channel].size == x[before.channel].size:
        flow.take_for(weight, channel=kernel.channel)
    # Some libraries convolve a sequence as an image that is one pixel high.
    if not any(x[axis].how is How.INSERTED for axis in before.spatial):
        for dims, layout in ((x, before), (weight, kernel)):
            named = zip(layout.spatial, _SPATIAL.get(len(layout.spatial), ()), strict=False)
            flow.take_for(dims, **{name: axis for axis, name in named if name})
    return [axes]


def pooling(flow: Flow, node: Node) -> Results:
    before, shape = flow.of(node.inputs[0]), shape_of(node)
    layout = ops.image_layout(node)
    is_adaptive = ops.meaning(node).name.startswith("adaptive")
    result = []
    for axis, (dim, size) in enumerate(zip(before, shape, strict=True)):
        if layout is not None and axis not in layout.spatial:
            result.append(dim)
        elif size == 1 and is_adaptive:
            result.append(flow.dims.inserted())
        else:
            result.append(flow.dims.resized(dim, size))
    return [result] * len(node.outputs)


def normalization(flow: Flow, node: Node) -> Results:
    x = flow.of(node.inputs[0])
    name = ops.meaning(node).name
    is_first = "NHWC" not in node.attrs.values() and len(x) > 1
    for weight in node.inputs[1:]:
        if name in ("layernorm", "rmsnorm"):
            flow.lined_up([x, flow.of(weight)])
        elif name in ("batchnorm", "instancenorm") and is_first and weight.shape == (x[1].size,):
            flow.lined_up([x[1:2], flow.of(weight)])
    return [flow.like(x, result) for result in node.outputs]


def attention(flow: Flow, node: Node) -> Results:
    if (found := ops.attention(node)) is None:
        return _projecting_attention(flow, node)
    query, key, value = (flow.of(operand) for operand in found[:3])
    for axes in (query, key, value):
        flow.take_for(axes, batch=0 if len(axes) == 4 else None, token=found.token_axis)
        flow.take_for(axes, head=found.head_axis)
    if found.mask is not None and found.token_axis == len(query) - 2:
        flow.lined_up([(*query[:-1], key[-2]), flow.of(found.mask)])
    lead = [flow.dims.met((query[0], key[0])), *query[1:-1]] if len(query) > 3 else query[:-1]
    return [[*lead, value[-1]]]


def _projecting_attention(flow: Flow, node: Node) -> Results:
    query, name = flow.of(node.inputs[0]), ops.meaning(node).name
    results = list(leading(flow, node))
    if len(query) not in (2, 3):
        return results
    token = int(name != "multiheadattentionforward" and len(query) == 3)
    batch = None if len(query) == 2 else 1 - token
    flow.take_for(query, batch=batch, token=token)
    if name in ("multiheadattentionforward", "nativemultiheadattention"):
        key = flow.of(node.inputs[1])
        for axes in (key, flow.of(node.inputs[2])):
            flow.take_for(axes, batch=batch, token=token)
        for weights in node.outputs[1:2]:
            lead = [] if batch is None else [query[batch]]
            heads = [flow.dims.new(size) for size in (weights.shape or ())[len(lead) : -2]]
            flow.roles += [(dim, "head") for dim in heads]
            results.append([*lead, *heads, query[token], key[token]])
    return results


def recurrence(flow: Flow, node: Node) -> Results:
    found: ops.Recurrence = required(ops.recurrence(node))
    x = flow.of(found.input)
    if len(x) == 2 and "batch_first" in node.attrs and node.inputs[1].dtype == "int64":
        return []  # A packed sequence has its samples and steps on one axis.
    flow.take_for(x, batch=found.batch_axis, token=found.token_axis)
    results = []
    for value in node.outputs:
        axes: list[Dim] = list(flow.new(value))
        if found.token_axis is None or (value.index == 0 and len(axes) == len(x)):
            axes[:-1] = x[:-1]
        elif len(axes) == 4:  # ONNX has an axis for the direction.
            axes[0], axes[1 if found.token_axis else 2] = x[:2]
        elif len(axes) == 3 and found.batch_axis is not None:
            axes[0 if ops.argument(node, "layout") else 1] = x[found.batch_axis]
        results.append(axes)
    return results


def loss(flow: Flow, node: Node) -> Results:
    name = ops.meaning(node).name
    scores, target = (flow.of(value) for value in node.inputs[:2])
    if name == "ctcloss":
        flow.take_for(scores, batch=1 if len(scores) == 3 else None)
        return []
    if name not in ("crossentropy", "nllloss"):
        return [flow.lined_up([scores, target])]
    is_last = "softmax" in ops.short_name(node.op) and node.op != "SoftmaxCrossEntropyLoss"
    axis = len(scores) - 1 if is_last else min(len(scores) - 1, 1)
    flow.scored.append((node.inputs[0], axis))
    others: Axes = (*scores[:axis], *scores[axis + 1 :])
    if len(target) == len(scores):
        lined_up = flow.lined_up([scores, target])
        is_whole = [len(value.shape or ()) == len(scores) for value in node.outputs]
        return [
            flow.like(lined_up if w else others, v)
            for w, v in zip(is_whole, node.outputs, strict=True)
        ]
    return [flow.lined_up([others, target])]
