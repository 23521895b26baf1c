"""Which operand and which axis is which, in convolutions, attention and recurrent layers."""

from typing import Any, NamedTuple

from graphwidget.analysis.ops.arguments import argument, integers, operand, or_none, rank
from graphwidget.analysis.ops.table import Category, meaning, short_name
from graphwidget.model import Node, Value


class Layout(NamedTuple):
    """Where an image has its axes."""

    batch: int | None
    channel: int
    spatial: tuple[int, ...]


class Convolution(NamedTuple):
    input: Value
    weight: Value
    input_layout: Layout
    result_layout: Layout
    weight_layout: Layout
    """Its `batch` is the axis of the result's channels, and its `channel` that of the input's."""
    is_transposed: bool


class Attention(NamedTuple):
    """Attention over queries, keys and values that are already projected and split into heads."""

    query: Value
    key: Value
    value: Value
    mask: Value | None
    is_causal: bool
    scale: float | None
    """None stands for one over the root of the last axis's size."""
    head_axis: int | None
    token_axis: int


class Recurrence(NamedTuple):
    input: Value
    weights: tuple[Value, ...]
    """The matrices that each step multiplies by, once each. Biases are left out."""
    batch_axis: int | None
    token_axis: int | None
    """None for a cell, which takes one step."""


@or_none
def convolution(node: Node) -> Convolution | None:
    kind, name = meaning(node)
    if kind is not Category.CONVOLUTION:
        return None
    places = {"TRANSPOSE_CONV": (2, 1), "QLinearConv": (0, 3)}.get(node.op, (0, 1))
    x, weight = (node.inputs[place] for place in places)
    count = rank(weight)
    is_transposed = name == "convtranspose" or argument(node, "transposed") is True
    if (numbers := argument(node, "dimension_numbers")) is not None:
        first, kernel, last = (Layout(n[0], n[1], integers(n[2:])) for n in numbers)
        return Convolution(x, weight, first, last, kernel, False)
    if count < 3 or rank(x) not in (count, count - 1):
        return None
    is_last = _has_channels_last(node, x, weight, is_transposed)
    image = _layout(rank(x), count - 2, is_last)
    if node.op == "DEPTHWISE_CONV_2D":
        kernel = Layout(3, 0, (1, 2))
    elif node.op in ("CONV_3D", "CONV_3D_TRANSPOSE"):
        kernel = Layout(3, 4, (0, 1, 2)) if is_transposed else Layout(4, 3, (0, 1, 2))
    elif is_last and not _data_format(node):
        kernel = _layout(count, count - 2, True)
    else:
        kernel = Layout(int(is_transposed), int(not is_transposed), tuple(range(2, count)))
    return Convolution(x, weight, image, image, kernel, is_transposed)


@or_none
def image_layout(node: Node) -> Layout | None:
    """That of the operand of a pooling or a resizing, where the op tells."""
    if meaning(node).category not in (Category.POOLING, Category.RESIZE):
        return None
    name, count = short_name(node.op), rank(node.inputs[0])
    if name.startswith("reducewindow") or name == "resize":
        return None
    stated = [n for n in (1, 2, 3) if f"{n}d" in name]
    is_last = node.op.isupper() or _data_format(node).endswith("C")
    spatial = stated[0] if stated else count - 2
    return _layout(count, spatial, is_last) if 0 < count - spatial < 3 and spatial > 0 else None


@or_none
def attention(node: Node) -> Attention | None:
    """None also for the attention ops that project their operands themselves."""
    if meaning(node) != (Category.ATTENTION, "attention") or argument(node, "domain"):
        return None
    query, key, value = node.inputs[:3]
    count, name = rank(query), short_name(node.op)
    if count < 2 or "q_num_heads" in node.attrs:
        return None
    is_causal = bool(argument(node, "is_causal", "causal")) or argument(node, "mask") == "causal"
    scale = argument(node, "scale")
    if name == "flashattn":
        is_causal = is_causal or bool(argument(node, "arg6"))
        return Attention(query, key, value, operand(node, 4), is_causal, scale, 2, 1)
    head_axis = count - 3 if count > 3 else None
    return Attention(query, key, value, operand(node, 3), is_causal, scale, head_axis, count - 2)


@or_none
def recurrence(node: Node) -> Recurrence | None:
    kind, name = meaning(node)
    if kind is not Category.RECURRENT:
        return None
    x, *others = node.inputs
    count = rank(x)
    if name.endswith("cell"):
        states = 2 if name == "lstmcell" else 1
        return Recurrence(x, tuple(others[states : states + 2]), 0 if count > 1 else None, None)
    if "batch_first" in node.attrs and others and rank(others[0]) == 1:  # A packed sequence.
        return Recurrence(x, tuple(v for v in others if rank(v) == 2), None, 0)
    if node.op in ("LSTM", "GRU", "RNN") and "hidden_size" in node.attrs:
        weights = others[:2]
    elif "time_major" in node.attrs:
        weights = [v for v in others if rank(v) == 2 and v.producer.kind != "constant"]
    else:
        weights = [v for v in others if rank(v) == 2]
    is_first = argument(node, "batch_first", "layout") or argument(node, "time_major") is False
    batch, token = (None, 0) if count == 2 else (0, 1) if is_first else (1, 0)
    return Recurrence(x, tuple(weights), batch, token)


def _layout(count: int, spatial: int, is_last: bool) -> Layout:
    lead = count - spatial - 1
    if is_last:
        return Layout(0 if lead else None, count - 1, tuple(range(lead, count - 1)))
    return Layout(0 if lead else None, lead, tuple(range(lead + 1, count)))


def _data_format(node: Node) -> str:
    """Such as `NHWC`; empty if the op states none."""
    given: list[Any] = [node.attrs[key] for key in node.attrs]
    texts = (text for text in given if isinstance(text, str) and text[:1] == "N")
    return next((text for text in texts if "C" in text and set(text) <= set("NCDHWL")), "")


def _has_channels_last(node: Node, x: Value, weight: Value, is_transposed: bool) -> bool:
    if stated := _data_format(node):
        return stated.endswith("C")
    if node.op.isupper():
        return True
    # MLX's calls read as PyTorch's do.
    image, kernel = x.shape or (), weight.shape or ()
    groups = argument(node, "groups", default=1)
    fits_first = image[1 - len(kernel)] == (kernel[0] if is_transposed else kernel[1] * groups)
    return not fits_first and image[-1] == kernel[-1] * groups
