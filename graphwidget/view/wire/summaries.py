"""Encodes the statistics and previews of many tensors as one table of doubles."""

import math
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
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
    encoder = SummaryEncoder(slots)
    encoder.add(range(len(slots)), read_deferred=read_deferred)
    return encoder.finish()


def encode_some(slots: Sequence[Tensor | None], chosen: Iterable[int]) -> Summaries:
    """Without records for the other slots."""
    places = sorted({*chosen})
    encoder = SummaryEncoder(slots, among=[slots[place] for place in places])
    encoder.add(places, read_deferred=True)
    return encoder.finish()


def encode_presence(slots: Sequence[Tensor | None]) -> str:
    """A digit for each slot: no numbers, numbers, or only statistics. No tensor is read."""
    return "".join(
        ["0" if t is None or type(t) is Tensor else "2" if t.is_summary else "1" for t in slots]
    )


class SummaryEncoder:
    """Takes the slots in rising order, in as many pieces as the caller likes."""

    def __init__(
        self, slots: Sequence[Tensor | None], among: Sequence[Tensor | None] | None = None
    ) -> None:
        self._slots = slots
        present = filter(None, slots if among is None else among)
        self._sharers = Counter(tensor.description.storage for tensor in present)
        self._storages: Table[Any] = Table()
        self._layouts: Table[tuple[str, tuple[int, ...]]] = Table()
        self._dtype_names: dict[np.dtype[Any], str] = {}
        self._records, self._previews = bytearray(), bytearray()
        self._texts: dict[int, str] = {}
        self._exact_ranges: dict[int, list[str]] = {}
        self._pending: list[Tensor] = []
        self._last_slot = 0

    def add(self, places: Sequence[int], *, read_deferred: bool) -> None:
        tensors = [self._slots[place] for place in places]
        with read_together(tensors, summarize=read_deferred):
            for slot, tensor in zip(places, tensors, strict=True):
                if tensor is not None and (state := tensor.state) != "absent":
                    self._add(slot, tensor, state, tensor.deferred and not read_deferred)

    def finish(self) -> Summaries:
        header = {
            "count": len(self._records) // RECORD.size,
            "layouts": self._layouts.items(),
            "texts": self._texts,
            "exactRanges": self._exact_ranges,
        }
        padding = bytes(-len(self._previews) % 8)
        return Summaries(header, b"".join((self._records, self._previews, padding)), self._pending)

    def _add(self, slot: int, tensor: Tensor, state: str, waits: bool) -> None:
        stats, preview, text = None, None, tensor.text
        if waits:
            self._pending.append(tensor)
        else:
            try:
                stats, preview = tensor.stats, tensor.preview
            except GraphWidgetError as error:
                text = f"Cannot be read: {error}"

        layout = -1
        if preview is not None and (numbers := wire_array(preview)) is not None:
            # dtype.name is slow enough to matter at 100,000 values.
            if (name := self._dtype_names.get(numbers.dtype)) is None:
                name = self._dtype_names[numbers.dtype] = numbers.dtype.name
            layout = self._layouts.add((name, numbers.shape))
            self._previews += numbers.tobytes()
        elif preview is not None:
            whole = tensor.read()
            text = np.array2string(preview if whole is None else whole, threshold=64)
        if text is not None:
            state, self._texts[slot] = "text", text
        if stats is not None and _needs_exact_range(stats):
            self._exact_ranges[slot] = [str(stats.min), str(stats.max)]

        address, storage = tensor.description.address, tensor.description.storage
        is_shared = storage is not None and self._sharers[storage] > 1
        shared = self._storages.add(storage) if is_shared else -1
        place = address if address and address <= LARGEST_EXACT_DOUBLE else -1
        facts = slot - self._last_slot, STATES.index(state), waits, shared, layout, place
        self._records += RECORD.pack(*facts, *_stats_fields(stats))
        self._last_slot = slot


def _needs_exact_range(stats: Stats) -> bool:
    return any(
        isinstance(end, int) and abs(end) > LARGEST_EXACT_DOUBLE for end in (stats.min, stats.max)
    )


def _stats_fields(stats: Stats | None) -> tuple[float, ...]:
    if stats is None:
        return NO_STATS
    moments = stats.min, stats.max, stats.mean, stats.std, stats.norm
    return *[math.nan if m is None else m for m in moments], stats.nan, stats.inf, stats.zeros
