"""Statistics of a PyTorch tensor, reduced in float64 on its own device."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.dlpack import to_dlpack

from graphwidget.tensors.stats import Stats, summarize

# On the CPU a chunk's float64 copy stays in cache; elsewhere, few kernels matter more.
CPU_CHUNK = 1 << 16
DEVICE_CHUNK = 1 << 23
_NARROW_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
# MPS has no float64, and these integers have few kernels.
_HOST_ONLY = ("mps", torch.uint16, torch.uint32, torch.uint64)


def widened(tensor: Any) -> Any:
    """`tensor` in a dtype that NumPy knows."""
    dtype = tensor.dtype
    if dtype is torch.bfloat16 or (dtype.is_floating_point and dtype.itemsize == 1):
        return tensor.float()
    return tensor.to(torch.complex64) if dtype is torch.complex32 else tensor


def in_memory_order(tensor: Any) -> Any:
    """With its axes sorted so that it is contiguous, unless it has gaps or repeats."""
    if tensor.is_contiguous():
        return tensor
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))


def start_summary(tensor: Any) -> Callable[[], Stats | None]:
    """Queue the reductions. Only the returned function waits for the device."""
    if tensor.is_sparse:
        unstored = tensor.numel() - tensor.values().numel()
        return partial(_with_zeros, start_summary(tensor.values()), tensor.numel(), unstored)
    if tensor.is_cpu or not tensor.numel() or {tensor.device.type, tensor.dtype} & {*_HOST_ONLY}:
        return partial(_known, host_summary(tensor.cpu()))
    return start_device_summary(tensor)


def host_summary(tensor: Any) -> Stats | None:
    return _of_finite_floats(tensor) or summarize(_borrowed(widened(tensor)))


def _borrowed(tensor: Any) -> NDArray[Any]:
    """A view for a moment. `numpy()` would forbid resizing the user's memory for good."""
    if tensor.dtype is torch.bool:  # DLPack in NumPy 1.24 has no bool.
        return _borrowed(tensor.view(torch.uint8)).view(np.bool_)
    return np.from_dlpack(cast(Any, _Export(tensor.resolve_conj().resolve_neg())))


class _Export:
    """`Tensor.__dlpack__` without its checks, which take longer than a small tensor's sums."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __dlpack__(self, **_: Any) -> Any:
        return to_dlpack(self._tensor)


def start_device_summary(tensor: Any) -> Callable[[], Stats]:
    """Takes no decision on the numbers, since each would wait for the device."""
    parts = [_reduce(chunk) for chunk in _chunks(tensor, DEVICE_CHUNK)]
    ranges, moments = (torch.stack(column) for column in zip(*parts, strict=True))
    return partial(_finish, ranges, moments)


def _known(stats: Stats | None) -> Stats | None:
    return stats


def _chunks(tensor: Any, size: int) -> Iterator[Any]:
    """Flat pieces in memory order. No more than one piece is ever copied."""
    tensor = in_memory_order(tensor)
    if tensor.numel() <= size:
        yield tensor.reshape(-1)
    elif tensor.is_contiguous():
        yield from tensor.view(-1).split(size)
    else:
        rows = size * len(tensor) // tensor.numel()
        for part in tensor.split(rows) if rows else tensor.unbind():
            yield from _chunks(part, size)


def _of_finite_floats(tensor: Any) -> Stats | None:
    """The common case, or None. Squares of narrow floats cannot overflow float64."""
    if tensor.dtype not in _NARROW_FLOATS or not tensor.numel():
        return None
    low, high, zeros, groups = math.inf, -math.inf, 0, []
    for chunk in _float32_chunks(tensor):
        # A call costs less in NumPy than in PyTorch, and argmin less than min.
        least, most = chunk.item(chunk.argmin()), chunk.item(chunk.argmax())
        if not math.isfinite(most - least):
            return None
        low, high = min(low, least), max(high, most)
        if least <= 0 <= most:
            zeros += int(np.count_nonzero(chunk == 0))
        wide = chunk.astype(np.float64)
        mean = float(np.add.reduce(wide)) / wide.size
        variance = float(wide.dot(wide)) / wide.size - mean * mean
        if variance < 1e-2 * mean * mean:  # The subtraction lost digits: centre first.
            wide -= mean
            variance = float(wide.dot(wide)) / wide.size
        groups.append((wide.size, mean, math.sqrt(variance)))
    return Stats(low, high, *_pooled(groups), 0, 0, zeros)


def _float32_chunks(tensor: Any) -> Iterable[NDArray[np.float32]]:
    if tensor.dtype is torch.float32:
        if tensor.numel() <= CPU_CHUNK:
            return (_borrowed(tensor).ravel("K"),)
        if tensor.is_contiguous():
            flat = _borrowed(tensor).ravel()
            return [flat[start : start + CPU_CHUNK] for start in range(0, flat.size, CPU_CHUNK)]
    return (_borrowed(chunk.float()) for chunk in _chunks(tensor, CPU_CHUNK))


def _reduce(chunk: Any) -> tuple[Any, Any]:
    chunk = widened(chunk)
    finite, nan = chunk.isfinite(), chunk.isnan()
    wide = chunk.to(torch.complex128).abs() if chunk.is_complex() else chunk.double()
    if chunk.is_floating_point() or chunk.is_complex():
        bounds = [wide.where(finite, math.inf).amin(), wide.where(finite, -math.inf).amax()]
    else:
        bounds = list(chunk.long().aminmax())
    wide = wide.where(finite, 0.0)
    # Scaled, so that the squares of float64 extremes neither overflow nor vanish.
    largest = wide.abs().amax()
    scale = largest.where((largest > 1e100) | ((largest < 1e-100) & (largest > 0)), 1.0)
    wide = wide / scale
    count = finite.sum()
    mean = wide.sum() / count
    std = ((wide - mean).where(finite, 0.0).square().sum() / count).sqrt()
    moments = [count, mean * scale, std * scale, nan.sum(), (~finite).sum(), (chunk == 0).sum()]
    return torch.stack(bounds), torch.stack([moment.double() for moment in moments])


def _finish(ranges: Any, moments: Any) -> Stats:
    rows = moments.tolist()
    nan, nonfinite, zeros = (int(sum(row[column] for row in rows)) for column in (3, 4, 5))
    groups = [(int(count), mean, std) for count, mean, std, *_ in rows if count]
    if not groups:
        return Stats(None, None, None, None, None, nan, nonfinite - nan, zeros)
    lows, highs = zip(*ranges.tolist(), strict=True)
    return Stats(min(lows), max(highs), *_pooled(groups), nan, nonfinite - nan, zeros)


def _with_zeros(finish: Callable[[], Stats | None], size: int, unstored: int) -> Stats | None:
    stored = finish()
    if stored is None or not unstored:
        return stored
    finite = size - unstored - stored.nan - stored.inf
    groups = [(finite, stored.mean or 0.0, stored.std or 0.0), (unstored, 0.0, 0.0)]
    mean, std, norm = _pooled(groups)
    low, high = min(stored.min or 0, 0), max(stored.max or 0, 0)
    return dataclasses.replace(
        stored, min=low, max=high, mean=mean, std=std, norm=norm, zeros=stored.zeros + unstored
    )


def _pooled(groups: list[tuple[int, float, float]]) -> tuple[float, float, float]:
    """Mean, spread and norm of groups that are each given by count, mean and spread."""
    if len(groups) == 1:
        count, mean, std = groups[0]
        return mean, std, math.hypot(mean, std) * math.sqrt(count)
    total = sum(count for count, _, _ in groups)
    first = groups[0][1]
    alike = all(mean == first for _, mean, _ in groups)
    centre = first if alike else math.fsum(count / total * mean for count, mean, _ in groups)
    weighted = [(math.sqrt(count / total), mean, std) for count, mean, std in groups]
    spread = math.hypot(*(math.hypot(w * std, w * mean - w * centre) for w, mean, std in weighted))
    return centre, spread, math.hypot(centre, spread) * math.sqrt(total)
