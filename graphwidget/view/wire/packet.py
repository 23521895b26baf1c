"""The container of everything sent to the page: gzip of a JSON header and a binary body."""

import gzip
import json
import struct
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=Hashable)


def pack(header: dict[str, Any], body: bytes = b"", level: int = 3) -> bytes:
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    # The body starts on a multiple of eight, so that the page can view it as doubles.
    text += b" " * (-(len(text) + 4) % 8)
    return gzip.compress(struct.pack("<I", len(text)) + text + body, level, mtime=0)


def wire_array(array: NDArray[Any]) -> NDArray[Any] | None:
    """`array` in a dtype that the page has, or None if it holds no numbers."""
    dtype = array.dtype
    if dtype.kind not in "biufc":
        return None
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype("<f4" if dtype.itemsize < 4 else "<f8")
    if dtype.kind == "c" and dtype.itemsize > 16:
        return array.astype("<c16")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def wire_float(number: float | None) -> float | str | None:
    """JSON has no NaN or Inf, so these travel as the text that JavaScript's Number reads."""
    if number is None or np.isfinite(number):
        return number if number is None else float(number)
    return "NaN" if np.isnan(number) else "Infinity" if number > 0 else "-Infinity"


class Table(Generic[T]):
    """Numbers distinct items, so that each is sent once."""

    def __init__(self) -> None:
        self._positions: dict[T, int] = {}

    def add(self, item: T) -> int:
        return self._positions.setdefault(item, len(self._positions))

    def items(self) -> list[T]:
        return list(self._positions)
