"""Numbers that a model file holds, or keeps in files beside it. All are decoded on first use."""

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.input_limits import check_limit
from graphwidget.tensors import Description, LazyTensor, Shape, Tensor

Bytes = bytes | memoryview
_MAX_RANK = 64  # NumPy's own.


def checked_shape(sizes: Iterable[int]) -> Shape:
    """A declared shape, in which a negative size is an unknown one."""
    shape = tuple(int(size) if size >= 0 else None for size in sizes)
    if len(shape) > _MAX_RANK:
        raise GraphWidgetError(f"it is damaged: a tensor claims {len(shape):,} axes.")
    return shape


def short_float(number: float) -> float:
    """A float32 attribute as it was typed: 1e-05, not 9.999999747378752e-06."""
    return float(str(np.float32(number)))


def stored_tensor(
    description: Description, load: Callable[[], NDArray[Any]], *, name: str, file: str
) -> Tensor:
    """A weight that `load` reads, flat or shaped. Whatever goes wrong then names the file."""
    if description.shape is None or None in description.shape:
        raise GraphWidgetError(f"it is damaged: the weight {name!r} has no proper shape.")
    shape = cast(tuple[int, ...], description.shape)
    check_limit("unpacked_bytes", math.prod(shape))

    def load_checked() -> NDArray[Any]:
        try:
            return load().reshape(shape)
        except Exception as error:
            is_ours = isinstance(error, GraphWidgetError)
            cause = str(error) if is_ours else f"its data is damaged ({str(error)[:200]})."
            raise GraphWidgetError(f"Cannot read {name!r} from {file!r}: {cause}") from error

    return LazyTensor(description, load_checked)


def decode(data: Bytes, dtype: str, count: int) -> NDArray[Any]:
    """`count` little-endian elements, with the types that NumPy lacks widened."""
    if dtype in ("int4", "uint4"):
        packed = np.frombuffer(data, np.uint8, (count + 1) // 2)
        nibbles = np.stack([packed << 4, packed], axis=1).ravel()[:count]
        return (nibbles.view(np.int8) if dtype == "int4" else nibbles) >> 4
    if dtype == "bfloat16":
        return (np.frombuffer(data, "<u2", count).astype(np.uint32) << 16).view(np.float32)
    if dtype == "bool":
        return cast(NDArray[Any], np.frombuffer(data, np.uint8, count) != 0)
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<"), count)


class WeightFiles:
    """The files in a model's folder. A model that comes from no file has none."""

    def __init__(self, model: Path | None) -> None:
        self._model = None if model is None else model.absolute()
        self._found: dict[str, Path | None] = {}
        self._problems: list[str] = []

    @property
    def notes(self) -> list[str]:
        if not self._problems:
            return []
        others = len(self._problems) - 1
        more = f", and {others:,} more cannot be read" if others else ""
        return [f"The weights file {self._problems[0]}{more}. Those weights show no values."]

    def find(self, location: str) -> Path | None:
        """The file, or None if it is missing or out of bounds."""
        if location not in self._found:
            self._found[location] = self._look_for(location)
        return self._found[location]

    def part(self, location: str, offset: int, length: int | None) -> Callable[[], bytes] | None:
        """A function that reads these bytes, for as long as the file stays as it is now."""
        path = self.find(location)
        if path is None:
            return None
        status = path.stat()
        size = status.st_size - offset if length is None else length
        if offset < 0 or size < 0 or offset + size > status.st_size:
            raise GraphWidgetError(
                f"its weights file {location!r} is truncated or belongs to another model: "
                f"it has {status.st_size:,} bytes, and a weight takes {size:,} from {offset:,} on."
            )

        def read() -> bytes:
            try:
                with path.open("rb") as file:
                    if _version(os.fstat(file.fileno())) != _version(status):
                        raise GraphWidgetError(f"{location!r} has changed. Load the model again.")
                    file.seek(offset)
                    return file.read(size)
            except OSError as error:
                raise GraphWidgetError(f"{location!r}: {error.strerror}.") from error

        return read

    def _look_for(self, location: str) -> Path | None:
        problem = "is missing"
        if self._model is None:
            problem = "can be found only if the model is given by its path"
        elif "\0" not in location:
            path = Path(os.path.realpath(self._model.parent / location))
            # Hugging Face's cache links a model and its weights into one folder of blobs.
            folders = (self._model.parent.resolve(), self._model.resolve().parent)
            climbs = Path(location).is_absolute() or ".." in Path(location).parts
            if climbs or not any(path.is_relative_to(folder) for folder in folders):
                problem = "lies outside the model's folder"
            elif os.path.isfile(path):
                return path
        self._problems.append(f"{location[:200]!r} {problem}")
        return None


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
