"""Checks of what users hand to the builder, made before the graph is touched."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphwidget.errors import InvalidTypeError, InvalidValueError
from graphwidget.model.parts import Node
from graphwidget.model.shapes import keep_gradient, shapes_agree
from graphwidget.tensors import Description, Shape, Tensor, keep


class Result(NamedTuple):
    """One checked output of a node that is about to be added."""

    tensor: Tensor
    grad: Tensor | None
    inferred: bool


def checked_result(
    name: str, data: Any, grad: Any, shape: Any = None, dtype: Any = None, device: Any = None
) -> Result:
    """A given `dtype` or `device` wins over the data's own: it may be a host copy."""
    declared = _checked_shape(shape, name)
    tensor = Tensor(Description(declared)) if data is None else keep(data)
    if not shapes_agree(declared, tensor.description.shape):
        raise InvalidValueError(
            f"{name!r} is declared with shape {declared}, "
            f"but its data has shape {tensor.description.shape}."
        )
    gradient = keep_gradient(grad, tensor.description.shape, name)
    if dtype is not None:
        tensor.description = tensor.description._replace(dtype=_dtype_name(dtype))
    if device is not None:
        for held in filter(None, (tensor, gradient)):
            held.description = held.description._replace(device=str(device))
    return Result(tensor, gradient, inferred=data is None and declared is not None)


def checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InvalidTypeError(f"{what} must be a string, got {type(text).__name__}.")
    if not text:
        raise InvalidValueError(f"{what} must not be empty.")
    return text


def checked_attrs(attrs: object) -> dict[str, Any]:
    if attrs is None:
        return {}
    if not isinstance(attrs, Mapping):
        raise InvalidTypeError(f"attrs must be a mapping, got {type(attrs).__name__}.")
    for name in attrs:
        _check_attribute_name(name)
    return dict(attrs)


def check_attribute(node: Node, name: str, value: object, holds_text: bool) -> bool:
    """Refuse a value of another type than the first, and say whether that type is `str`."""
    _check_attribute_name(name)
    current = node.raw_attrs.get(name)
    if not holds_text and (current is None or (isinstance(current, str) and not current)):
        return False
    fixed = str if holds_text else _type_of(current)
    if _type_of(value) is not fixed:
        raise InvalidTypeError(
            f"Attribute {name!r} of node {node.name!r} holds {fixed.__name__} values, "
            f"not {_type_of(value).__name__}: its first value fixed its type."
        )
    return fixed is str


def _check_attribute_name(name: object) -> None:
    if not isinstance(name, str):
        raise InvalidTypeError(f"An attribute's name must be a string, got {name!r}.")


def _type_of(value: object) -> type:
    return type(value.item() if isinstance(value, np.generic) else value)


def _checked_shape(shape: object, name: str) -> Shape | None:
    if shape is None:
        return None
    if isinstance(shape, Iterable) and not isinstance(shape, str):
        sizes = tuple(int(s) if isinstance(s, numbers.Integral) else s for s in shape)
        if all(s is None or isinstance(s, str) or (isinstance(s, int) and s >= 0) for s in sizes):
            return sizes
    raise InvalidValueError(
        f"The shape of {name!r} must be a sequence of sizes, names or None, got {shape!r}."
    )


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, type | np.dtype):
        return str(np.dtype(dtype).name)
    return dtype if isinstance(dtype, str) else str(dtype).rpartition(".")[2]
