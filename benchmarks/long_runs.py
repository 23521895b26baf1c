"""Runs of very many small ops, where the cost of each node is all that counts."""

import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch

import graphwidget as gw
from benchmarks import models
from benchmarks.browser import fresh_page, running_browser, running_lab
from benchmarks.capture import peak_bytes
from benchmarks.timing import MB, Row, alone, medians, ratio_row
from tests.browser.lab import Notebook
from tests.browser.panels import search_box


class Passing(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _generation_times() -> dict[str, float]:
    generate, ids = models.generation()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.gw")
        gw.trace(generate, ids).save(path)
        contenders = {
            "plain": partial(generate, ids),
            "a mode that only passes calls on": partial(_passed_on, generate, ids),
            "trace": partial(gw.trace, generate, ids),
            "trace and GraphView": lambda: gw.GraphView(gw.trace(generate, ids)).close(),
            "load": partial(gw.load, path),
        }
        return medians(contenders, rounds=7)


def _passed_on(generate: Callable[[Any], Any], ids: Any) -> Any:
    with Passing():
        return generate(ids)


def _generation_sizes() -> tuple[int, int, int]:
    """Nodes, the bytes that the process grew by, and those that a new view starts with."""
    gw.trace(*models.generation(2))
    generate, ids = models.generation()
    generate(ids)
    gc.collect()
    before = psutil.Process().memory_info().rss
    graph = gw.trace(generate, ids)
    grown = psutil.Process().memory_info().rss - before
    state = gw.GraphView(graph).get_state()
    parts = [*state.values(), state["_structure"]["packet"]]
    return len(graph), grown, sum(len(part) for part in parts if isinstance(part, bytes | str))


def generation() -> Iterator[Row]:
    times = alone(_generation_times)
    plain, targets = (
        times.pop("plain"),
        {"trace": "≤ 7", "trace and GraphView": "≤ 9", "load": "≤ 3"},
    )
    for work, seconds in times.items():
        yield ratio_row(
            f"100 tokens: {work} ÷ the plain call", seconds, plain, "s", targets.get(work, "")
        )
    nodes, grown, sent = alone(_generation_sizes)
    yield Row(f"Memory for each of {nodes:,} nodes", f"{grown / nodes / 1e3:.1f} kB", "≤ 2 kB")
    yield Row("Sent before the first picture", f"{sent / 1e6:.2f} MB", "≤ 0.5 MB")


def _life_of(ops: int) -> dict[str, float]:
    """CPU seconds of each stage, and the growth of the peak."""
    gw.GraphView(gw.trace(*models.flat(100))).close()
    case, base = models.flat(ops), psutil.Process().memory_info().rss
    found: dict[str, float] = {}

    def timed(stage: str, work: Callable[[], Any]) -> Any:
        start, result = time.process_time(), work()
        found[stage] = time.process_time() - start
        return result

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.gw")
        graph = timed("record", partial(gw.trace, *case))
        timed("show", partial(gw.GraphView, graph)).close()
        timed("search", partial(graph.find, "tanh"))
        timed("save", partial(graph.save, path))
        del graph
        gc.collect()
        timed("load", partial(gw.load, path))
    return found | {"all": sum(found.values()), "peak": peak_bytes() - base}


def _inspect(root: Any, name: str) -> None:
    search_box(root).fill(name)
    search_box(root).press("Enter")
    root.locator("[data-inspector] h2", has_text=name).wait_for()


def _in_notebook(ops: int) -> dict[str, float]:
    """Wall seconds to the picture of a recorded graph, and the page's longest tasks."""
    imports = "import graphwidget as gw\nfrom benchmarks import models"
    cells = [f"{imports}\ng = gw.trace(*models.flat({ops}))", "display(gw.GraphView(g))"]
    now, longest = "performance.now() / 1000", "start => probes.longestTaskSince(start)"
    with running_browser() as browser, running_lab() as server, fresh_page(browser) as page:
        notebook = Notebook(server, page, cells)
        notebook.run(0)
        notebook.activate(1)
        start = page.evaluate(now)
        found = {"picture": page.evaluate("probes.runCell('.graphwidget[data-state=ready]')")}
        found["loading"] = page.evaluate(longest, start)
        start, root = page.evaluate(now), notebook.view()
        _inspect(root, "tanh_43210")
        found["searching"] = page.evaluate(longest, start)
        start = page.evaluate(now)
        root.locator('[data-curve="value"]').wait_for()
        found["the numbers arrive"] = page.evaluate(longest, start)
        start = page.evaluate(now)
        root.get_by_label("Next call").evaluate("button => probes.settleAndPaint(button)")
        found["stepping"] = page.evaluate(longest, start)
        start = page.evaluate(now)
        root.get_by_role("button", name="Unroll").click()
        root.get_by_label("Next call").wait_for(state="detached")
        page.locator(".graphwidget[data-state=ready]").wait_for()
        _inspect(root, "tanh_12345")
        page.locator(".graphwidget[data-state=ready]").wait_for()
        found["unrolling, with a search"] = page.evaluate(longest, start)
    return found


def million() -> Iterator[Row]:
    large, small = alone(_life_of, 1_000_000), alone(_life_of, 100_000)
    yield Row(
        "1,000,000 ops: growth of peak memory", f"{large.pop('peak') / MB / 1024:.1f} GiB", "≤ 3 GB"
    )
    for stage, seconds in large.items():
        yield ratio_row(f"1,000,000 ÷ 100,000 ops: {stage}", seconds, small[stage], "s", "≤ 12")
    large, small = _in_notebook(1_000_000), _in_notebook(100_000)
    work = "1,000,000 ÷ 100,000 ops: from GraphView to the picture in JupyterLab"
    yield ratio_row(work, large.pop("picture"), small["picture"], "s", "≤ 12")
    for stage, seconds in large.items():
        figures = f"{seconds * 1e3:.0f} ms; {small[stage] * 1e3:.0f} ms at 100,000"
        yield Row(f"1,000,000 ops: the page's longest task while {stage}", figures, "≤ 200 ms")
