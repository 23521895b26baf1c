"""The whole tensors that an exported page carries: those that the reader will look at first."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from graphwidget.errors import GraphWidgetError
from graphwidget.model import Node, Value
from graphwidget.tensors import Tensor
from graphwidget.view.frame import Frame
from graphwidget.view.profile import profile
from graphwidget.view.requests import read_numbers
from graphwidget.view.wire.packet import pack

# Each embedded tensor also brings its histogram.
BYTES_PER_TENSOR = 512
PARTS = ("value", "grad")


class _Candidate(NamedTuple):
    rank: int
    size: int
    frame: Frame
    row: int
    part: str
    side: str


def tensors_packet(frames: list[Frame], settings: dict[str, Any], max_bytes: int) -> bytes:
    """As many as fit, by rank, and within a rank the smallest first."""
    index: dict[str, Any] = {}
    body = bytearray()
    candidates = (candidate for frame in frames for candidate in _candidates(frame, settings))
    for _, size, frame, row, part, side in sorted(candidates, key=lambda entry: entry[:2]):
        if len(body) + size + BYTES_PER_TENSOR * (len(index) + 1) > max_bytes:
            continue
        try:
            array = read_numbers(frame.tensor(row, part, side))
        except GraphWidgetError:
            continue
        index[f"{'' if frame.step is None else frame.step}/{side}/{row}/{part}"] = {
            "dtype": array.dtype.name,
            "shape": array.shape,
            "start": len(body),
            "profile": profile(array, frame.mask(row, part, side)),
        }
        body += array.tobytes()
    return pack(index, bytes(body), level=1)


def _candidates(frame: Frame, settings: dict[str, Any]) -> Iterator[_Candidate]:
    groups = _first_groups(frame, settings)
    ranks = {key: rank for rank, group in reversed(list(enumerate(groups))) for key in group}
    sides = ("b", "a", "diff") if frame.comparison else ("b",)
    for (row, value), part, side in itertools.product(enumerate(frame.values), PARTS, sides):
        try:
            tensor = frame.tensor(row, part, side)
        except GraphWidgetError:
            continue
        if tensor.state in ("kept", "live"):
            rank = len(groups) + (value.producer.kind == "parameter")
            rank = ranks.get((value, part), rank)
            yield _Candidate(rank, _wire_bytes(tensor), frame, row, part, side)


def _first_groups(frame: Frame, settings: dict[str, Any]) -> list[list[tuple[Value, str]]]:
    """What is selected or expanded, what a banner leads to, and the inputs and outputs."""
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
    ]
    return [list(itertools.product(values, parts)) for values, parts in groups]


def _wire_bytes(tensor: Tensor) -> int:
    shape, dtype = tensor.description[:2]
    plain = dtype is not None and dtype in np.sctypeDict and dtype != "float16"
    width = np.dtype(dtype).itemsize if plain else 4
    return math.prod(cast(tuple[int, ...], shape)) * width
