"""ONNX's `Attention`, and the ops that ONNX Runtime's optimizer fuses attention into."""

from collections.abc import Iterator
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
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node

RUNTIME_MASK_FILL = -10_000.0


def attention(node: Node) -> Iterator[Formula]:
    if node.attrs.get("domain") == "com.microsoft":
        yield from _projecting(node)
        return
    attrs = node.attrs
    query, key, value, mask, past_key, past_value, lengths = _operands(node, 7)
    assert query is not None and key is not None and value is not None
    axis = query.ndim - 2
    result = kept(node.output)
    if query.ndim == 3:
        query = split_heads(query, attrs["q_num_heads"])
        key, value = (split_heads(array, attrs["kv_num_heads"]) for array in (key, value))
    elif result is not None:
        result = result.swapaxes(1, 2)
    key, value = _after(past_key, key), _after(past_value, value)
    keys, masks = key.shape[2], []
    if mask is not None:
        missing = [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])]
        masks.append(np.pad(mask, missing, constant_values=0 if mask.dtype == bool else -np.inf))
    offset: int | Array = 0 if past_key is None else past_key.shape[2]
    if lengths is not None:
        masks.append(_first(lengths, keys))
        offset = lengths - query.shape[2]
    back, ahead = (attrs.get(f"{side}_window_size", -1) for side in ("left", "right"))
    formula = Formula(
        query,
        key,
        (Positions(node.inputs[0], 0, axis), Positions(node.inputs[1], 0, axis)),
        scale=attrs.get("scale"),
        masks=masks,
        window=(
            None if back < 0 else back,
            0 if attrs.get("is_causal") else None if ahead < 0 else ahead,
        ),
        offset=offset,
        softcap=attrs.get("softcap", 0),
        value=value,
        result=result,
    )
    yield formula
    if attrs.get("is_causal") and np.any(offset) and result is not None:
        # Before opset 24 settled it, runtimes started the diagonal at the first key.
        yield replace(formula, offset=0)


def multi_head(node: Node) -> Iterator[Formula]:
    query, key, value, bias, padding, added, past_key, past_value = _operands(node, 8)
    assert query is not None
    if key is None or value is None or query.ndim != 3:
        raise GraphWidgetError(f"{node.name!r} takes its operands packed, which is not supported.")
    heads, width = node.attrs["num_heads"], query.shape[2]
    biases = [0] * 3 if bias is None else np.split(bias, [width, 2 * width])
    positions = Positions(node.inputs[0], 0, 1), Positions(node.inputs[1], 0, key.ndim - 2)
    query, key, value = (
        split_heads(array + shift, heads) if array.ndim == 3 else array
        for array, shift in zip((query, key, value), biases, strict=True)
    )
    plain = Formula(query, _after(past_key, key), positions, value=_after(past_value, value))
    yield _as_the_runtime(node, plain, padding, added)


def group_query(node: Node) -> Iterator[Formula]:
    """The keys are read from the op's own output, where they are cached and rotated already."""
    attrs, heads = node.attrs, node.attrs["num_heads"]
    query, _, _, _, _, last_keys, _, cosines, sines, places, added, sinks = _operands(node, 12)
    assert query is not None and last_keys is not None
    key, value = map(numbers, node.outputs[1:3])
    # Without a key operand, the query holds the keys and values too.
    query = split_heads(query[..., : heads * key.shape[3]], heads)
    lengths = last_keys.reshape(-1) + 1
    offset = np.maximum(lengths - query.shape[2], 0)
    if attrs.get("do_rotary") and cosines is not None and sines is not None:
        if places is None or places.size != len(query) * query.shape[2]:
            places = offset[:, None] + np.arange(query.shape[2])
        angles = (table[places][:, None] for table in (cosines, sines))
        query = _rotated(query, *angles, interleaved=bool(attrs.get("rotary_interleaved")))
    if sinks is None and attrs.get("smooth_softmax") == 1:
        sinks = np.zeros(heads)
    back = attrs.get("local_window_size", -1)
    yield Formula(
        query,
        key,
        (Positions(node.inputs[0], 0, 1), Positions(node.outputs[1], 0, 2)),
        scale=attrs.get("scale") or None,
        masks=[_first(lengths, key.shape[2]), *([] if added is None else [added])],
        window=(None if back < 0 else back - 1, 0 if attrs.get("causal", 1) else None),
        offset=offset,
        softcap=attrs.get("softcap", 0),
        sinks=sinks,
        value=value,
        result=kept(node.output),
    )


def _projecting(node: Node) -> Iterator[Formula]:
    source, weight, bias, padding, past, added = _operands(node, 6)
    assert source is not None and weight is not None
    projected = source @ weight + (0 if bias is None else bias)
    widths = node.attrs.get("qkv_hidden_sizes")
    parts = np.split(projected, np.cumsum(widths[:2]) if widths else 3, -1)
    query, key, value = (split_heads(part, node.attrs["num_heads"]) for part in parts)
    if past is not None:
        key, value = _after(past[0], key), _after(past[1], value)
    positions = Positions(node.inputs[0], 0, 1)
    plain = Formula(query, key, (positions, positions), value=value)
    yield _as_the_runtime(node, plain, padding, added)


def _as_the_runtime(
    node: Node, plain: Formula, padding: Array | None, added: Array | None
) -> Formula:
    batch, _, queries, keys = plain.shape
    masks = [] if added is None else [added]
    if padding is not None:
        if padding.ndim == 1:
            seen = _first(padding[:batch], keys)
            if len(padding) == 2 * batch:
                seen &= ~_first(padding[batch:], keys)
        else:
            seen = padding.reshape(batch, 1, -1, padding.shape[-1]) > 0
        masks.append(np.where(seen, 0, node.attrs.get("mask_filter_value", RUNTIME_MASK_FILL)))
    return replace(
        plain,
        scale=node.attrs.get("scale") or None,
        masks=masks,
        window=causal(node.attrs.get("unidirectional")),
        offset=keys - queries,
        result=kept(node.output),
    )


def _operands(node: Node, count: int) -> list[Array | None]:
    """By their place in the op's signature, with None for those that were left out."""
    arrays: list[Array | None] = [numbers(value) for value in node.inputs]
    for gap in node.attrs.get("absent_inputs", ()):
        arrays.insert(gap, None)
    return (arrays + [None] * count)[:count]


def _after(past: Array | None, array: Array) -> Array:
    return array if past is None else np.concatenate([past, array], 2)


def _first(lengths: Array, keys: int) -> Array:
    return np.arange(keys) < lengths.reshape(-1, 1, 1, 1)


def _rotated(array: Array, cosines: Array, sines: Array, *, interleaved: bool) -> Array:
    half = cosines.shape[-1]
    first, second = (
        (np.s_[..., : 2 * half : 2], np.s_[..., 1 : 2 * half : 2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half : 2 * half])
    )
    turned = array.copy()
    turned[first] = array[first] * cosines - array[second] * sines
    turned[second] = array[first] * sines + array[second] * cosines
    return turned
