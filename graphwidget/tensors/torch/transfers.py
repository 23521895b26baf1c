"""Copies from an accelerator to the host that wait for nothing and borrow little of its memory.

Call all of it where `unobserved` holds.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import torch

PIECE_BYTES = 8 << 20
_FLAGS_PER_PAGE = 4096
_spare_flags: list[Any] = []


class Receipt:
    """Tells whether the copies that were queued before it have arrived.

    The device sets a byte on the host after them. Unlike an event, that can still be read once a
    device-side assert makes every call fail.
    """

    def __init__(self, device: Any) -> None:
        self._device = device
        self._arrived: bool | None = None
        self._flag = _new_flag()
        with suppress(torch.cuda.OutOfMemoryError):  # Then waiting will tell.
            _queue_copy(torch.ones((), dtype=torch.uint8, device=device), self._flag)

    def wait(self) -> bool:
        """False if the device failed first."""
        if self._arrived is None:
            try:
                if not self._flag:
                    synchronize(self._device)
                self._arrived = True
            except RuntimeError:
                self._arrived = bool(self._flag)
        return self._arrived


class HostCopy:
    """A tensor on the host, whose elements may be on their way."""

    def __init__(self, target: Any, receipt: Receipt | None = None) -> None:
        self.target = target
        self.receipt = receipt

    def wait(self) -> Any:
        """The tensor, or None if the device failed before it arrived."""
        return self.target if self.receipt is None or self.receipt.wait() else None

    def __reduce__(self) -> tuple[Any, ...]:
        return HostCopy, (self.wait(),)


def to_host(tensor: torch.Tensor) -> HostCopy:
    """The elements as they are now, whatever is done to `tensor` afterwards."""
    tensor = tensor.detach()
    if tensor.is_cpu:
        return HostCopy(tensor.clone())
    is_dense = tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)
    if type(tensor) is not torch.Tensor or not is_dense:
        return HostCopy(tensor.cpu())
    shape = tensor.shape
    for axis, step in enumerate(tensor.stride()):
        if not step and shape[axis] > 1:  # An expanded axis travels once.
            tensor = tensor.narrow(axis, 0, 1)
    target = torch.empty_like(tensor, device="cpu", pin_memory=_can_pin())
    if in_memory_order(tensor).is_contiguous() and not (tensor.is_conj() or tensor.is_neg()):
        _queue_copy(tensor, target)
    else:  # The device gathers these before it sends them.
        for into, piece in pieces(PIECE_BYTES // tensor.element_size(), target, tensor):
            _queue_copy(piece, into)
    return HostCopy(target.expand(shape), Receipt(tensor.device))


def all_to_host(tensors: Sequence[torch.Tensor]) -> list[HostCopy]:
    """For small tensors: one transfer for all that share a device and a dtype."""
    groups: dict[tuple[Any, Any], list[int]] = {}
    for position, tensor in enumerate(tensors):
        groups.setdefault((tensor.device, tensor.dtype), []).append(position)
    copies = {}
    for positions in groups.values():
        flat = [tensors[position].reshape(-1) for position in positions]
        joined = to_host(torch.cat(flat) if len(flat) > 1 else flat[0])
        parts = joined.target.split(list(map(len, flat)))
        for position, part in zip(positions, parts, strict=True):
            copies[position] = HostCopy(part.view(tensors[position].shape), joined.receipt)
    return [copies[position] for position in range(len(tensors))]


def host_tensor(tensor: torch.Tensor) -> Any:
    """A copy on the host, now. A device that has failed raises its own error."""
    copy = to_host(tensor).wait()
    return tensor.cpu() if copy is None else copy


def synchronize(device: Any) -> None:
    wait = getattr(getattr(torch, device.type, None), "synchronize", None)
    if wait is None or device.type == "mps":
        torch.empty(1, device=device).cpu()
    else:
        wait(device)


def in_memory_order(tensor: torch.Tensor) -> Any:
    """With its axes sorted so that it is contiguous, unless it has gaps or repeats."""
    return tensor if tensor.is_contiguous() else tensor.permute(_axes_by_stride(tensor))


def pieces(size: int, *tensors: Any) -> Iterator[tuple[Any, ...]]:
    """Matching views of tensors of one shape, of at most `size` elements, in the first's order."""
    if not tensors[0].is_contiguous():
        axes = _axes_by_stride(tensors[0])
        tensors = tuple(tensor.permute(axes) for tensor in tensors)
    count = tensors[0].numel()
    if count <= size:
        yield tensors
    elif all(tensor.is_contiguous() for tensor in tensors):
        yield from zip(*(tensor.view(-1).split(size) for tensor in tensors), strict=True)
    else:
        rows = size * len(tensors[0]) // count
        parts = (tensor.split(rows) if rows else tensor.unbind() for tensor in tensors)
        for part in zip(*parts, strict=True):
            yield from pieces(size, *part)


def _axes_by_stride(tensor: torch.Tensor) -> list[int]:
    return sorted(range(tensor.dim()), key=tensor.stride, reverse=True)


def _queue_copy(source: Any, target: Any) -> None:
    # MPS could go on writing to a target that has been freed.
    target.copy_(source, non_blocking=source.device.type != "mps")


def _new_flag() -> Any:
    if not _spare_flags:
        with torch.inference_mode(False):
            page = torch.zeros(
                _FLAGS_PER_PAGE, dtype=torch.uint8, device="cpu", pin_memory=_can_pin()
            )
            _spare_flags.extend(page.unbind())
    return _spare_flags.pop()


@cache
def _can_pin() -> bool:
    """CUDA and XPU copy in the background only to page-locked memory."""
    return bool(torch.cuda.is_initialized() or torch.xpu.is_initialized())
