"""Fused ops that take queries and keys as they are: those of PyTorch, MLX and Paddle."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphwidget.analysis.attention.formula import Array, Formula, Positions, causal, kept, numbers
from graphwidget.model import Node


def scaled_dot_product(node: Node) -> Iterator[Formula]:
    """MLX has an op of the same name as PyTorch's, with other arguments."""
    attrs, extras = node.attrs, node.inputs[3:]
    plain, fold = _heads_first(node)
    arrays = [numbers(extra) for extra in extras]
    if attrs.get("mask") == "causal":
        yield replace(_ending_together(plain), sinks=arrays[0] if arrays else None)
        return
    if not arrays:
        yield plain
        return
    # Only its place in the call tells a mask from MLX's sinks, and the graph does not keep that.
    for sinks in (array for array in arrays if array.shape == plain.shape[1:2]):
        masks = [array for array in arrays if array is not sinks]
        yield replace(plain, sinks=sinks, masks=masks)
    if len(arrays) > 1:
        return
    if (mask := fold.mask(arrays[0], plain.shape)) is not None:
        yield replace(plain, masks=[mask])
        if plain.result is not None and mask.dtype == bool and not mask.any(-1).all():
            # MLX hides a key with a finite score, so a query that sees none sees all alike.
            yield replace(plain, masks=[mask], hidden_score=float(np.finfo(np.float32).min))
    # PyTorch's CausalBias is a tensor of such a shape, whose elements mean nothing.
    bias_shapes = [(variant, *plain.shape[2:]) for variant in (1, 2)]
    if (
        extras[0].producer.kind != "op"
        and extras[0].dtype != "bool"
        and extras[0].shape in bias_shapes
    ):
        yield (
            _ending_together(plain) if len(arrays[0]) == 2 else replace(plain, window=causal(True))
        )


def paddle_flash(node: Node) -> Iterator[Formula]:
    """Paddle's kernels take their arguments by position, and tokens before heads."""
    query, key, value, *extras = node.inputs
    attrs = node.attrs
    drops = attrs.get("arg5") and not attrs.get("arg8")
    values = None if drops else kept(value)
    formula = Formula(
        numbers(query).swapaxes(1, 2),
        numbers(key).swapaxes(1, 2),
        (Positions(query, 0, 1), Positions(key, 0, 1)),
        # The other optional operand is a seed.
        masks=[numbers(extra) for extra in extras if "int" not in (extra.dtype or "")],
        value=None if values is None else values.swapaxes(1, 2),
        result=kept(node.output),
    )
    yield _ending_together(formula) if attrs.get("arg6") else formula


class _Fold:
    """Turns any number of leading axes into a batch and heads. A lone one is the batch."""

    def __init__(self, query: Array, key: Array, *, grouped: bool) -> None:
        self.has_heads = grouped or max(query.ndim, key.ndim) > 3
        end = -3 if self.has_heads else -2
        self.batch = np.broadcast_shapes(query.shape[:end], key.shape[:end])

    def __call__(self, array: Array) -> Array:
        array = array.reshape((1,) * (3 - array.ndim) + array.shape)
        if not self.has_heads:
            array = array[:, None]
        array = np.broadcast_to(array, (*(self.batch or (1,)), *array.shape[-3:]))
        return array.reshape(math.prod(self.batch), *array.shape[-3:])

    def mask(self, array: Array, shape: tuple[int, ...]) -> Array | None:
        """None if it cannot be a mask of weights of this shape."""
        try:
            return np.broadcast_to(self(array), shape)
        except ValueError:
            return None


def _heads_first(node: Node) -> tuple[Formula, _Fold]:
    attrs = node.attrs
    query, key = map(numbers, node.inputs[:2])
    fold = _Fold(query, key, grouped=bool(attrs.get("enable_gqa")))
    batch_axis = 0 if len(fold.batch) == 1 else None
    positions = (
        Positions(node.inputs[0], batch_axis, query.ndim - 2),
        Positions(node.inputs[1], batch_axis, key.ndim - 2),
    )
    query, key = fold(query), fold(key)
    heads = max(query.shape[1], key.shape[1])
    value, result = kept(node.inputs[2]), kept(node.output)
    if attrs.get("dropout_p") or value is None or result is None:
        value = result = None
    formula = Formula(
        np.broadcast_to(query, (len(query), heads, *query.shape[2:])),
        key,
        positions,
        scale=attrs.get("scale"),
        window=causal(attrs.get("is_causal")),
        value=None if value is None else fold(value),
        result=None if result is None else fold(result).swapaxes(1, 2),
    )
    return formula, fold


def _ending_together(formula: Formula) -> Formula:
    """Causal, with the last query at the last key."""
    return replace(formula, window=causal(True), offset=formula.shape[3] - formula.shape[2])
