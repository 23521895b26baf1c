"""PyTorch tensors of any device, layout and subclass."""

import weakref
from functools import cache, lru_cache
from typing import Any, cast

import torch
from numpy.typing import NDArray

from graphwidget.tensors.description import Description, Index
from graphwidget.tensors.library import ArrayLibrary
from graphwidget.tensors.stats import Stats
from graphwidget.tensors.torch.compat import (
    dispatches_in_python,
    is_fake,
    is_wrapped,
    is_zero_stand_in,
    shard_of,
    stored_count,
    stored_values,
    unobserved,
)
from graphwidget.tensors.torch.device_stats import can_reduce, reduce_on_device, stats_from
from graphwidget.tensors.torch.stats import host_summary, widened
from graphwidget.tensors.torch.transfers import host_tensor

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_STORAGE_TOKENS: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def local_part(tensor: torch.Tensor) -> Any:
    """The tensor whose numbers stand for `tensor`: of a DTensor, this rank's shard."""
    if type(tensor) in PLAIN_TYPES:
        return tensor
    tensor = shard_of(tensor)
    # The result of a collective that the user started; waiting for it starts none.
    return tensor.trigger_wait() if hasattr(tensor, "trigger_wait") else tensor


def has_numbers(tensor: torch.Tensor) -> bool:
    if tensor.is_meta or is_wrapped(tensor):
        return False
    return type(tensor) in PLAIN_TYPES or not (
        is_fake(tensor) or isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)  # type: ignore[attr-defined]
    )


def storage_of(tensor: torch.Tensor) -> Any:
    """The memory of an ordinary strided tensor; None for any other."""
    if type(tensor) not in PLAIN_TYPES:
        tensor = local_part(tensor)
        if dispatches_in_python(tensor):
            return None
    if tensor.is_nested or tensor.is_quantized or is_zero_stand_in(tensor):
        return None
    try:
        return tensor.untyped_storage()
    except RuntimeError:  # Sparse, or wrapped by vmap or grad.
        return None


def describe(tensor: torch.Tensor, storage_token: object = None) -> Description:
    """Call it where `unobserved` holds. Give a token only for numbers in ordinary memory."""
    local = tensor if type(tensor) in PLAIN_TYPES else local_part(tensor)
    as_tuple = _shared if type(local) is torch.Tensor else tuple  # Others' sizes may be symbols.
    return Description(
        _ragged_shape(local) if local.is_nested else as_tuple(local.shape),
        _text(local.dtype),
        "cpu" if local.is_cpu else _text(local.device),
        None if storage_token is None else local.data_ptr() or None,
        storage_token,
        None if local is tensor else _placement(tensor),
    )


@lru_cache(maxsize=1024)
def _shared(shape: torch.Size) -> tuple[int, ...]:
    """A long run has few distinct shapes."""
    return tuple(shape)


def copy_size(tensor: torch.Tensor) -> int:
    """The bytes that `snapshot` allocates."""
    if tensor.layout is torch.strided or tensor.is_nested or tensor.is_mkldnn:
        return int(tensor.numel() * tensor.element_size())
    values = stored_values(tensor)
    return int(values.numel() * values.element_size() + 8 * tensor.dim() * stored_count(tensor))


class TorchLibrary(ArrayLibrary):
    def describe(self, array: Any) -> Description:
        with unobserved():
            storage = storage_of(array) if self.has_numbers(array) else None
            token = None if storage is None else _STORAGE_TOKENS.setdefault(storage, object())
            return describe(array, token)

    def has_numbers(self, array: Any) -> bool:
        with unobserved():
            return has_numbers(local_part(array))

    def snapshot(self, array: Any) -> Any:
        with unobserved():
            local = local_part(array)
            return host_tensor(materialized(local)) if has_numbers(local) else None

    def to_numpy(self, array: Any, index: Index = ()) -> NDArray[Any]:
        """May be a view, which forbids resizing for good: never give it the user's memory."""
        with unobserved():
            if _is_ordinary(array):
                return cast("NDArray[Any]", array.numpy()[(*index, ...)])
            tensor = readable(array)
            window = _sparse_window(tensor, index) if tensor.is_sparse else window_of(tensor, index)
            window = window if window.is_cpu else host_tensor(window)
            result: NDArray[Any] = widened(window).numpy(force=True)
            return result

    def summarize(self, array: Any) -> Stats | None:
        with unobserved():
            tensor = array if _is_ordinary(array) else readable(array)
            if is_reduced_on_device(tensor):
                return stats_from(*reduce_on_device(tensor))
            return host_summary(tensor if tensor.is_cpu else host_tensor(tensor))


def is_reduced_on_device(tensor: torch.Tensor) -> bool:
    """Takes what `readable` gives."""
    return not (tensor.is_cpu or tensor.is_sparse) and can_reduce(tensor)


def materialized(tensor: torch.Tensor) -> Any:
    """With memory behind it, if only one element."""
    if not is_zero_stand_in(tensor):
        return tensor
    return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)


def _is_ordinary(tensor: torch.Tensor) -> bool:
    """Whether NumPy can view it as it is, which saves most of a small tensor's time."""
    return bool(
        type(tensor) is torch.Tensor
        and tensor.dtype is torch.float32
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_neg() or tensor.requires_grad)
        and not is_zero_stand_in(tensor)
    )


def readable(tensor: torch.Tensor) -> Any:
    """A detached strided or COO tensor with the same numbers. Ragged rows are padded with 0."""
    tensor = materialized(local_part(tensor)).detach()
    if tensor.is_nested:
        return _padded(tensor)
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor.is_mkldnn:
        return tensor.to_dense()
    if tensor.layout is not torch.strided:
        return tensor.to_sparse_coo().coalesce()
    if type(tensor) not in PLAIN_TYPES:
        # A subclass that wraps other tensors has no memory of its own, but can fill some.
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        dense.copy_(tensor)
        return dense
    return tensor


def window_of(tensor: torch.Tensor, index: Index) -> Any:
    if all(isinstance(item, int) or (item.step or 1) > 0 for item in index):
        return tensor[(*index, ...)]
    return _select(tensor, index)


def _sparse_window(tensor: torch.Tensor, index: Index) -> Any:
    return _select(tensor, index).to_dense()


def _select(tensor: torch.Tensor, index: Index) -> Any:
    """Indexing where slices do not work: on sparse tensors, and backwards."""
    for axis, item in reversed(list(enumerate(index))):
        if isinstance(item, slice):
            positions = torch.arange(tensor.shape[axis], device="cpu").numpy()[item].copy()
            tensor = tensor.index_select(axis, torch.from_numpy(positions).to(tensor.device))
        else:
            tensor = tensor.select(axis, item)
    return tensor


def _ragged_shape(tensor: torch.Tensor) -> tuple[int | None, ...]:
    if tensor.is_meta:
        return tuple(size if isinstance(size, int) else None for size in tensor.shape)
    shapes = [row.shape for row in tensor.unbind()]
    return (len(shapes), *(max(sizes) for sizes in zip(*shapes, strict=True)))


def _padded(tensor: torch.Tensor) -> Any:
    shape = cast("tuple[int, ...]", _ragged_shape(tensor))
    dense: Any = torch.zeros(shape, dtype=tensor.dtype, device=tensor.device)
    for position, row in enumerate(tensor.unbind()):
        dense[(position, *map(slice, row.shape))] = row
    return dense


def _placement(tensor: Any) -> str | None:
    if not hasattr(tensor, "placements"):
        return None
    placements = ", ".join(map(repr, tensor.placements))
    return f"{placements} of {tuple(tensor.shape)} on ranks {tensor.device_mesh.mesh.tolist()}"


@cache
def _text(dtype_or_device: Any) -> str:
    return str(dtype_or_device).removeprefix("torch.")


LIBRARY = TorchLibrary()
