"""PyTorch's ops that project their queries and keys themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from graphwidget.analysis.attention.formula import (
    Array,
    Formula,
    Positions,
    causal,
    kept,
    numbers,
    split_heads,
)
from graphwidget.model import Node

PADDING_MASK = 1


def multi_head(node: Node) -> Iterator[Formula]:
    """`multi_head_attention_forward`. Which optional operands were given shows in their ranks."""
    attrs, heads = node.attrs, node.attrs["num_heads"]
    operands = [numbers(value) for value in node.inputs]
    batched = operands[0].ndim == 3

    def batch_first(array: Array) -> Array:
        return array.swapaxes(0, 1) if batched else array[None]

    sources, rest = operands[:3], operands[3:]

    def take(rank: int) -> Array | None:
        return rest.pop(0) if rest and rest[0].ndim == rank else None

    if attrs.get("use_separate_proj_weight"):
        weights, rest = rest[-3:], rest[:-3]
    else:
        weights = np.split(rest.pop(0), 3)
    bias, extra_key, extra_value, out_weight = take(1), take(3), take(3), rest.pop(0)
    # Without a batch, a padding mask has one axis too.
    out_bias = take(1) if bias is not None else None
    query, key, value = _projected([batch_first(source) for source in sources], weights, bias)
    if extra_key is not None and extra_value is not None:
        key, value = _appended(key, extra_key), _appended(value, extra_value)
    if attrs.get("add_zero_attn"):
        key, value = _appended(key, 0), _appended(value, 0)

    drops = attrs.get("training", True) and attrs.get("dropout_p")
    result = None if drops else kept(node.output)
    axes = (1, 0) if batched else (None, 0)
    plain = Formula(
        split_heads(query, heads),
        split_heads(key, heads),
        (Positions(node.inputs[0], *axes), Positions(node.inputs[1], *axes)),
        value=split_heads(value, heads),
        result=None if result is None else batch_first(result),
        project=lambda joined: joined @ out_weight.T + (0 if out_bias is None else out_bias),
    )
    for padding, mask in _mask_roles(node, rest, plain.shape, batched=batched):
        if attrs.get("is_causal") and padding is None and not attrs.get("need_weights", True):
            # PyTorch takes the hint, and does not read the mask.
            yield replace(plain, window=causal(True))
        else:
            given = [_seen(each, key.shape[1]) for each in (padding, mask) if each is not None]
            yield replace(plain, masks=given)


def native_multi_head(node: Node) -> Iterator[Formula]:
    """The fast path of `nn.MultiheadAttention`."""
    operands = [numbers(value) for value in node.inputs]
    weight, bias, out_weight, out_bias, *masks = operands[3:]
    formula = _fast_path(node, operands[:3], weight, bias, masks)
    yield replace(
        formula,
        positions=(formula.positions[0], Positions(node.inputs[1], 0, 1)),
        result=kept(node.output),
        project=lambda joined: joined @ out_weight.T + out_bias,
    )


def encoder_layer(node: Node) -> Iterator[Formula]:
    """The fast path of `nn.TransformerEncoderLayer`, which is one op with its feed-forward part."""
    source, weight, bias = map(numbers, node.inputs[:3])
    if node.attrs["norm_first"]:
        gain, shift = map(numbers, node.inputs[5:7])
        spread = np.sqrt(source.var(-1, keepdims=True) + node.attrs["eps"])
        source = (source - source.mean(-1, keepdims=True)) / spread * gain + shift
    yield _fast_path(node, [source] * 3, weight, bias, [numbers(m) for m in node.inputs[13:]])


def _fast_path(
    node: Node, sources: Sequence[Array], weight: Array, bias: Array, masks: Sequence[Array]
) -> Formula:
    heads = node.attrs.get("num_heads") or node.attrs["num_head"]
    query, key, value = (
        split_heads(array, heads) for array in _projected(sources, np.split(weight, 3), bias)
    )
    # These kernels hide a key wherever the mask is not zero, whatever its dtype.
    seen = [mask == 0 for mask in masks]
    if node.attrs.get("mask_type") == PADDING_MASK:
        seen = [mask[:, None, None] for mask in seen]
    positions = Positions(node.inputs[0], 0, 1)
    return Formula(query, key, (positions, positions), masks=seen, value=value)


def _projected(
    sources: Sequence[Array], weights: Sequence[Array], bias: Array | None
) -> list[Array]:
    biases = [0] * 3 if bias is None else np.split(bias, 3)
    return [x @ w.T + b for x, w, b in zip(sources, weights, biases, strict=True)]


def _appended(array: Array, position: Array | int) -> Array:
    last = np.broadcast_to(position, (len(array), 1, array.shape[2])).astype(array.dtype)
    return np.concatenate([array, last], 1)


def _mask_roles(
    node: Node, masks: Sequence[Array], shape: tuple[int, ...], *, batched: bool
) -> Iterator[tuple[Array | None, Array | None]]:
    """The padding mask and the attention mask. With as many samples as queries, they look alike."""
    batch, heads, queries, _ = shape

    def as_padding(mask: Array) -> Array:
        return mask.reshape(batch, 1, 1, -1)

    def as_attention(mask: Array) -> Array:
        return mask if mask.ndim == 2 else mask.reshape(batch, heads, queries, -1)

    if len(masks) != 1:
        yield (as_padding(masks[0]), as_attention(masks[1])) if masks else (None, None)
        return
    mask, role = masks[0], node.attrs.get("mask")
    if role != "attn_mask" and mask.shape[:-1] == ((batch,) if batched else ()):
        yield as_padding(mask), None
    if role != "key_padding_mask" and (mask.ndim == 3 or mask.shape[:-1] == (queries,)):
        yield None, as_attention(mask)


def _seen(mask: Array, keys: int) -> Array:
    """Here True hides a key. The keys that the op appends are never hidden."""
    mask = np.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])])
    return ~mask if mask.dtype == bool else mask
