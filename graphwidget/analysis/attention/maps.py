"""Finds the formula of a fused op, checks it against the op's result, and reads weights from it."""

from collections.abc import Callable, Iterator

import numpy as np

from graphwidget.analysis import ops
from graphwidget.analysis.attention import onnx_ops, products, torch_layers
from graphwidget.analysis.attention.formula import Array, Formula
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node
from graphwidget.tensors import Description, Index, State, Tensor

CHECKED_QUERIES = 16
CHECKED_SAMPLES = 8
# Of the result's norm. Wide enough for TF32, and for the rounding of 16-bit kernels.
TOLERANCE = 0.01
NARROW_TOLERANCE = 0.1


# A reader yields each formula that the op's record allows, the likeliest first.
_READERS: dict[str, Callable[[Node], Iterator[Formula]]] = {
    "scaled_dot_product_attention": products.scaled_dot_product,
    "scaled_dot_product_flash_attention": products.scaled_dot_product,
    "scaled_dot_product_flash_attention_for_cpu": products.scaled_dot_product,
    "scaled_dot_product_efficient_attention": products.scaled_dot_product,
    "scaled_dot_product_cudnn_attention": products.scaled_dot_product,
    "flash_attn": products.paddle_flash,
    "multi_head_attention_forward": torch_layers.multi_head,
    "native_multi_head_attention": torch_layers.native_multi_head,
    "transformer_encoder_layer_fwd": torch_layers.encoder_layer,
    "Attention": onnx_ops.attention,
    "MultiHeadAttention": onnx_ops.multi_head,
    "GroupQueryAttention": onnx_ops.group_query,
}


class AttentionMaps(Tensor):
    """Weights as `(batch, head, query, key)`. Only the rows that are read are worked out."""

    def __init__(self, formula: Formula, unseeing: float) -> None:
        self._dtype = np.result_type(formula.query, formula.key)
        super().__init__(Description(formula.shape, self._dtype.name))
        self.positions = formula.positions
        self._formula, self._unseeing = formula, unseeing

    @property
    def state(self) -> State:
        return "kept"

    def read(self, index: Index = ()) -> Array:
        shape = self._formula.shape
        terms = (*index, *[slice(None)] * (len(shape) - len(index)))
        chosen = [np.arange(size)[term] for size, term in zip(shape, terms, strict=True)]
        samples, heads, rows, keys = map(np.atleast_1d, chosen)
        weights = np.empty([len(each) for each in (samples, heads, rows, keys)], self._dtype)
        with np.errstate(all="ignore"):
            for i, j in np.ndindex(weights.shape[:2]):
                sample, head = int(samples[i]), int(heads[j])
                whole_rows = self._formula.weights(sample, head, rows, self._unseeing)
                weights[i, j] = whole_rows[:, keys]
        return weights.reshape([len(each) for each in chosen if np.ndim(each)])


def is_fused_attention(node: Node) -> bool:
    known = node.op.lstrip("_") in _READERS or ops.category(node) is ops.Category.ATTENTION
    return known and bool(node.inputs)


def attention_maps(node: Node) -> AttentionMaps | None:
    """None for any other op. Raises where the weights cannot be known."""
    if not is_fused_attention(node):
        return None
    reader = _READERS.get(node.op.lstrip("_"))
    if reader is None:
        raise GraphWidgetError(f"The attention weights of {node.op} cannot be worked out.")
    if node.output.shape is None:
        raise GraphWidgetError(f"{node.name!r} has no attention weights, since it has no result.")
    try:
        with np.errstate(all="ignore"):
            formula = _chosen(node, list(reader(node)))
    except GraphWidgetError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise GraphWidgetError(
            f"The operands of {node.name!r} are not those of a known kind of {node.op}: {error}"
        ) from error
    # For a query that sees no key, some kernels give zeros and others NaN.
    stats = node.output.stats
    return AttentionMaps(formula, np.nan if stats and stats.nan else 0)


def attention_weights(node: Node) -> Array | None:
    maps = attention_maps(node)
    return None if maps is None else maps.read()


def _chosen(node: Node, formulas: list[Formula]) -> Formula:
    if not formulas:
        raise ValueError("no mask has such a shape.")
    if formulas[0].result is None or formulas[0].value is None:
        if len(formulas) > 1:
            raise GraphWidgetError(
                f"The mask of {node.name!r} can be read in several ways, and only its result could "
                "tell which is right. Trace it without dropout, and with its result kept."
            )
        return formulas[0]
    tolerance = TOLERANCE if node.output.dtype in ("float32", "float64") else NARROW_TOLERANCE
    errors = [_error(formula) for formula in formulas]
    if min(errors) > tolerance:
        raise GraphWidgetError(
            f"The attention weights of {node.name!r} cannot be known: those that follow from its "
            "operands do not give the result that it returned."
        )
    return formulas[errors.index(min(errors))]


def _error(formula: Formula) -> float:
    """How far some rows of the op's result lie from the formula's, relative to their norm."""
    assert formula.result is not None
    batch, _, queries, _ = formula.shape
    if 0 in formula.shape:
        return 0
    samples, rows = _spread(batch, CHECKED_SAMPLES), _spread(queries, CHECKED_QUERIES)
    ours = np.stack([formula.reproduce(sample, rows) for sample in samples]).astype(float)
    theirs = formula.result[np.ix_(samples, rows)].reshape(ours.shape).astype(float)
    finite = np.isfinite(theirs)
    if not np.isfinite(ours[finite]).all():
        return np.inf
    distance = np.linalg.norm((ours - theirs)[finite])
    return float(distance and distance / np.linalg.norm(theirs[finite]))


def _spread(size: int, most: int) -> Array:
    return np.linspace(0, size - 1, min(size, most)).astype(int)
