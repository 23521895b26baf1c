"""The ways to hold the result of a PyTorch op: shared, copied to the host, or summarized."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index, preview_index
from graphwidget.tensors.stats import Stats
from graphwidget.tensors.tensor import KeptTensor, State, Tensor
from graphwidget.tensors.torch.arrays import LIBRARY, is_reduced_on_device, readable, window_of
from graphwidget.tensors.torch.compat import unobserved, version_of
from graphwidget.tensors.torch.device_stats import reduce_on_device, stats_from
from graphwidget.tensors.torch.small import SmallTensor
from graphwidget.tensors.torch.stats import host_summary
from graphwidget.tensors.torch.transfers import (
    HostCopy,
    all_to_host,
    host_tensor,
    in_memory_order,
    pieces,
    to_host,
)

_COMPARED_AT_ONCE = 1 << 20
_NO_VERSION = -1


def summary_of(description: Description, *terms: Any) -> Tensor:
    """The statistics and preview of a tensor, or of the sum of several. It waits for no device."""
    with unobserved():
        terms = tuple(map(readable, terms))
        if all(map(is_reduced_on_device, terms)):
            return DeviceSummary(description, all_to_host(DeviceSummary.parts_of(*terms)))
        first, *rest = (term if term.is_cpu else host_tensor(term) for term in terms)
        return HostSummary(description, sum(rest, first))


def copy_of(description: Description, tensor: torch.Tensor) -> Tensor:
    """A copy on the host. It waits for no device."""
    copy = to_host(tensor)
    if tensor.is_cpu:
        return KeptTensor(description, copy.wait(), LIBRARY)
    return CopiedTensor(description, [copy])


class HostSummary(Tensor):
    """Statistics and a preview of a tensor on the CPU."""

    is_summary = True

    def __init__(self, description: Description, tensor: torch.Tensor) -> None:
        super().__init__(description)
        self._stats = host_summary(tensor)
        corner = preview_index(tuple(tensor.shape))
        array = LIBRARY.to_numpy(tensor, corner) if tensor.is_sparse else read_copy(tensor, corner)
        # Small lasting blocks on the C heap, as arrays are, keep large freed ones from reuse.
        self._corner = array.shape, array.dtype, array.tobytes()

    @property
    def state(self) -> State:
        return "dropped"

    @property
    def stats(self) -> Stats | None:
        return self._stats

    @property
    def preview(self) -> NDArray[Any]:
        shape, dtype, data = self._corner
        return np.frombuffer(data, dtype).reshape(shape)


class DeviceSummary(Tensor):
    """Statistics and a preview that an accelerator has sent. Absent if it failed first."""

    is_summary = True

    def __init__(self, description: Description, parts: Sequence[HostCopy]) -> None:
        super().__init__(description)
        self._parts = parts

    @staticmethod
    def parts_of(*terms: Any) -> list[Any]:
        corner = (*preview_index(tuple(terms[0].shape)), ...)
        first, *rest = (term[corner] for term in terms)
        return [*reduce_on_device(*terms), sum(rest, first)]

    @property
    def state(self) -> State:
        return "dropped" if _arrived(self._parts) else "absent"

    @cached_property
    def stats(self) -> Stats | None:
        with unobserved():
            return stats_from(*parts[:2]) if (parts := _arrived(self._parts)) else None

    @property
    def preview(self) -> NDArray[Any] | None:
        return LIBRARY.to_numpy(parts[2]) if (parts := _arrived(self._parts)) else None


class CopiedTensor(Tensor):
    """A value that an accelerator has sent to the host. Absent if it failed first."""

    # What it took of the budget, unless other values share the copy.
    own_bytes = 0

    def __init__(self, description: Description, terms: list[HostCopy]) -> None:
        """A gradient has several `terms` until they are added up."""
        super().__init__(description)
        self._terms = terms

    @property
    def array(self) -> Any:
        arrays = _arrived(self._terms)
        if len(arrays) > 1:
            with unobserved():
                arrays = [sum(arrays[1:], arrays[0])]
            self._terms = [HostCopy(arrays[0])]
        return arrays[0] if arrays else None

    @property
    def state(self) -> State:
        return "absent" if self.array is None else "kept"

    @cached_property
    def stats(self) -> Stats | None:
        return None if self.array is None else LIBRARY.summarize(self.array)

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        return None if self.array is None else LIBRARY.to_numpy(self.array, index)


class SharedTensor(Tensor):
    """Shares an activation's memory. Its recorder moves it to a copy before any write."""

    _sibling: "SharedTensor | None" = None
    # Whether the user's code may still write to the memory, or resize it.
    in_use = False

    def __init__(
        self, description: Description, tensor: torch.Tensor, sibling: "SharedTensor | None"
    ) -> None:
        """`sibling` holds the same memory in the same state, and may lend its statistics."""
        super().__init__(description)
        self._sibling = sibling
        self.hold(tensor.detach())
        self.in_use = True

    def hold(self, array: Any) -> None:
        # One assignment, since a view may be reading from another thread.
        self._held = (array, version_of(array))

    def give_up(self) -> None:
        """Its memory has been written without a new version."""
        self._held = (self.array, _NO_VERSION)

    @property
    def array(self) -> Any:
        return self._held[0]

    def is_intact(self) -> bool:
        """False after a write that no recorder saw coming. Call it where `unobserved` holds."""
        array, version = self._held
        return version_of(array) == version

    @property
    def state(self) -> State:
        with unobserved():
            return "kept" if self.is_intact() else "changed"

    @cached_property
    def stats(self) -> Stats | None:
        if self.state != "kept":
            return None
        sibling = self._sibling
        span = sibling and sibling.state == "kept" and _span(sibling.array)
        if sibling and span and span == _span(self.array):
            return sibling.stats
        return LIBRARY.summarize(self.array)

    @cached_property
    def is_surely_finite(self) -> bool:
        array = self.array
        if "stats" in vars(self) or type(array) is not torch.Tensor or self.state != "kept":
            return False
        with unobserved():
            is_plain = array.is_cpu and array.layout is torch.strided and not array.is_nested
            is_wide = array.dtype in (torch.float32, torch.float64, torch.bfloat16)
            # A NaN or an Inf survives any sum.
            return is_plain and is_wide and math.isfinite(array.sum())

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        read = read_copy if self.in_use else LIBRARY.to_numpy
        return read(self.array, index) if self.state == "kept" else None

    def __getstate__(self) -> dict[str, Any]:
        return {"description": self.description, "array": self.array, "state": self.state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # A copied tensor counts its versions anew.
        self.description = saved["description"]
        array = saved["array"]
        self._held = (array, version_of(array) if saved["state"] == "kept" else _NO_VERSION)


def whole_array(tensor: Tensor | None) -> Any:
    """The PyTorch tensor, always on the host, behind a value whose numbers are kept; or None."""
    tensor = getattr(tensor, "copy", tensor)  # Of a weight that was live.
    if isinstance(tensor, SharedTensor):
        return tensor.array if tensor.is_intact() else None
    return tensor.array if isinstance(tensor, CopiedTensor | KeptTensor | SmallTensor) else None


def same_bits(a: Any, b: Any) -> bool:
    """Unlike `equal`, takes a NaN for itself. A tensor on a device is fetched piece by piece."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    return all(torch.equal(*map(_bytes_of, pair)) for pair in pieces(_COMPARED_AT_ONCE, a, b))


def read_copy(tensor: torch.Tensor, index: Index) -> NDArray[Any]:
    """For the user's memory: the array stays what it was when their code moves on."""
    with unobserved():
        return LIBRARY.to_numpy(host_tensor(window_of(tensor, index)))


def _bytes_of(tensor: torch.Tensor) -> Any:
    tensor = tensor if tensor.is_cpu else host_tensor(tensor)
    flat = tensor.resolve_conj().resolve_neg().reshape(-1)
    return flat.clone(memory_format=torch.contiguous_format).view(torch.uint8)


def _arrived(copies: Sequence[HostCopy]) -> list[Any]:
    """All of them, or none."""
    with unobserved():
        arrays = [copy.wait() for copy in copies]
    return [] if any(array is None for array in arrays) else arrays


def _span(tensor: torch.Tensor) -> tuple[Any, ...] | None:
    """Equal for tensors with the same elements in any arrangement."""
    with unobserved():
        if not in_memory_order(tensor).is_contiguous():
            return None
        return (tensor.data_ptr(), tensor.numel(), tensor.dtype)
