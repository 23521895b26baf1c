"""The exported page: one HTML file with the app, the engine and the numbers inside."""

from __future__ import annotations

import base64
import html
import itertools
import json
import math
import os
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from graphwidget.capture.budget import checked_max_bytes
from graphwidget.errors import GraphWidgetError
from graphwidget.formats.atomic import atomic_write
from graphwidget.model import Graph
from graphwidget.tensors import Tensor
from graphwidget.view.assets import read_asset
from graphwidget.view.frame import Frame
from graphwidget.view.history import History
from graphwidget.view.packet import pack
from graphwidget.view.profile import profile
from graphwidget.view.requests import read_numbers
from graphwidget.view.settings import DIRECTIONS, ViewSettings

PAGE_BYTES = 32 << 20
SNAPSHOT_BYTES = 4 << 20
# Each embedded tensor also brings its histogram.
BYTES_PER_TENSOR = 512
# A sanitizer keeps a frame's content, and a browser that shows the frame ignores it.
UNTRUSTED = (
    "This graph is hidden because the notebook is not trusted, or this viewer runs no scripts. "
    "Trust the notebook, or run the cell again."
)
SETTINGS = list(ViewSettings.class_own_traits(sync=True))
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; "
    "worker-src blob:; style-src 'unsafe-inline'; img-src data: blob:; connect-src data: blob:"
)
TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>html{{color-scheme:light dark}}html,body,main{{height:100%;margin:0}}</style>
</head>
<body>
<noscript>This graph needs JavaScript.</noscript>
<script id="data" type="application/json">{data}</script>
<script>{script}</script>
<template id="licenses">{licenses}</template>
</body>
</html>
"""


class Snapshot:
    """A page as a cell output."""

    def __init__(self, page: str, height: int, summary: str) -> None:
        self._page, self._height, self._summary = page, height, summary

    def _repr_html_(self) -> str:
        return (
            '<iframe title="graphwidget" sandbox="allow-scripts allow-downloads" '
            'allow="fullscreen *; clipboard-write *" '
            f'style="width:100%;height:{self._height}px;border:0" '
            f'srcdoc="{html.escape(self._page)}">{UNTRUSTED}</iframe>'
        )

    def __repr__(self) -> str:
        return self._summary


def own_direction(graph: Graph) -> str:
    """The direction that a DOT file's author chose."""
    direction = graph._dot.attrs.get("rankdir", "").upper() if graph._dot else ""
    return direction if direction in DIRECTIONS else "TB"


def save_graph_page(
    graph: Graph, path: str | os.PathLike[str], *, max_bytes: int = PAGE_BYTES
) -> None:
    """The page of a view with default settings, made without opening a widget."""
    traits = ViewSettings.class_own_traits(sync=True)
    settings = {name: trait.default_value for name, trait in traits.items()}
    settings.update(expanded=[], open_clusters=[], direction=own_direction(graph))
    settings.update(_opening={"folded": [], "serial": 0}, _focus=None, _custom_colors=None)
    save_page(page_html(Frame(graph), History(), settings, max_bytes), path)


def save_page(page: str, path: str | os.PathLike[str]) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


def page_html(latest: Frame, history: History, settings: dict[str, Any], max_bytes: int) -> str:
    """js/src/host/page-host.ts reads what this writes."""
    max_bytes = checked_max_bytes(max_bytes)
    latest.summarize(math.inf)
    packets = {**history.packets(), latest.structure.key: latest.structure.packet}
    whole = dict.fromkeys(filter(None, (history.first_nonfinite, latest)))
    data = {
        "settings": settings,
        "numbers": _base64(latest.numbers),
        "steps": [kept.key for kept in history.steps],
        "packets": {key: _base64(packet) for key, packet in packets.items()},
        "tensors": _base64(_tensors_packet(list(whole), max_bytes)),
        "engine": _base64(read_asset("engine.js.gz")),
    }
    return TEMPLATE.format(
        policy=POLICY,
        title=html.escape(latest.graph.name),
        data=json.dumps(data).replace("<", "\\u003c"),
        licenses=html.escape(read_asset("licenses.txt").decode()),
        script=read_asset("page.js").decode().replace("<!--", "\\x3c!--"),
    )


def _tensors_packet(frames: list[Frame], max_bytes: int) -> bytes:
    """As many whole tensors as fit, the smallest first."""
    index: dict[str, Any] = {}
    body = bytearray()
    for size, key, tensor in sorted(_readable(frames), key=lambda entry: entry[0]):
        if len(body) + size + BYTES_PER_TENSOR * (len(index) + 1) > max_bytes:
            break
        try:
            array = read_numbers(tensor)
        except GraphWidgetError:
            continue
        index[key] = {
            "dtype": array.dtype.name,
            "shape": array.shape,
            "start": len(body),
            "profile": profile(array, tensor.description.dtype),
        }
        body += array.tobytes()
    return pack(index, bytes(body), level=1)


def _readable(frames: list[Frame]) -> Iterator[tuple[int, str, Tensor]]:
    for frame in frames:
        step = "" if frame.step is None else frame.step
        sides = ("b", "a", "diff") if frame.comparison else ("b",)
        for row, part, side in itertools.product(
            range(len(frame.values)), ("value", "grad"), sides
        ):
            try:
                tensor = frame.tensor(row, part, side)
            except GraphWidgetError:
                continue
            if tensor.state in ("kept", "live"):
                yield _wire_bytes(tensor), f"{step}/{side}/{row}/{part}", tensor


def _wire_bytes(tensor: Tensor) -> int:
    shape, dtype = tensor.description[:2]
    plain = dtype is not None and dtype in np.sctypeDict and dtype != "float16"
    width = np.dtype(dtype).itemsize if plain else 4
    return math.prod(cast(tuple[int, ...], shape)) * width


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
