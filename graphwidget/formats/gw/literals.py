"""Attribute values as JSON, exactly. What JSON lacks is an object with one key, its type."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import InvalidValueError
from graphwidget.formats.gw.fields import damaged
from graphwidget.model import Html

MAX_DEPTH = 100
_LARGEST_EXACT = 1 << 53
_PLAIN_DTYPE = re.compile(r"[<>|][biufcmMSUO]\d{0,9}(\[\w{1,9}\])?", re.ASCII)


def dtype_named(text: str) -> np.dtype[Any]:
    """NumPy reads much more than this, in a language of its own."""
    try:
        if _PLAIN_DTYPE.fullmatch(text):
            return np.dtype(text)
    except TypeError:
        pass
    raise damaged(f"{text[:40]!r} is no dtype")


_SEQUENCES: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "slice": lambda parts: slice(*parts),
    "range": lambda parts: range(*parts),
    "complex": lambda parts: complex(*parts),
}
_TEXTS: dict[str, Callable[[str], Any]] = {
    "float": float,
    "int": lambda digits: int(digits, 16),
    "bytes": bytes.fromhex,
    "html": Html,
    "dtype": dtype_named,
    "ellipsis": lambda _: ...,
}


def encode(value: Any, store: Callable[[NDArray[Any]], object], depth: int = 0) -> Any:
    """`store` turns an array into JSON. An object of any other type is kept as its repr."""
    if isinstance(value, np.ndarray):
        return {"array": store(value)}
    if isinstance(value, np.generic):
        return {"scalar": store(np.asarray(value))}
    if isinstance(value, Html):
        return {"html": str(value)}
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) <= _LARGEST_EXACT else {"int": hex(value)}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": repr(float(value))}
    if isinstance(value, bytes | bytearray):
        return {"bytes": value.hex()}
    if isinstance(value, np.dtype) and _PLAIN_DTYPE.fullmatch(value.str):
        return {"dtype": value.str}
    if value is ...:
        return {"ellipsis": "..."}
    tag, parts = _parts(value)
    if parts is None:
        return repr(value)
    if depth >= MAX_DEPTH:
        raise InvalidValueError(f"An attribute holds itself, or nests over {MAX_DEPTH} deep.")
    items = [encode(part, store, depth + 1) for part in parts]
    return items if tag == "list" else {tag: items}


def decode(data: Any, fetch: Callable[[object], NDArray[Any]], depth: int = 0) -> Any:
    if not isinstance(data, list | dict):
        return data
    if depth > 2 * MAX_DEPTH:
        raise damaged("an attribute is nested too deeply")
    if isinstance(data, list):
        return [decode(item, fetch, depth + 1) for item in data]
    tag, body = next(iter(data.items()), ("", None))
    if tag in ("array", "scalar"):
        return fetch(body) if tag == "array" else fetch(body)[()]
    try:
        if tag in _TEXTS and isinstance(body, str):
            return _TEXTS[tag](body)
        if tag in _SEQUENCES and isinstance(body, list):
            return _SEQUENCES[tag](decode(body, fetch, depth + 1))
    except (TypeError, ValueError) as error:
        raise damaged(f"an attribute is no valid {tag}") from error
    raise damaged(f"an attribute is of the unknown type {tag[:40]!r}")


def _parts(value: object) -> tuple[str, list[Any] | None]:
    if isinstance(value, Mapping):
        return "dict", [list(item) for item in value.items()]
    if isinstance(value, slice | range):
        return type(value).__name__, [value.start, value.stop, value.step]
    if isinstance(value, complex):
        return "complex", [value.real, value.imag]
    if isinstance(value, set | frozenset):
        return "set" if isinstance(value, set) else "frozenset", sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return "list" if isinstance(value, list) else "tuple", list(value)
    return "", None
