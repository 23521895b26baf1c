"""ONNX's types and attributes, in the terms of a graph."""

import re
from typing import Any

import onnx
from onnx import AttributeProto, TensorProto

from graphwidget.formats.program import checked_shape, short_float
from graphwidget.tensors import Description

# What shape inference calls a size that it knows nothing about.
INVENTED_SIZE = re.compile(r"unk__\d+")
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")


def text(field: str | bytes) -> str:
    """Protobuf hands over bytes where a string is not valid UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def dtype_name(code: int) -> str | None:
    if code == TensorProto.STRING:
        return "string"
    try:
        return str(onnx.helper.tensor_dtype_to_np_dtype(code).name)
    except KeyError:
        return None


def describe(declared: Any) -> Description:
    """What a `TypeProto` says."""
    kind = declared.WhichOneof("value")
    if kind not in ("tensor_type", "sparse_tensor_type"):
        return Description(dtype=kind and kind.removesuffix("_type"))
    tensor = getattr(declared, kind)
    shape = tuple(map(_size, tensor.shape.dim)) if tensor.HasField("shape") else None
    return Description(shape, dtype_name(tensor.elem_type))


def _size(dim: Any) -> int | str | None:
    if dim.HasField("dim_value"):
        return checked_shape([dim.dim_value])[0]
    name = text(dim.dim_param)
    return None if not name or INVENTED_SIZE.fullmatch(name) else name


def attribute_value(attribute: Any) -> Any:
    """An attribute that holds neither a graph nor one tensor, as a plain value."""
    match attribute.type:
        case AttributeProto.FLOAT:
            return short_float(attribute.f)
        case AttributeProto.INT:
            is_type = attribute.name in _TYPE_ATTRIBUTES
            return (is_type and dtype_name(attribute.i)) or attribute.i
        case AttributeProto.STRING:
            return text(attribute.s)
        case AttributeProto.FLOATS:
            return tuple(map(short_float, attribute.floats))
        case AttributeProto.INTS:
            return tuple(attribute.ints)
        case AttributeProto.STRINGS:
            return tuple(map(text, attribute.strings))
        case AttributeProto.TYPE_PROTO:
            return describe(attribute.tp).dtype
    return f"<{AttributeProto.AttributeType.Name(attribute.type).lower()}>"
