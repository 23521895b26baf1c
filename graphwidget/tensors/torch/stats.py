"""Statistics of a PyTorch tensor, reduced in float64 on the host."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.dlpack import to_dlpack

from graphwidget.tensors.stats import Stats, summarize
from graphwidget.tensors.torch.transfers import pieces

# A chunk's float64 copy stays in cache.
CPU_CHUNK = 1 << 16
_NARROW_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
# Below this share of the mean's square, the subtraction has lost digits: centre first.
_LOSSY_VARIANCE = 1e-2


def widened(tensor: torch.Tensor) -> Any:
    """`tensor` in a dtype that NumPy knows."""
    dtype = tensor.dtype
    if dtype is torch.bfloat16 or (dtype.is_floating_point and dtype.itemsize == 1):
        return tensor.float()
    return tensor.to(torch.complex64) if dtype is torch.complex32 else tensor


def host_summary(tensor: torch.Tensor) -> Stats | None:
    if tensor.is_sparse:
        return _with_zeros(host_summary(tensor.values()), tensor.numel(), tensor.values().numel())
    is_narrow = tensor.dtype in _NARROW_FLOATS and tensor.numel()
    stats = _of_finite_floats(_float32_chunks(tensor)) if is_narrow else None
    return stats or summarize(_borrowed(widened(tensor)))


def array_summary(array: NDArray[Any]) -> Stats | None:
    """What `host_summary` gives for a tensor with these elements."""
    is_narrow = array.dtype.kind == "f" and array.itemsize <= 4 and 0 < array.size <= CPU_CHUNK
    stats = _of_finite_floats([array.ravel("K")]) if is_narrow else None
    return stats or summarize(array)


def row_summaries(rows: NDArray[Any]) -> list[Stats | None]:
    """`array_summary` of each row of narrow floats, to the bit, in as few calls as one takes."""
    count, size = rows.shape
    every = np.arange(count)
    lows, highs = rows[every, rows.argmin(1)], rows[every, rows.argmax(1)]
    zeros = np.count_nonzero(rows == 0, axis=1)
    with np.errstate(all="ignore"):
        wide = rows.astype(np.float64)
        means = np.add.reduce(wide, axis=1) / size
        variances = _mean_squares(wide) - means * means
        if (lossy := variances < _LOSSY_VARIANCE * means * means).any():
            variances[lossy] = _mean_squares(wide[lossy] - means[lossy, None])
        columns = (column.tolist() for column in (lows, highs, means, np.sqrt(variances), zeros))
    root = math.sqrt(size)
    return [
        Stats(low, high, mean, std, math.hypot(mean, std) * root, 0, 0, zero)
        if math.isfinite(high - low)
        else summarize(rows[row])
        for row, (low, high, mean, std, zero) in enumerate(zip(*columns, strict=True))
    ]


def _mean_squares(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """As products of a row and a column, which NumPy sums in the order of `dot`."""
    sums = (rows[:, None, :] @ rows[:, :, None]).ravel()
    return cast(NDArray[np.float64], sums / rows.shape[1])


def _borrowed(tensor: torch.Tensor) -> NDArray[Any]:
    """A view for a moment. `numpy()` would forbid resizing the user's memory for good."""
    if tensor.dtype is torch.bool:  # DLPack in NumPy 1.24 has no bool.
        return _borrowed(tensor.view(torch.uint8)).view(np.bool_)
    return np.from_dlpack(cast(Any, _Export(tensor.resolve_conj().resolve_neg())))


class _Export:
    """`Tensor.__dlpack__` without its checks, which take longer than a small tensor's sums."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor

    def __dlpack__(self, **_: Any) -> Any:
        return to_dlpack(self._tensor)


def _of_finite_floats(chunks: Iterable[NDArray[Any]]) -> Stats | None:
    """The common case, or None. Squares of narrow floats cannot overflow float64."""
    low, high, zeros, groups = math.inf, -math.inf, 0, []
    for chunk in chunks:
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
        if variance < _LOSSY_VARIANCE * mean * mean:
            wide -= mean
            variance = float(wide.dot(wide)) / wide.size
        groups.append((wide.size, mean, math.sqrt(variance)))
    return Stats(low, high, *pooled(groups), 0, 0, zeros)


def _float32_chunks(tensor: torch.Tensor) -> Iterable[NDArray[np.float32]]:
    if tensor.dtype is torch.float32:
        if tensor.numel() <= CPU_CHUNK:
            return (_borrowed(tensor).ravel("K"),)
        if tensor.is_contiguous():
            flat = _borrowed(tensor).ravel()
            return [flat[start : start + CPU_CHUNK] for start in range(0, flat.size, CPU_CHUNK)]
    return (_borrowed(chunk.float().reshape(-1)) for (chunk,) in pieces(CPU_CHUNK, tensor))


def _with_zeros(stored: Stats | None, size: int, stored_count: int) -> Stats | None:
    unstored = size - stored_count
    if stored is None or not unstored:
        return stored
    finite = size - unstored - stored.nan - stored.inf
    groups = [(finite, stored.mean or 0.0, stored.std or 0.0), (unstored, 0.0, 0.0)]
    mean, std, norm = pooled(groups)
    low, high = min(stored.min or 0, 0), max(stored.max or 0, 0)
    return dataclasses.replace(
        stored, min=low, max=high, mean=mean, std=std, norm=norm, zeros=stored.zeros + unstored
    )


def pooled(groups: list[tuple[int, float, float]]) -> tuple[float, float, float]:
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
