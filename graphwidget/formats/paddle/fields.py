"""The types and attributes of Paddle's JSON. Each has a tag under `#` and its data under `D`."""

import math
from typing import Any

from graphwidget.formats.program import checked_shape, short_float
from graphwidget.tensors import Description

_DTYPES = {
    "bf16": "bfloat16",
    "bool": "bool",
    "c64": "complex64",
    "c128": "complex128",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    "ui8": "uint8",
}
# JSON has no such numbers, so they are written as text under `VD`.
_NONFINITE = {"NaN": math.nan, "INF": math.inf, "-INF": -math.inf}


def tag(entry: Any) -> str:
    """`1.matmul` is `matmul` of dialect 1."""
    return str(entry["#"]).rpartition(".")[2]


def describe(declared: Any) -> Description:
    kind = tag(declared).removeprefix("t_")
    if kind == "NULL":
        return Description()
    if kind != "dtensor":
        return Description(dtype=kind)
    element = tag(declared["D"][0]).removeprefix("t_")
    return Description(checked_shape(declared["D"][1]), _DTYPES.get(element, element))


def attributes(op: Any, key: str = "A") -> dict[str, Any]:
    """An op's own attributes, or with `OA` those of its results."""
    return {str(entry["N"]): _value(entry["AT"]) for entry in op.get(key, ())}


def _value(attribute: Any) -> Any:
    if "VD" in attribute:
        return _NONFINITE[attribute["VD"]]
    data = attribute.get("D")
    match tag(attribute):
        case "a_array":
            return tuple(map(_value, data))
        case "a_f32":
            return short_float(data)
        case "a_scalar":
            return data[1] if len(data) == 2 else complex(*data[1:])
        case "a_intarray":
            return tuple(map(int, data))
    return data if isinstance(data, str | int | float | None) else str(data)[:200]
