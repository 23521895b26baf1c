"""A model's flatbuffer, read with the accessors that its schema's package generated."""

import importlib
import inspect
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.extras import require
from graphwidget.formats.program import short_float

_ACCESSOR_SUFFIXES = ("AsNumpy", "Length", "IsNone")
_ENUMS = {
    "FusedActivationFunction": "ActivationFunctionType",
    "Padding": "Padding",
    "WeightsFormat": "FullyConnectedOptionsWeightsFormat",
    "KernelType": "LSTMKernelType",
    "Mode": "MirrorPadMode",
    "Combiner": "CombinerType",
    **dict.fromkeys(
        ("OutType", "OutputType", "InDataType", "OutDataType", "IdxOutType", "QuantizedBiasType"),
        "TensorType",
    ),
}
_MAX_CUSTOM_OPTIONS = 256


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = path.read_bytes()
        if self.data[4:8] == b"CIR0":
            schema = require("circle_schema", extra="circle", purpose="Reading Circle").circle
        elif self.data[4:8] == b"TFL3":
            schema = require("tflite", extra="tflite", purpose="Reading TFLite")
        else:
            raise GraphWidgetError("it is no TFLite or Circle model: it lacks their signature.")
        self._package = schema.__name__
        # Each entry of a list takes four bytes, unless a file lists the same parts many times.
        self._entries_left = len(self.data)
        self.model = _class(self._package, "Model").GetRootAs(self.data, 0)

    def tables(self, table: Any, field: str) -> list[Any]:
        count = self._counted(getattr(table, f"{field}Length")())
        return [getattr(table, field)(index) for index in range(count)]

    def numbers(self, table: Any, field: str) -> list[Any]:
        numbers = vector(table, field)
        self._counted(numbers.size)
        return list(map(short_float, numbers) if numbers.dtype.kind == "f" else numbers.tolist())

    def name_in(self, enum: str, number: int) -> str | None:
        return _names(self._package, enum).get(number)

    def member(self, union: str, kind: int, table: Any) -> Any:
        """What a union field holds, or None if this schema does not know it."""
        name = self.name_in(union, kind)
        if table is None or name in (None, "NONE"):
            return None
        member = _class(self._package, name)()
        member.Init(table.Bytes, table.Pos)
        return member

    def options(self, operator: Any) -> dict[str, Any]:
        """An operator's options by the names that the schema gives them."""
        options = _custom_options(vector(operator, "CustomOptions").tobytes())
        for union in ("BuiltinOptions", "BuiltinOptions2"):
            kind = getattr(operator, f"{union}Type")()
            if table := self.member(union, kind, getattr(operator, union)()):
                for field, key in _fields(self._package, type(table).__name__):
                    options[key] = self._option(table, field)
        return options

    def _option(self, table: Any, field: str) -> Any:
        if hasattr(table, f"{field}AsNumpy"):
            return tuple(self.numbers(table, field))
        value = getattr(table, field)()
        if isinstance(value, float):
            return short_float(value)
        if isinstance(value, bytes):
            return text(value)
        return (field in _ENUMS and self.name_in(_ENUMS[field], value)) or value

    def _counted(self, count: int) -> int:
        self._entries_left -= count
        if self._entries_left < 0:
            raise GraphWidgetError("it is damaged: it lists more entries than it has bytes.")
        return count


def vector(table: Any, field: str) -> NDArray[Any]:
    """The accessors answer 0 for a list that is absent."""
    found = getattr(table, f"{field}AsNumpy")()
    return found if isinstance(found, np.ndarray) else np.empty(0, np.int32)


def text(field: bytes | None) -> str:
    return (field or b"")[:2000].decode(errors="replace")


def _custom_options(data: bytes) -> dict[str, Any]:
    """Most custom ops keep a flexbuffer map. Others keep what only their kernel can read."""
    if not data:
        return {}
    from flatbuffers import flexbuffers

    try:
        entries = flexbuffers.GetRoot(data).AsMap
        keys = [entries.Keys[i].AsKey for i in range(min(len(entries), _MAX_CUSTOM_OPTIONS))]
        return {key: _custom_value(entries[i]) for i, key in enumerate(keys)}
    except Exception:
        return {"custom_options": f"<{len(data):,} bytes>"}


def _custom_value(entry: Any) -> Any:
    if entry.IsTypedVector or entry.IsFixedTypedVector:
        return tuple(entry.Value)
    is_plain = entry.IsNumeric or entry.IsBool or entry.IsString
    return entry.Value if is_plain else "..."


@cache
def _class(package: str, name: str) -> Any:
    return getattr(importlib.import_module(f"{package}.{name}"), name)


@cache
def _names(package: str, enum: str) -> dict[int, str]:
    members = vars(_class(package, enum)).items()
    return {number: name for name, number in members if not name.startswith("_")}


@cache
def _fields(package: str, options: str) -> list[tuple[str, str]]:
    return [
        (name, re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower())
        for name, member in vars(_class(package, options)).items()
        if inspect.isfunction(member) and name != "Init" and not name.endswith(_ACCESSOR_SUFFIXES)
    ]
