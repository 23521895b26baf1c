"""Small results on the CPU, kept as the bytes of their storage.

A PyTorch tensor and its storage take about 500 bytes beside their elements, and sharing one has to
be tracked until the recording ends. A long run of small ops is mostly that.
"""

import ctypes
import math
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.stats import Stats
from graphwidget.tensors.tensor import State, Tensor
from graphwidget.tensors.torch.stats import CPU_CHUNK, array_summary, row_summaries

MAX_BYTES = 16 << 10
# Beyond this, a tensor's sums take longer than the calls that make them.
_BATCHED_ELEMENTS = 2048
_LEAST_BATCH = 4
_NARROW_FLOATS = ("float16", "bfloat16", "float32")
_Window = ctypes.c_char * MAX_BYTES
_NUMPY_TYPES = {
    **{
        getattr(torch, name): np.dtype(name)
        for name in ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8")
    },
    torch.bool: np.dtype(np.bool_),
    torch.bfloat16: np.dtype(np.uint16),
}


class Layout(NamedTuple):
    """Where a tensor lies in its storage. Offset and strides count bytes."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int
    strides: tuple[int, ...]
    dtype_name: str


class SmallTensor(Tensor):
    def __init__(self, description: Description, memory: bytes, layout: Layout) -> None:
        self.description, self._memory, self._layout = description, memory, layout

    @property
    def state(self) -> State:
        return "kept"

    @cached_property
    def stats(self) -> Stats | None:
        return array_summary(self.read())

    def read(self, index: Index = ()) -> NDArray[Any]:
        array: NDArray[Any] = self._elements()[(*index, ...)]
        if self.description.dtype == "bfloat16":  # The upper half of a float32.
            array = array.astype(np.uint32)
            array <<= np.uint32(16)
            return array.view(np.float32)
        return array

    @classmethod
    def batch(cls, tensors: list[Any], summarize: bool) -> AbstractContextManager[None]:
        """Floats of one size are summarized together, as the rows of one array."""
        alike: dict[tuple[int, str], list[SmallTensor]] = defaultdict(list)
        for tensor in tensors:
            description = tensor.description
            if description.dtype in _NARROW_FLOATS and "stats" not in vars(tensor):
                alike[math.prod(description.shape), description.dtype].append(tensor)
        for (size, _), members in alike.items():
            if size <= _BATCHED_ELEMENTS and len(members) >= _LEAST_BATCH:
                for start in range(0, len(members), CPU_CHUNK // size):
                    group = members[start : start + CPU_CHUNK // size]
                    rows = np.array([tensor.read().ravel("K") for tensor in group])
                    for tensor, stats in zip(group, row_summaries(rows), strict=True):
                        tensor.stats = stats
        return nullcontext()

    @property
    def array(self) -> Any:
        """As a PyTorch tensor of its own."""
        tensor = torch.from_numpy(self._elements().copy("K"))
        return tensor.view(torch.bfloat16) if self.description.dtype == "bfloat16" else tensor

    def _elements(self) -> NDArray[Any]:
        shape, dtype, offset, strides, _ = self._layout
        return np.ndarray(shape, dtype, self._memory, offset, strides)


def layout_of(tensor: torch.Tensor) -> Layout | None:
    """None for an empty tensor, and for elements that NumPy cannot read."""
    return _layout(tensor.shape, tensor.dtype, tensor.storage_offset(), tensor.stride())


@lru_cache(maxsize=1024)
def _layout(
    shape: tuple[int, ...], dtype: torch.dtype, offset: int, strides: tuple[int, ...]
) -> Layout | None:
    if (kind := _NUMPY_TYPES.get(dtype)) is None or 0 in shape or len(shape) > 32:
        return None
    size = kind.itemsize
    steps = tuple(step * size for step in strides)
    return Layout(tuple(shape), kind, offset * size, steps, str(dtype).removeprefix("torch."))


def bytes_at(address: int, size: int) -> bytes:
    """Of a storage that the caller holds. `numpy()` would forbid resizing it for good."""
    return cast(bytes, _Window.from_address(address)[:size])
