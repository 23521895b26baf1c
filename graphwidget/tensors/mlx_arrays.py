"""MLX arrays. They live in unified memory, so the device named is the default one."""

import copy
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.library import ArrayLibrary


def description_of(shape: Any, dtype: Any) -> Description:
    name = str(dtype).rpartition(".")[2].rstrip("_")
    return Description(tuple(shape), name, mx.default_device().type.name)


class MlxLibrary(ArrayLibrary):
    def describe(self, array: Any) -> Description:
        return description_of(array.shape, array.dtype)

    def snapshot(self, array: Any) -> Any:
        # A write rebinds the Python object and leaves the buffer, which the copy shares, alone.
        return copy.copy(array)

    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        part = array[index] if index and array.size else array
        dense = np.array(part.astype(mx.float32) if part.dtype == mx.bfloat16 else part)
        return dense if array.size else dense[(*index, ...)]


LIBRARY = MlxLibrary()
