"""A `.pdiparams` file: the parameters in the order of their names, each after a short header."""

import math
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.program import Slot, WeightFiles, decode, stored_tensor
from graphwidget.formats.protobuf import Message

# By the number that a header gives: the name, and the bytes of an element.
_TYPES = {
    0: ("bool", 1),
    1: ("int16", 2),
    2: ("int32", 4),
    3: ("int64", 8),
    4: ("float16", 2),
    5: ("float32", 4),
    6: ("float64", 8),
    20: ("uint8", 1),
    21: ("int8", 1),
    22: ("bfloat16", 2),
    23: ("complex64", 8),
    24: ("complex128", 16),
}
_MAX_HEADER_BYTES = 1024


def attach_weights(parameters: Mapping[str, Slot], files: WeightFiles, program: Path) -> None:
    """The file names nothing, so every header must fit its parameter before any is trusted."""
    location = f"{program.stem}.pdiparams"
    if not parameters or (path := files.find(location)) is None:
        return
    with path.open("rb") as file:
        for name, slot in sorted(parameters.items()):
            shape, dtype = slot.tensor.description[:2]
            header = _header(file)
            if header is None or header[:2] != (shape, dtype):
                raise _misfit(location, f"it holds no {dtype}{list(shape or ())} for {name!r}")
            count = math.prod(header[0])
            if read := files.part(location, file.tell(), count * header[2]):
                load = partial(_load, read, header[1], count)
                slot.tensor = stored_tensor(
                    slot.tensor.description, load, name=name, file=str(program)
                )
            file.seek(count * header[2], os.SEEK_CUR)
        if file.read(1):
            raise _misfit(location, "it holds more weights than the program has")


def _load(read: Callable[[], bytes], dtype: str, count: int) -> Any:
    return decode(read(), dtype, count)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], str, int] | None:
    # Two version numbers and a count of nesting levels, which are all zero for a weight.
    start = file.read(20)
    size = int.from_bytes(start[16:], "little")
    if start[:16] != bytes(16) or not 0 < size <= _MAX_HEADER_BYTES:
        return None
    try:
        described = Message(file.read(size))
        code, shape = described.integer(1), tuple(described.integers(2))
    except GraphWidgetError:
        return None
    return (shape, *_TYPES[code]) if code in _TYPES else None


def _misfit(location: str, cause: str) -> GraphWidgetError:
    return GraphWidgetError(
        f"its weights file {location!r} is truncated, damaged or belongs to another model: "
        f"{cause}. Move it away to see the structure alone."
    )
