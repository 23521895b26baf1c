"""The common ops in NumPy, to work out how each carries the error of its operands.

None of these is taken on trust: one is used only where it reproduces a recorded result.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from graphwidget.analysis.rearranging import MISMATCH, Array, moves_elements, rearranged
from graphwidget.analysis.structure import plain_name
from graphwidget.model import Node

Attrs = dict[str, Any]


def has_reference(node: Node) -> bool:
    return moves_elements(node) or plain_name(node) in _OPS


def evaluate(node: Node, operands: Sequence[Array], dtype: Any) -> list[Array] | None:
    """The op's results, computed in `dtype`, or None if its arguments are not understood."""
    if moves_elements(node):
        return rearranged(node, operands)
    name = plain_name(node)
    if name != "embedding":
        operands = [x.astype(dtype, copy=False) if x.dtype.kind == "f" else x for x in operands]
    if node.overwrites:  # The operand that `out=` names is not read.
        operands = [x for position, x in enumerate(operands) if position != node.overwrites]
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(_OPS[name](node.attrs, *operands))
            return [result.reshape(node.output.shape)]  # type: ignore[arg-type]
    except MISMATCH:
        return None


def _unary(function: Callable[[Array], Any]) -> Callable[..., Any]:
    return lambda _, x: function(x)


def _binary(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def apply(attrs: Attrs, x: Any, y: Any = None) -> Any:
        if y is None:
            key = next(k for k in ("other", "exponent", "arg1", "arg0", "input") if k in attrs)
            x, y = (attrs[key], x) if key in ("arg0", "input") else (x, attrs[key])
        return function(x, y * attrs["alpha"] if "alpha" in attrs else y)

    return apply


def _axes(attrs: Attrs, default: Any = None) -> Any:
    axes = next((attrs[key] for key in ("dim", "axis", "axes") if key in attrs), default)
    return tuple(axes) if isinstance(axes, list) else axes


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _erf(x: Array) -> Any:
    """Abramowitz and Stegun, formula 7.1.26: good to 1.5e-7."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    series = 0.254829592 + t * (
        -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))
    )
    return np.sign(x) * (1 - t * series * np.exp(-x * x))


def _gelu(attrs: Attrs, x: Array) -> Any:
    if attrs.get("approximate") in ("tanh", True):
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return x / 2 * (1 + _erf(x / math.sqrt(2)))


def _log_softmax(attrs: Attrs, x: Array) -> Any:
    axis = _axes(attrs, -1)
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _normalized(x: Array, axes: Any, eps: float) -> Any:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def _last_axes(attrs: Attrs) -> tuple[int, ...]:
    return tuple(range(-np.size(attrs["normalized_shape"]), 0))


def _layer_norm(attrs: Attrs, x: Array, weight: Any = 1, bias: Any = 0) -> Any:
    return _normalized(x, _last_axes(attrs), attrs.get("eps", 1e-5)) * weight + bias


def _rms_norm(attrs: Attrs, x: Array, weight: Any = 1) -> Any:
    squares = np.square(x).mean(_last_axes(attrs), keepdims=True)
    return x / np.sqrt(squares + attrs.get("eps", 2**-23)) * weight


def _per_channel(x: Array, vectors: Sequence[Array]) -> list[Array]:
    return [vector.reshape(-1, *[1] * (x.ndim - 2)) for vector in vectors]


def _batch_norm(attrs: Attrs, x: Array, *vectors: Array) -> Any:
    eps, parts = attrs.get("eps", 1e-5), _per_channel(x, vectors)
    if attrs.get("training"):
        x, affine = _normalized(x, (0, *range(2, x.ndim)), eps), parts[-2:]
    else:
        x, affine = (x - parts[0]) / np.sqrt(parts[1] + eps), parts[2:]
    return x * affine[0] + affine[1] if affine else x


def _group_norm(attrs: Attrs, x: Array, *vectors: Array) -> Any:
    groups = x.reshape(len(x), attrs["num_groups"], -1)
    x, affine = _normalized(groups, -1, attrs["eps"]).reshape(x.shape), _per_channel(x, vectors)
    return x * affine[0] + affine[1] if affine else x


def _convolution(attrs: Attrs, x: Array, weight: Array, *bias: Array) -> Any:
    """One product for each position in the kernel, which needs no copy of every window."""
    kernel, groups = weight.shape[2:], attrs.get("groups", 1)
    stride, padding, dilation = (
        np.broadcast_to(attrs.get(key, default), len(kernel)).tolist()
        for key, default in (("stride", 1), ("padding", 0), ("dilation", 1))
    )
    padded = np.pad(x, [(0, 0), (0, 0), *((size, size) for size in padding)])
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    windows = sliding_window_view(padded, extents, range(2, x.ndim))  # type: ignore[call-overload]
    windows = windows[(..., *(slice(None, None, step) for step in stride + dilation))]
    filters = np.moveaxis(weight.reshape(groups, -1, weight.shape[1], math.prod(kernel)), -1, 0)
    total: Any = sum(
        taps @ windows[(..., *position)].reshape(len(x), groups, weight.shape[1], -1)
        for position, taps in zip(np.ndindex(kernel), np.ascontiguousarray(filters), strict=True)
    )
    total = total.reshape(len(x), len(weight), -1)
    return total + bias[0][:, None] if bias else total


def _attention(attrs: Attrs, query: Array, key: Array, value: Array, mask: Any = None) -> Any:
    if attrs.get("enable_gqa"):
        key, value = (x.repeat(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.swapaxes(-1, -2) * attrs.get("scale", query.shape[-1] ** -0.5)
    if attrs.get("is_causal"):
        mask = np.tri(*scores.shape[-2:], dtype=bool)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    return np.nan_to_num(np.exp(_log_softmax({}, scores))) @ value


def _add_product(attrs: Attrs, base: Array, x: Array, y: Array) -> Any:
    product = x @ y * attrs.get("alpha", 1)
    return product + base * attrs.get("beta", 1) if attrs.get("beta") != 0 else product


def _where(attrs: Attrs, condition: Array, *choices: Array) -> Any:
    rest = iter(choices)
    return np.where(
        condition, *[attrs[k] if k in attrs else next(rest) for k in ("input", "other")]
    )


_UNARY: dict[str, Callable[[Array], Any]] = {
    "neg negative": np.negative,
    "abs absolute": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "erf": _erf,
    "sigmoid logistic": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "relu": lambda x: np.maximum(x, 0),
    "round": np.round,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "sign": np.sign,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add radd": np.add,
    "sub subtract": np.subtract,
    "rsub": lambda x, y: y - x,
    "mul rmul multiply": np.multiply,
    "div divide truediv true_divide": np.divide,
    "rdiv rtruediv": lambda x, y: y / x,
    "pow power": np.power,
    "rpow": lambda x, y: y**x,
    "mod remainder": np.mod,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "matmul mm bmm dot": np.matmul,
}
_OTHERS: dict[str, Callable[..., Any]] = {
    "sum reduce_sum": lambda attrs, x: x.sum(_axes(attrs)),
    "mean": lambda attrs, x: x.mean(_axes(attrs)),
    "cumsum": lambda attrs, x: x.cumsum(_axes(attrs)),
    "clamp clip": lambda attrs, x: np.clip(x, attrs.get("min"), attrs.get("max")),
    "leaky_relu": lambda attrs, x: np.where(x > 0, x, x * attrs.get("negative_slope", 0.01)),
    "gelu": _gelu,
    "softmax": lambda attrs, x: np.exp(_log_softmax(attrs, x)),
    "log_softmax": _log_softmax,
    "where": _where,
    "masked_fill": lambda attrs, x, mask, fill=None: np.where(mask, attrs.get("value", fill), x),
    "embedding": lambda _, ids, table: table[ids],
    "linear": lambda _, x, weight, bias=0: x @ weight.T + bias,
    "addmm baddbmm": _add_product,
    "einsum": lambda attrs, *operands: np.einsum(attrs["equation"], *operands, optimize=True),
    "conv1d conv2d conv3d": _convolution,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "batch_norm": _batch_norm,
    "group_norm": _group_norm,
    "scaled_dot_product_attention": _attention,
}
_OPS = {
    name: function
    for table in (
        {names: _unary(function) for names, function in _UNARY.items()},
        {names: _binary(function) for names, function in _BINARY.items()},
        _OTHERS,
    )
    for names, function in table.items()
    for name in names.split()
}
