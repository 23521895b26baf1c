"""The numbers in a tensor's buffer."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.program import decode
from graphwidget.formats.tflite.schema import ModelFile, vector

_DENSE = 0
_UNREADABLE_TYPES = ("ggml", "mx", "resource", "variant", "type")


def buffer_bytes(file: ModelFile, buffer: Any) -> memoryview:
    """Models over 2 GB keep their weights after the flatbuffer, at an offset above one."""
    start, size = buffer.Offset(), buffer.Size()
    if start <= 1:
        return vector(buffer, "Data").data
    if start + size > len(file.data):
        raise GraphWidgetError("it is truncated: a weight lies past its end.")
    return memoryview(file.data)[start : start + size]


def loader(
    file: ModelFile, tensor: Any, data: memoryview, dtype: str
) -> Callable[[], NDArray[Any]] | None:
    """None for packed forms that only a runtime's own kernels define."""
    is_compressed = hasattr(tensor, "CompressionType") and tensor.CompressionType()
    if is_compressed or dtype.startswith(_UNREADABLE_TYPES):
        return None
    shape = tuple(vector(tensor, "Shape").tolist())
    if dtype == "string":
        return lambda: _strings(data)
    if tensor.Sparsity() is not None:
        return lambda: _densified(file, tensor.Sparsity(), data, dtype, shape)
    return lambda: decode(data, dtype, math.prod(shape))


def _strings(data: memoryview) -> NDArray[Any]:
    count = int(decode(data, "uint32", 1)[0])
    bounds = decode(data[4:], "uint32", count + 1).tolist()
    if bounds != sorted(bounds) or bounds[-1] > len(data):
        raise GraphWidgetError("its strings overlap or run past their buffer.")
    return np.array([str(data[a:b], "utf-8", "replace") for a, b in pairwise(bounds)], object)


def _densified(
    file: ModelFile, sparsity: Any, data: memoryview, dtype: str, shape: tuple[int, ...]
) -> NDArray[Any]:
    """Each level is dense or compressed rows. Levels past the rank lie inside a block."""
    order, blocked = vector(sparsity, "TraversalOrder"), vector(sparsity, "BlockMap")
    levels = [sparsity.DimMetadata(index) for index in range(order.size)]
    places = np.zeros((1, 0), np.int64)
    for level in levels:
        if level.Format() == _DENSE:
            counts = np.full(len(places), level.DenseSize())
            if counts.sum() > math.prod(shape):
                raise GraphWidgetError("its sparse form is larger than its shape.")
            steps = np.tile(np.arange(level.DenseSize()), len(places))
        else:
            segments = _indices(file, level.ArraySegmentsType(), level.ArraySegments())
            steps = _indices(file, level.ArrayIndicesType(), level.ArrayIndices())
            counts = np.diff(segments)
            if counts.sum() != steps.size:
                raise GraphWidgetError("its sparse indices do not add up.")
        places = np.column_stack([places.repeat(counts, axis=0), steps])
    index = [places[:, order.tolist().index(axis)] for axis in range(len(shape))]
    for column in range(len(shape), order.size):
        axis = blocked[order[column] - len(shape)]
        index[axis] = index[axis] * levels[column].DenseSize() + places[:, column]
    numbers = decode(data, dtype, len(places))
    dense = np.zeros(shape, numbers.dtype)
    dense[tuple(index)] = numbers
    return dense


def _indices(file: ModelFile, kind: int, table: Any) -> NDArray[Any]:
    return vector(file.member("SparseIndexVector", kind, table), "Values").astype(np.int64)
