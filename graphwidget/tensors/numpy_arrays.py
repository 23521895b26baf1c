"""NumPy arrays, and the scalars and nested lists that NumPy can read."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import InvalidTypeError
from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.library import ArrayLibrary


def widen(array: NDArray[Any]) -> NDArray[Any]:
    """Turn the narrow types of ml_dtypes (bf16, float8, int4) into ones that NumPy knows."""
    if array.dtype.type.__module__.startswith("ml_dtypes"):
        return array.astype(np.int8 if "int" in array.dtype.name else np.float32)
    return array


class NumpyLibrary(ArrayLibrary):
    def __init__(self) -> None:
        self._storages: dict[int, tuple[weakref.ref[Any], object]] = {}

    def __reduce__(self) -> str:
        """A pickle refers to the one instance, whose weak references cannot be saved."""
        return "LIBRARY"

    def describe(self, array: Any) -> Description:
        dense = _as_array(array)
        dtype = "string" if dense.dtype.kind in "USOT" else dense.dtype.name
        if not isinstance(array, np.ndarray):
            return Description(dense.shape, dtype, "cpu")
        address = dense.__array_interface__["data"][0]
        return Description(dense.shape, dtype, "cpu", address, self._storage_of(array))

    def snapshot(self, array: Any) -> Any:
        return _as_array(array).copy()

    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        return widen(np.asarray(array)[(*index, ...)])

    def _storage_of(self, array: NDArray[Any]) -> object:
        while isinstance(array.base, np.ndarray):
            array = array.base
        key, storages = id(array), self._storages
        if key not in storages:
            storages[key] = (weakref.ref(array, lambda _: storages.pop(key, None)), object())
        return storages[key][1]


def _as_array(data: Any) -> NDArray[Any]:
    try:
        array = np.asarray(data)
    except (ValueError, TypeError) as error:
        raise InvalidTypeError(
            f"Cannot read a {type(data).__name__} as an array: {error}"
        ) from None
    if array.dtype.kind == "O" and not all(isinstance(item, str | bytes) for item in array.flat):
        raise InvalidTypeError(
            f"Expected an array, a number or a nested list of numbers, got {type(data).__name__}."
        )
    return array


LIBRARY = NumpyLibrary()
