"""Makes a graph again from what the history keeps of a step: statistics and previews."""

import gzip
import json
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphwidget.analysis.copying import GraphCopy
from graphwidget.collector import paused_collector
from graphwidget.model import Graph, facts
from graphwidget.tensors import KeptTensor, Stats, SummaryTensor, Tensor, library_of
from graphwidget.view.wire.structure import values_in_row_order
from graphwidget.view.wire.summaries import RECORD


@paused_collector()
def without_numbers(graph: Graph) -> Graph:
    """A copy that holds no tensor alive."""
    copy = GraphCopy(graph)
    for cluster in graph.clusters.values():
        copy.copy_cluster(cluster, copy.clusters[cluster.parent])
    copy.fill(graph.nodes, lambda node: copy.clusters[node.cluster])
    for value in copy.values.values():
        value.tensor = Tensor(value.tensor.description)
        value.grad_tensor = None
        facts.UPDATE_RATIO.set(value, None)
    return copy.graph


def with_summaries(structure: Graph, numbers: bytes) -> Graph:
    """A copy of `structure` with the summaries in a packet of `encode_numbers`."""
    graph = without_numbers(structure)
    values = values_in_row_order(graph)
    for slot, stats, preview in _summaries(numbers):
        value = values[slot // 2]
        description = value.tensor.description
        tensor: Tensor = SummaryTensor(description, stats, preview)
        if preview is not None and preview.shape == description.shape:
            tensor = KeptTensor(description, preview, library_of(preview))
        if slot % 2:
            value.grad_tensor = tensor
        else:
            value.tensor = tensor
    return graph


def statistics_in(packet: bytes) -> tuple[dict[int, Stats | None], dict[int, float]]:
    """The statistics by slot, and the update ratios by row."""
    raw = gzip.decompress(packet)
    header = json.loads(raw[4 : 4 + struct.unpack_from("<I", raw)[0]])
    ratios = header["annotations"]["value"].get(facts.UPDATE_RATIO.name, {})
    stats = {slot: found for slot, found, _ in _summaries(packet)}
    return stats, {int(row): float(ratio) for row, ratio in ratios.items()}


def _summaries(packet: bytes) -> Iterator[tuple[int, Stats | None, NDArray[Any] | None]]:
    raw = gzip.decompress(packet)
    start = 4 + struct.unpack_from("<I", raw)[0]
    header = json.loads(raw[4:start])["summaries"]
    slot, offset = 0, start + header["count"] * RECORD.size
    for fields in RECORD.iter_unpack(raw[start:offset]):
        slot += int(fields[0])
        preview = None
        if (layout := int(fields[4])) >= 0:
            dtype, shape = header["layouts"][layout]
            preview = np.frombuffer(raw, dtype, math.prod(shape), offset).reshape(shape).copy()
            offset += preview.nbytes
        yield slot, _stats(fields[-8:], header["exactRanges"].get(str(slot))), preview


def _stats(fields: tuple[float, ...], exact_range: list[str] | None) -> Stats | None:
    if math.isnan(fields[-1]):
        return None
    low, high, mean, std, norm = (None if math.isnan(field) else field for field in fields[:5])
    if exact_range:
        low, high = map(int, exact_range)
    nan, inf, zeros = map(int, fields[5:])
    return Stats(low, high, mean, std, norm, nan, inf, zeros)
