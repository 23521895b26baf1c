"""Encodes the statistics and previews of many tensors as one table of doubles."""

import math
import struct
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphwidget.errors import GraphWidgetError
from graphwidget.tensors import Stats, Tensor, read_together
from graphwidget.view.wire.packet import Table, wire_array
from graphwidget.view.wire.structure import LARGEST_EXACT_DOUBLE

STATES = ("kept", "live", "changed", "dropped", "text")
# Gap since the last slot, state, pending, storage, preview layout, address, then the statistics.
RECORD = struct.Struct("<14d")
NO_STATS = (math.nan,) * 8


class Summaries(NamedTuple):
    header: dict[str, Any]
    body: bytes
    pending: list[Tensor]
    """The weights and files that were not read."""


def encode_summaries(slots: Sequence[Tensor | None], *, read_deferred: bool) -> Summaries:
    """js/src/protocol/decode-summaries.ts is the mirror."""
    with read_together(slots, summarize=read_deferred):
        return _encode(slots, read_deferred)


def _encode(slots: Sequence[Tensor | None], read_deferred: bool) -> Summaries:
    sharers = Counter(tensor.description.storage for tensor in slots if tensor is not None)
    storages: Table[Any] = Table()
    layouts: Table[tuple[str, tuple[int, ...]]] = Table()
    dtype_names: dict[np.dtype[Any], str] = {}
    records: list[bytes] = []
    previews: list[bytes] = []
    texts: dict[int, str] = {}
    exact_ranges: dict[int, list[str]] = {}
    pending: list[Tensor] = []
    previous_slot = 0

    for slot, tensor in enumerate(slots):
        if tensor is None or (state := tensor.state) == "absent":
            continue
        waits = tensor.deferred and not read_deferred
        stats, preview, text = None, None, tensor.text
        if waits:
            pending.append(tensor)
        else:
            try:
                stats, preview = tensor.stats, tensor.preview
            except GraphWidgetError as error:
                text = f"Cannot be read: {error}"

        layout = -1
        if preview is not None and (numbers := wire_array(preview)) is not None:
            # dtype.name is slow enough to matter at 100,000 values.
            name = dtype_names.get(numbers.dtype) or dtype_names.setdefault(
                numbers.dtype, numbers.dtype.name
            )
            layout = layouts.add((name, numbers.shape))
            previews.append(numbers.tobytes())
        elif preview is not None:
            whole = tensor.read()
            text = np.array2string(preview if whole is None else whole, threshold=64)
        if text is not None:
            state, texts[slot] = "text", text
        if stats is not None and _needs_exact_range(stats):
            exact_ranges[slot] = [str(stats.min), str(stats.max)]

        address, storage = tensor.description.address, tensor.description.storage
        shared = storages.add(storage) if storage is not None and sharers[storage] > 1 else -1
        place = address if address and address <= LARGEST_EXACT_DOUBLE else -1
        facts = slot - previous_slot, STATES.index(state), waits, shared, layout, place
        records.append(RECORD.pack(*facts, *_stats_fields(stats)))
        previous_slot = slot

    header = {
        "count": len(records),
        "layouts": layouts.items(),
        "texts": texts,
        "exactRanges": exact_ranges,
    }
    body = b"".join(records + previews)
    return Summaries(header, body + bytes(-len(body) % 8), pending)


def _needs_exact_range(stats: Stats) -> bool:
    return any(
        isinstance(end, int) and abs(end) > LARGEST_EXACT_DOUBLE for end in (stats.min, stats.max)
    )


def _stats_fields(stats: Stats | None) -> tuple[float, ...]:
    if stats is None:
        return NO_STATS
    moments = stats.min, stats.max, stats.mean, stats.std, stats.norm
    return *[math.nan if m is None else m for m in moments], stats.nan, stats.inf, stats.zeros
