"""The exported page: one HTML file with the app, the engine and the numbers inside."""

from __future__ import annotations

import base64
import html
import json
import math
import os
from typing import Any

from graphwidget.capture.core.budget import checked_max_bytes
from graphwidget.formats.atomic import atomic_write
from graphwidget.model import Graph, facts
from graphwidget.view.assets import read_asset
from graphwidget.view.frame import Frame
from graphwidget.view.history import History
from graphwidget.view.inspector.meanings import encode_meanings
from graphwidget.view.page_tensors import tensors_packets
from graphwidget.view.settings import ViewSettings, own_direction
from graphwidget.view.variable_names import name_of
from graphwidget.view.wire.costs import encode_costs

PAGE_BYTES = 32 << 20
SNAPSHOT_BYTES = 4 << 20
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


def save_graph_page(
    graph: Graph, path: str | os.PathLike[str], *, max_bytes: int = PAGE_BYTES
) -> None:
    """The page of a view with default settings, made without opening a widget."""
    traits = ViewSettings.class_own_traits(sync=True)
    settings = {name: trait.default_value for name, trait in traits.items()}
    settings.update(expanded=[], open_clusters=[], direction=own_direction(graph) or "TB")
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
    names = {"" if frame.step is None else frame.step: name_of(frame.graph) for frame in whole}
    if latest.step is None and latest.comparison is None:
        names[""] = names[""] or "g"
    tensors = tensors_packets(list(whole), settings, max_bytes)
    data = {
        "settings": settings,
        "numbers": _base64(latest.numbers),
        "steps": [kept.key for kept in history.steps],
        "packets": {key: _base64(packet) for key, packet in packets.items()},
        **{name: _base64(packet) for name, packet in tensors.items()},
        "meanings": {frame.structure.key: _base64(encode_meanings(frame)) for frame in whole},
        "costs": {
            frame.structure.key: _base64(encode_costs(frame.graph, frame.step))
            for frame in whole
            if facts.DOT_STYLE.of(frame.graph) is None
        },
        "graphNames": names,
        "engine": _base64(read_asset("engine.js.gz")),
    }
    return TEMPLATE.format(
        policy=POLICY,
        title=html.escape(latest.graph.name),
        data=json.dumps(data).replace("<", "\\u003c"),
        licenses=html.escape(read_asset("licenses.txt").decode()),
        script=read_asset("page.js").decode().replace("<!--", "\\x3c!--"),
    )


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
