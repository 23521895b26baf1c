"""Large graphs with everything open, from the trace to the frames of the exported page."""

import gc
import gzip
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import Browser, Page

import graphwidget as gw
from benchmarks import models
from benchmarks.browser import fresh_page, running_browser
from benchmarks.timing import MB, Row, alone, in_turns, ratio_row
from graphwidget.view.assets import read_asset

PAN = [{"deltaY": 60, "deltaX": 0.5}] * 120
ZOOM = [{"deltaY": way * 10, "ctrlKey": True} for way in (1, -1) for _ in range(60)]
VIZ_CAP = 150
"""One viz.js run is given up after this many times our own time."""


@contextmanager
def _exporter() -> Iterator[Callable[[gw.Graph], str]]:
    """Yields a function from a graph to the address of its page."""
    with tempfile.TemporaryDirectory() as folder:

        def export(graph: gw.Graph) -> str:
            path = Path(tempfile.mkdtemp(dir=folder), "page.html")
            graph.save(path, max_bytes=0)
            return path.as_uri()

        yield export


def _click(page: Page, selector: str) -> float:
    return page.locator(selector).last.evaluate("element => probes.settleAndPaint(element)")


def _open_all(page: Page, address: str) -> dict[str, float]:
    page.goto(address)
    first = page.evaluate("probes.firstPicture")
    return {"first": first, "ready": first + _click(page, "[aria-label='Open all']")}


def _load(browser: Browser, address: str) -> dict[str, float]:
    with fresh_page(browser) as page:
        return _open_all(page, address)


def _use(browser: Browser, address: str) -> dict[str, float]:
    with fresh_page(browser) as page:
        found = _open_all(page, address)
        toggles = page.locator("[aria-expanded=true] [data-action=toggle]")
        key = toggles.last.evaluate("element => element.closest('[data-key]').dataset.key")
        toggle = f'[data-key="{key}"] [data-action=toggle]'
        found["toggle"] = statistics.median(_click(page, toggle) for _ in range(10))
        found["pan"] = page.evaluate("turns => probes.wheel(turns)", PAN)
        found["zoom"] = page.evaluate("turns => probes.wheel(turns)", ZOOM)
        found["task"] = page.evaluate("start => probes.longestTaskSince(start)", found["first"])
        found["loading task"] = page.evaluate("probes.longestTaskSince(0)")
        debugger = page.context.new_cdp_session(page)
        debugger.send("HeapProfiler.collectGarbage")
        heap = debugger.send("Runtime.getHeapUsage")
        return found | {"memory": (heap["usedSize"] + heap["backingStorageSize"]) / MB}


def _trace_and_view(build: Callable[[int], models.Case], ops: int) -> dict[str, float]:
    gw.GraphView(gw.trace(*build(100)))
    case, process = build(ops), psutil.Process()
    memory, start = process.memory_info().rss, time.process_time()
    view = gw.GraphView(gw.trace(*case))
    seconds, memory = time.process_time() - start, process.memory_info().rss - memory
    view.close()
    return {"seconds": seconds, "memory": memory / MB}


def scale() -> Iterator[Row]:
    for build in (models.nested, models.flat):
        work = f"100,000 ÷ 10,000 ops, {build.__name__}"
        sizes = {n: partial(alone, _trace_and_view, build, n) for n in (100_000, 10_000)}
        large, small = in_turns(sizes).values()
        for key, title, unit in (("seconds", "time", "s"), ("memory", "memory", "MiB")):
            yield ratio_row(f"{work}: Python {title}", large[key], small[key], unit, "≤ 12")

        with _exporter() as export, running_browser() as browser:
            pages = {n: export(gw.trace(*build(n))) for n in (100_000, 10_000, 1_000)}
            uses = {n: partial(_use, browser, address) for n, address in pages.items()}
            large, small, least = in_turns(uses).values()
        yield ratio_row(f"{work}: page ready", large["ready"], small["ready"], "s", "≤ 12")
        yield ratio_row(f"{work}: page memory", large["memory"], small["memory"], "MiB", "≤ 12")
        for key in ("pan", "zoom", "toggle"):
            title = f"100,000 ÷ 1,000 ops, {build.__name__}: {key}"
            yield ratio_row(title, large[key] * 1e3, least[key] * 1e3, "ms", "≤ 2")
        task = f"{large['task'] * 1e3:.0f} ms" if large["task"] > 0.05 else "under 50 ms"
        yield Row(f"100,000 ops, {build.__name__}: longest task", task, "≤ 100 ms")
        task = f"{large['loading task'] * 1e3:.0f} ms"
        yield Row(f"100,000 ops, {build.__name__}: longest task, with loading", task, "≤ 200 ms")


def _timed_trace(case: models.Case) -> tuple[gw.Graph, float]:
    gc.collect()  # Or the graphs of earlier parts may be freed inside the timed call.
    start = time.process_time()
    return gw.trace(*case), time.process_time() - start


def llama() -> Iterator[Row]:
    graphs = {layers: gw.trace(*models.llama(layers)) for layers in (12, 32, 126)}
    with _exporter() as export, running_browser() as browser:
        loads = {layers: partial(_load, browser, export(g)) for layers, g in graphs.items()}
        ready = {layers: found["ready"] for layers, found in in_turns(loads, rounds=5).items()}
        engine = gzip.decompress(read_asset("engine.js.gz")).decode()
        job = [engine, graphs[32].to_dot(constants=False), VIZ_CAP * ready[32]]
        with fresh_page(browser) as page:
            page.goto(export(gw.Graph()))
            whole: Any = page.evaluate("job => probes.vizRun(...job)", job)
    ops = {layers: sum(node.kind == "op" for node in g) for layers, g in graphs.items()}
    work = f"Llama, 32 layers, {ops[32]:,} ops: one viz.js run ({whole['status']}) ÷ page ready"
    yield ratio_row(work, whole["seconds"], ready[32], "s", "≥ 100")
    work = f"Llama, 126 layers ({ops[126]:,} ops) ÷ 12 layers: page ready"
    yield ratio_row(work, ready[126], ready[12], "s", "≤ 4")


def shapes() -> Iterator[Row]:
    cases = {
        "Llama of 405B shape, on the meta device": partial(models.llama, 126),
        "SmolLM2-135M (or else GPT-2), 512 tokens": models.smol,
        "256 experts": partial(models.experts, 256),
        "A concat of 1,000 inputs": partial(models.concat, 1000),
    }
    with _exporter() as export, running_browser() as browser:
        for name, load in cases.items():
            graph, seconds = _timed_trace(load())
            found = in_turns({name: partial(_load, browser, export(graph))})[name]
            figures = f"{seconds:.1f} s, {found['first']:.1f} s, {found['ready']:.1f} s"
            yield Row(f"{name}, {len(graph):,} nodes: trace, first picture, all open", figures)
