"""graphwidget beside torchvista in a real JupyterLab. Times are wall time, taken in the page."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from playwright.sync_api import Browser, Locator, Page

from benchmarks.browser import fresh_page, running_browser
from benchmarks.timing import Row, in_turns, ratio_row
from tests.browser.lab import JupyterServer, Notebook

VIEWS = 4
SETUP = """
import time
from benchmarks import models

captures = []

def timed(capture, *args):
    start = time.perf_counter()
    result = capture(*args)
    captures.append(time.perf_counter() - start)
    return result
"""
# The path of a block, and the classes on the way to it, by which torchvista labels its boxes.
BLOCKS = {
    "gpt2": ("transformer.h.0", ["GPT2Model", "GPT2Block"]),
    "resnet": (
        "resnet.encoder.stages.0.layers.0",
        ["ResNetModel", "ResNetEncoder", "ResNetStage", "Sequential", "ResNetBottleNeckLayer"],
    ),
}


def our_toggles(page: Page, model: str) -> Iterator[Locator]:
    names = BLOCKS[model][0].split(".")
    for depth in range(1, len(names) + 1):
        path = ".".join(names[:depth])
        folded = page.locator(f'[data-cluster-path="{path}"][aria-expanded=false]')
        yield folded.locator("[data-cluster-toggle]")


def torchvista_toggles(page: Page, model: str) -> Iterator[Locator]:
    for name in BLOCKS[model][1]:
        yield page.locator("g[class^=node_]", has_text=name).locator("[class^=collapse-button_]")


class Tool(NamedTuple):
    setup: str
    call: str
    picture: str
    toggles: Callable[[Page, str], Iterator[Locator]]


TOOLS = {
    "ours": Tool(
        "from graphwidget import GraphView, trace",
        "display(GraphView(timed(trace, model, x)))",
        ".graphwidget[data-state=ready]",
        our_toggles,
    ),
    "torchvista": Tool(
        "import torchvista",
        "timed(torchvista.trace_model, model, x)",
        "g[class^=node_]",
        torchvista_toggles,
    ),
}


def _session(browser: Browser, server: JupyterServer, tool: Tool, model: str) -> dict[str, float]:
    """In a new kernel and a new page: a first view, a block opened in it, and further views."""
    setup = f"{SETUP}\nmodel, x = models.{model}()\nmodel(x)\n{tool.setup}"
    received: list[int] = []

    def count(frame: Any) -> None:
        received.append(len(frame))

    with fresh_page(browser) as page:
        page.on("websocket", lambda socket: socket.on("framereceived", count))
        notebook = Notebook(server, page, [setup, *[tool.call] * VIEWS])
        notebook.run(0)
        seconds, sizes = [], []
        for cell in range(1, VIEWS + 1):
            notebook.activate(cell)
            page.wait_for_timeout(1000)
            received.clear()
            seconds.append(page.evaluate("picture => probes.runCell(picture)", tool.picture))
            # What follows the picture, such as the weights' statistics, counts as sent.
            page.wait_for_timeout(3000)
            notebook.execute("pass")
            sizes.append(sum(received) / 1e6)
            if cell == 1:
                for toggle in tool.toggles(page, model):
                    page.wait_for_timeout(500)
                    opening = toggle.count() and toggle.first.evaluate("e => probes.settle(e)")
                assert opening, "the block was not found folded"
        captures = notebook.evaluate("captures")
    server.shut_down_kernels()
    return {
        "first": seconds[0],
        "further": statistics.median(seconds[1:]),
        "capture": statistics.median(captures[1:]),
        "open": opening,
        "first size": sizes[0],
        "further size": max(sizes[1:]),
    }


def notebook() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, running_browser() as browser:
        server = JupyterServer(Path(folder))
        with server.running():
            for name, model in (("GPT-2", "gpt2"), ("ResNet-50", "resnet")):
                sessions = {
                    k: partial(_session, browser, server, t, model) for k, t in TOOLS.items()
                }
                ours, theirs = in_turns(sessions).values()
                for key, work, unit, target in (
                    ("first", "call to picture, a notebook's first view", "s", "≤ 0.5"),
                    ("further", "call to picture, further views", "s", "≤ 0.5"),
                    ("open", "open one block", "s", "≤ 0.25"),
                    ("first size", "sent, first view", "MB", "≤ 1.2 MB"),
                    ("further size", "sent, each further view", "MB", "≤ 0.4 MB"),
                ):
                    title = f"{name}, {work} ÷ torchvista"
                    yield ratio_row(title, ours[key], theirs[key], unit, target)
                title = f"{name}, further views: `trace` alone ÷ torchvista's call to picture"
                yield ratio_row(title, ours["capture"], theirs["further"], "s")
