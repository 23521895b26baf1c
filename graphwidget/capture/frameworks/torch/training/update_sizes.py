"""How far an update moved each weight. The arithmetic is the host's, piece by piece."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from graphwidget.tensors.torch.arrays import LIBRARY, local_part
from graphwidget.tensors.torch.compat import unobserved
from graphwidget.tensors.torch.transfers import HostCopy, pieces, to_host

PIECE_ELEMENTS = 1 << 20
# Copies of this many elements are queued before the device is waited for.
BATCH_ELEMENTS = 1 << 24


def update_norms(pairs: Sequence[tuple[Any, Any]]) -> list[float]:
    """For each weight and its earlier copy on the host, the norm of the difference, or NaN."""
    norms = [0.0] * len(pairs)
    with unobserved():
        for batch in _batches(pairs):
            for index, now, before in batch:
                norms[index] = math.hypot(norms[index], _distance(now.wait(), before))
    return norms


def _batches(pairs: Sequence[tuple[Any, Any]]) -> Iterator[list[tuple[int, HostCopy, Any]]]:
    batch, size = [], 0
    for index, (weight, before) in enumerate(pairs):
        for new, old in pieces(PIECE_ELEMENTS, local_part(weight).detach(), before):
            batch.append((index, HostCopy(new) if new.is_cpu else to_host(new), old))
            size += new.numel()
            if size >= BATCH_ELEMENTS:
                yield batch
                batch, size = [], 0
    yield batch


def _distance(now: Any, before: Any) -> float:
    if now is None:
        return math.nan
    wide = torch.promote_types(before.dtype, torch.float32)
    stats = LIBRARY.summarize(now.to(wide) - before.to(wide))
    return math.nan if stats is None or stats.nan or stats.inf else stats.norm or 0.0
