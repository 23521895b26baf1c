"""Statistics that an accelerator reduces by itself, in small pieces and without float64.

No step depends on a number, since reading one would wait for the device.
"""

import math
from typing import Any

import torch

from graphwidget.tensors.stats import Stats
from graphwidget.tensors.torch.stats import pooled, widened
from graphwidget.tensors.torch.transfers import pieces

# Its temporaries take about 20 MiB, and twice that for 64-bit elements.
DEVICE_CHUNK = 1 << 20


def can_reduce(tensor: torch.Tensor) -> bool:
    """These integers have few kernels."""
    return bool(tensor.numel()) and tensor.dtype not in (torch.uint16, torch.uint32, torch.uint64)


def reduce_on_device(*terms: Any) -> list[Any]:
    """What `stats_from` needs of the sum of `terms`: integers and floats, a row for each piece."""
    rows = [_reduce(sum(rest, first)) for first, *rest in pieces(DEVICE_CHUNK, *terms)]
    return [torch.stack(column) for column in zip(*rows, strict=True)]


def stats_from(integers: Any, floats: Any) -> Stats:
    lows, highs, groups = [], [], []
    nan = inf = zeros = 0
    for counts, moments in zip(integers.tolist(), floats.tolist(), strict=True):
        size, finite, nan_here, nonzero, *exact = counts
        nan, inf, zeros = nan + nan_here, inf + size - finite - nan_here, zeros + size - nonzero
        if finite:
            low, high, scale, centre, total, squares = moments
            low, high, offset = exact or (low, high, 0)
            rest = total / finite
            mean = offset + (centre + rest) * scale
            std = math.sqrt(max(squares / finite - rest * rest, 0.0)) * scale
            groups.append((finite, float(low), 0.0) if low == high else (finite, mean, std))
            lows.append(low)
            highs.append(high)
    if not groups:
        return Stats(None, None, None, None, None, nan, inf, zeros)
    return Stats(min(lows), max(highs), *pooled(groups), nan, inf, zeros)


def _reduce(piece: Any) -> tuple[Any, Any]:
    piece = widened(piece).reshape(-1)
    finite = piece.isfinite()
    counts = [finite.sum(), piece.isnan().sum(), (piece != 0).sum()]
    exact = []
    if piece.is_complex():
        piece = piece.abs()
    elif not piece.is_floating_point():
        low, high = piece.long().aminmax()
        # Centred while exact, so that float32 keeps the spread of large integers.
        exact = [low, high, (low >> 1) + (high >> 1) + 1]
        piece = piece.long() - exact[2]
    piece = piece if piece.dtype is torch.float64 else piece.float()
    low, high = piece.where(finite, math.inf).amin(), piece.where(finite, -math.inf).amax()
    # Scaled, so that the squares of extremes neither overflow nor vanish.
    largest = torch.maximum(low.abs(), high.abs())
    scale = largest.where((largest > 1e12) | ((largest < 1e-12) & (largest > 0)), 1.0)
    piece = piece.where(finite, 0.0).div_(scale)
    centre = piece.sum() / counts[0]
    piece = piece.sub_(centre).where(finite, 0.0)
    moments = [low, high, scale, centre, piece.sum(), piece.square_().sum()]
    size = counts[0].new_full((), piece.numel())
    return torch.stack([size, *counts, *exact]), torch.stack(moments)
