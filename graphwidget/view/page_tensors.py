"""The whole tensors that an exported page carries: those that the reader will look at first."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from graphwidget.analysis.attention import is_fused_attention
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node, Value
from graphwidget.tensors import Tensor
from graphwidget.view.frame import Frame
from graphwidget.view.inspector.page_labels import PageLabels
from graphwidget.view.profile import profile
from graphwidget.view.requests import read_numbers
from graphwidget.view.wire.packet import pack

# Each embedded tensor also brings its histogram.
BYTES_PER_TENSOR = 512
PARTS = ("value", "grad", "attention")


class _Candidate(NamedTuple):
    rank: int
    size: int
    frame: Frame
    row: int
    part: str
    side: str


def tensors_packets(
    frames: list[Frame], settings: dict[str, Any], max_bytes: int
) -> dict[str, bytes]:
    """As many as fit, by rank, and within a rank the smallest first; and their labels."""
    index: dict[str, Any] = {}
    body, labels = bytearray(), PageLabels()
    problems: dict[str, str] = {}
    candidates = (each for frame in frames for each in _candidates(frame, settings, problems))
    for _, size, frame, row, part, side in sorted(candidates, key=lambda entry: entry[:2]):
        if len(body) + size + BYTES_PER_TENSOR * (len(index) + 1) > max_bytes:
            continue
        try:
            array = read_numbers(frame.tensor(row, part, side))
        except GraphWidgetError:
            continue
        index[_key(frame, row, part, side)] = {
            "dtype": array.dtype.name,
            "shape": array.shape,
            "start": len(body),
            "profile": profile(array, frame.mask(row, part, side)),
            "labels": labels.add(frame, row, part, side, array),
        }
        body += array.tobytes()
    return {
        "tensors": pack(index, bytes(body), level=1),
        "texts": pack({"tables": labels.tables.items(), "problems": problems}),
    }


def _key(frame: Frame, row: int, part: str, side: str) -> str:
    return f"{'' if frame.step is None else frame.step}/{side}/{row}/{part}"


def _candidates(
    frame: Frame, settings: dict[str, Any], problems: dict[str, str]
) -> Iterator[_Candidate]:
    """`problems` is told why an op has no attention maps."""
    groups = _first_groups(frame, settings)
    ranks = {key: rank for rank, group in reversed(list(enumerate(groups))) for key in group}
    sides = ("b", "a", "diff") if frame.comparison else ("b",)
    for (row, value), part, side in itertools.product(enumerate(frame.values), PARTS, sides):
        if part == "attention" and not _has_attention(value):
            continue
        try:
            tensor = frame.tensor(row, part, side)
        except GraphWidgetError as error:
            if part == "attention":
                problems[_key(frame, row, part, side)] = str(error)
            continue
        if tensor.state in ("kept", "live"):
            rank = len(groups) + (value.producer.kind == "parameter")
            rank = ranks.get((value, part), rank)
            yield _Candidate(rank, _wire_bytes(tensor), frame, row, part, side)


def _first_groups(frame: Frame, settings: dict[str, Any]) -> list[list[tuple[Value, str]]]:
    """What is selected or expanded, what a banner leads to, inputs, outputs and maps."""
    graph, comparison = frame.graph, frame.comparison
    ids = [settings.get("selected"), *(settings.get("expanded") or ())]
    shown = [value for i in ids if i is not None and i in graph for value in graph[i].outputs]
    cluster = graph.clusters.get(settings.get("selected_cluster") or "")
    faults: list[Node | None] = [
        frame.finding.node if frame.finding else None,
        graph.error.node if graph.error else None,
        comparison.first if comparison else None,
    ]
    operands = [v for n in faults if n for v in n.inputs if v.producer.kind != "parameter"]
    groups = [
        ([*shown, *(cluster.outputs if cluster else ())], PARTS),
        ([value for node in faults if node for value in node.outputs], PARTS),
        ([*graph.inputs, *graph.outputs], PARTS[:1]),
        (operands, PARTS),
        (list(filter(_has_attention, frame.values)), PARTS[2:]),
    ]
    return [list(itertools.product(values, parts)) for values, parts in groups]


def _has_attention(value: Value) -> bool:
    return value.index == 0 and is_fused_attention(value.producer)


def _wire_bytes(tensor: Tensor) -> int:
    shape, dtype = tensor.description[:2]
    plain = dtype is not None and dtype in np.sctypeDict and dtype != "float16"
    width = np.dtype(dtype).itemsize if plain else 4
    return math.prod(cast(tuple[int, ...], shape)) * width
