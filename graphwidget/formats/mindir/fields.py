"""MindIR's messages. Its schema ships only inside MindSpore, so the field numbers are here."""

import math
from enum import IntEnum
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.program import (
    WeightFiles,
    checked_shape,
    decode,
    short_float,
    stored_tensor,
)
from graphwidget.formats.protobuf import Message
from graphwidget.tensors import Description, Tensor

MAX_TUPLE_DEPTH = 32


class ModelField(IntEnum):
    GRAPH = 7
    FUNCTIONS = 8
    LITTLE_ENDIAN = 10
    PRIMITIVES = 12


class GraphField(IntEnum):
    NODE = 1
    NAME = 2
    PARAMETER = 3
    INPUT = 5
    OUTPUT = 6


class NodeField(IntEnum):
    INPUT = 1
    OUTPUT = 2
    OP_TYPE = 4
    ATTRIBUTE = 5
    DOMAIN = 7


class PrimitiveField(IntEnum):
    NAME = 1
    OP_TYPE = 2
    ATTRIBUTE = 3


class ValueInfoField(IntEnum):
    NAME = 1
    TENSOR = 2
    DENOTATION = 4
    ATTR_INFO = 5


class TensorField(IntEnum):
    DIMS = 1
    DATA_TYPE = 2
    NAME = 7
    RAW_DATA = 9
    EXTERNAL_DATA = 12
    COMPRESSION_TYPE = 16


class ExternalDataField(IntEnum):
    LOCATION = 1
    OFFSET = 2
    LENGTH = 3


class AttributeField(IntEnum):
    NAME = 1
    F = 2
    I = 3  # noqa: E741
    D = 4
    S = 5
    FLOATS = 8
    DOUBLES = 9
    INTS = 10
    STRINGS = 11
    TENSORS = 12
    TYPE = 16
    VALUES = 17


class AttributeType(IntEnum):
    FLOAT = 1
    STRING = 8
    BOOL = 9
    DOUBLE = 11
    TENSORS = 19
    TUPLE = 20
    LIST = 21
    UMONAD = 23
    IOMONAD = 24


# Tensors and attributes number their element types alike, from one.
_DTYPE_NAMES = (
    "float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 "
    "complex64 complex128 bfloat16 float64 int4"
)
DTYPES = dict(enumerate(_DTYPE_NAMES.split(), start=1))
_UNKNOWN_RANK = [-2]


def describe(tensor: Message) -> Description:
    sizes = tensor.integers(TensorField.DIMS)
    shape = None if sizes == _UNKNOWN_RANK else checked_shape(sizes)
    return Description(shape, DTYPES.get(tensor.integer(TensorField.DATA_TYPE)))


def is_sequence(attribute: Message, depth: int) -> bool:
    if depth > MAX_TUPLE_DEPTH:
        raise GraphWidgetError(f"it nests tuples more than {MAX_TUPLE_DEPTH} deep.")
    return attribute.integer(AttributeField.TYPE) in (AttributeType.TUPLE, AttributeType.LIST)


def is_monad(attribute: Message) -> bool:
    """A token that MindSpore threads through ops to keep side effects in order."""
    return attribute.integer(AttributeField.TYPE) in (AttributeType.UMONAD, AttributeType.IOMONAD)


def plain_value(attribute: Message, depth: int = 0) -> Any:
    """A scalar, a type's name, or a tuple of these."""
    if is_sequence(attribute, depth):
        items = attribute.messages(AttributeField.VALUES)
        return tuple(plain_value(item, depth + 1) for item in items)
    kind = attribute.integer(AttributeField.TYPE)
    found: list[Any] = []
    if kind == AttributeType.FLOAT:
        found = attribute.reals(AttributeField.F, "f") + attribute.reals(AttributeField.FLOATS, "f")
        found = list(map(short_float, found))
    elif kind == AttributeType.DOUBLE:
        found = attribute.reals(AttributeField.D, "d")
        found += attribute.reals(AttributeField.DOUBLES, "d")
    elif kind == AttributeType.STRING:
        found = attribute.texts(AttributeField.S) + attribute.texts(AttributeField.STRINGS)
    elif kind == AttributeType.TENSORS:
        found = [describe(tensor).dtype for tensor in attribute.messages(AttributeField.TENSORS)]
    elif kind in DTYPES:
        found = attribute.integers(AttributeField.I) + attribute.integers(AttributeField.INTS)
        found = list(map(bool, found)) if kind == AttributeType.BOOL else found
    return found[0] if found else None


class Tensors:
    """Reads the tensors that a model holds, or keeps in its `_variables` folder."""

    def __init__(self, model: Message, path: Path) -> None:
        self._path = path
        self._files = WeightFiles(path)
        self._notes: dict[str, None] = {}
        endianness = model.integers(ModelField.LITTLE_ENDIAN)
        self._is_big_endian = endianness == [0]

    @property
    def notes(self) -> list[str]:
        return [*self._files.notes, *self._notes]

    def read(self, tensor: Message, name: str) -> Tensor:
        description = describe(tensor)
        shape: Any = description.shape
        dtype = description.dtype or "string"
        data = tensor.data(TensorField.RAW_DATA)
        read: Any = lambda: data  # noqa: E731
        if TensorField.EXTERNAL_DATA in tensor:
            place = tensor.message(TensorField.EXTERNAL_DATA)
            read = self._files.part(
                place.text(ExternalDataField.LOCATION),
                place.integer(ExternalDataField.OFFSET),
                place.integer(ExternalDataField.LENGTH),
            )
        elif not data and (shape is None or 0 not in shape):
            self._notes["Some weights were exported without their values."] = None
            read = None
        is_packed = tensor.integer(TensorField.COMPRESSION_TYPE) or dtype in ("string", "int4")
        if is_packed or self._is_big_endian:
            self._notes["Compressed, big-endian and string weights show no values."] = None
            read = None
        if read is None:
            return Tensor(description)
        return stored_tensor(
            description,
            lambda: decode(read(), dtype, math.prod(shape)),
            name=name,
            file=str(self._path),
        )
