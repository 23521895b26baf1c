"""The ways to hold a PyTorch tensor without copying it."""

import math
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index, preview_index
from graphwidget.tensors.stats import Stats
from graphwidget.tensors.tensor import KeptTensor, State, Tensor
from graphwidget.tensors.torch_arrays import LIBRARY, readable, unobserved, window_of
from graphwidget.tensors.torch_stats import in_memory_order, start_summary

FINGERPRINT_SAMPLES = 256


def version_of(tensor: Any) -> int:
    version: int = 0 if tensor.is_inference() else tensor._version
    return version


class DroppedTensor(Tensor):
    """Statistics and a preview, which stay on the device until someone asks."""

    def __init__(self, description: Description, tensor: Any) -> None:
        super().__init__(description)
        with unobserved():
            tensor = readable(tensor)
            self._finish = start_summary(tensor)
            corner = preview_index(tuple(tensor.shape))
            if tensor.is_sparse:
                self._corner: Any = _as_bytes(LIBRARY.to_numpy(tensor, corner))
            else:
                copy = tensor[(*corner, ...)].clone()
                self._corner = _as_bytes(LIBRARY.to_numpy(copy)) if copy.is_cpu else copy

    @property
    def state(self) -> State:
        return "dropped"

    @cached_property
    def stats(self) -> Stats | None:
        with unobserved():
            return self._finish()

    @property
    def preview(self) -> NDArray[Any]:
        if isinstance(self._corner, tuple):
            shape, dtype, data = self._corner
            return np.frombuffer(data, dtype).reshape(shape)
        return LIBRARY.to_numpy(self._corner)


class SharedTensor(Tensor):
    """Shares an activation's memory. Its recorder moves it to a copy before any write."""

    _sibling: "SharedTensor | None" = None
    # Whether the user's code may still write to the memory, or resize it.
    in_use = False

    def __init__(
        self, description: Description, tensor: Any, sibling: "SharedTensor | None"
    ) -> None:
        """`sibling` holds the same memory in the same state, and may lend its statistics."""
        super().__init__(description)
        self._sibling = sibling
        self.hold(tensor.detach())
        self.in_use = True

    def hold(self, array: Any) -> None:
        # One assignment, since a view may be reading from another thread.
        self._held = (array, version_of(array))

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

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        read = _read_copy if self.in_use else LIBRARY.to_numpy
        return read(self.array, index) if self.state == "kept" else None

    def __getstate__(self) -> dict[str, Any]:
        return {"description": self.description, "array": self.array, "state": self.state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # A copied tensor counts its versions anew.
        self.description = saved["description"]
        array = saved["array"]
        self._held = (array, version_of(array) if saved["state"] == "kept" else -1)


class LiveTensor(Tensor):
    """A weight that is read from the model, for as long as its fingerprint is the same.

    `_version` alone would miss fused optimizers and writes through `.data`.
    """

    def __init__(self, description: Description, weight: Any) -> None:
        super().__init__(description)
        self._weight: Any = weight.detach()
        self._version = version_of(weight)
        self._fingerprint = _sample(self._weight).clone()
        self._summary: DroppedTensor | None = None
        self._copy: Any = None

    def settle(self, *, copy: bool) -> None:
        """Let go of the weight, which is about to change, keeping a copy or a summary."""
        weight = self._unchanged_weight()
        if weight is not None and copy:
            self._copy = LIBRARY.snapshot(weight)
        elif weight is not None:
            self._summarized()
        self._weight = None

    def copy_size(self) -> int:
        return 0 if self._weight is None else int(self._weight.nbytes)

    @property
    def state(self) -> State:
        if self._copy is not None:
            return "kept"
        return "changed" if self._unchanged_weight() is None else "live"

    @property
    def deferred(self) -> bool:
        return self._summary is None and self._weight is not None

    @property
    def stats(self) -> Stats | None:
        summary = self._summarized()
        return None if summary is None else summary.stats

    @property
    def preview(self) -> NDArray[Any] | None:
        if self._summary is not None:
            return self._summary.preview
        return self.read(preview_index(cast("tuple[int, ...]", self.description.shape)))

    def read(self, index: Index = ()) -> NDArray[Any] | None:
        if self._copy is not None:
            return LIBRARY.to_numpy(self._copy, index)
        weight = self._unchanged_weight()
        if weight is None:
            return None
        array = _read_copy(weight, index)
        return None if self._unchanged_weight() is None else array

    def _summarized(self) -> DroppedTensor | None:
        if self._summary is None and self._copy is not None:
            self._summary = DroppedTensor(self.description, self._copy)
        if self._summary is None and (weight := self._unchanged_weight()) is not None:
            summary = DroppedTensor(self.description, weight)
            # Training may have gone on in another thread meanwhile.
            if self._unchanged_weight() is not None:
                self._summary = summary
        return self._summary

    def _unchanged_weight(self) -> Any:
        weight = self._weight
        if weight is not None:
            with unobserved():
                if not (
                    version_of(weight) == self._version
                    and weight.untyped_storage().nbytes()  # FSDP frees weights by resizing.
                    and same_bits(_sample(weight), self._fingerprint)
                ):
                    weight = self._weight = None
        return weight

    def __getstate__(self) -> dict[str, Any]:
        copy = self._copy if self._copy is not None else self._unchanged_weight()
        return {**vars(self), "_weight": None, "_copy": copy}


def whole_array(tensor: Tensor | None) -> Any:
    """The PyTorch tensor behind a value whose numbers are kept, or None."""
    if isinstance(tensor, SharedTensor):
        return tensor.array if tensor.is_intact() else None
    if isinstance(tensor, LiveTensor):
        return tensor._copy
    return tensor._array if isinstance(tensor, KeptTensor) else None


def same_bits(a: Any, b: Any) -> bool:
    """Unlike `equal`, takes a NaN for itself."""
    a, b = (t.resolve_conj().resolve_neg().reshape(-1) for t in (a, b))
    a, b = (t.clone(memory_format=torch.contiguous_format).view(torch.uint8) for t in (a, b))
    return bool(torch.equal(a, b))


def _read_copy(tensor: Any, index: Index) -> NDArray[Any]:
    """For the user's memory: the array stays what it was when their code moves on."""
    with unobserved():
        return LIBRARY.to_numpy(window_of(tensor, index).clone())


def _as_bytes(array: NDArray[Any]) -> tuple[tuple[int, ...], np.dtype[Any], bytes]:
    """Small lasting blocks on the C heap, as arrays are, keep large freed ones from reuse."""
    return array.shape, array.dtype, array.tobytes()


def _span(tensor: Any) -> tuple[Any, ...] | None:
    """Equal for tensors with the same elements in any arrangement."""
    with unobserved():
        if not in_memory_order(tensor).is_contiguous():
            return None
        return (tensor.data_ptr(), tensor.numel(), tensor.dtype)


def _sample(weight: Any) -> Any:
    """A slanted line through every row, since an embedding may change in one row alone."""
    ordered = in_memory_order(weight)
    if not ordered.is_contiguous():
        steps = [max(1, size // math.isqrt(FINGERPRINT_SAMPLES)) for size in weight.shape]
        return weight[tuple(slice(None, None, step) for step in steps)]
    size = ordered.numel()
    step = size // FINGERPRINT_SAMPLES | 1
    if ordered.dim() > 1:
        step = min(step, max(size // len(ordered) - 1, 31))
    return ordered.view(-1)[::step]
