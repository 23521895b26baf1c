"""graphwidget beside torchvista in a real JupyterLab. Times are wall time, taken in the page."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from playwright.sync_api import Browser, Locator, Page

from benchmarks.browser import fresh_page, running_browser, running_lab
from benchmarks.timing import Row, in_turns, ratio_row
from tests.browser.lab import JupyterServer, Notebook

VIEWS = 4
RERUNS = 3
SETUP = """
import time
from benchmarks import models

durations = []

def timed(capture, *args):
    start = time.perf_counter()
    result = capture(*args)
    durations.append(time.perf_counter() - start)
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


def our_selectors(model: str) -> list[str]:
    paths = accumulate(BLOCKS[model][0].split("."), "{}.{}".format)
    return [f'[data-cluster-path="{p}"][aria-expanded=false] [data-cluster-toggle]' for p in paths]


def our_toggles(page: Page, model: str) -> Iterator[Locator]:
    return map(page.locator, our_selectors(model))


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


def _open_notebook(server: JupyterServer, page: Page, tool: Tool, model: str) -> Notebook:
    setup = f"{SETUP}\nmodel, x = models.{model}()\nmodel(x)\n{tool.setup}"
    notebook = Notebook(server, page, [setup, *[tool.call] * VIEWS])
    notebook.run(0)
    return notebook


def _hasty_session(browser: Browser, server: JupyterServer, model: str) -> dict[str, float]:
    """Clicks come with no pause, so the page has laid out nothing ahead of the last one."""
    with fresh_page(browser) as page:
        notebook = _open_notebook(server, page, TOOLS["ours"], model)
        notebook.run(1)
        notebook.view()
        page.wait_for_timeout(3000)
        opening = page.evaluate("toggles => probes.settleLast(toggles)", our_selectors(model))
    server.shut_down_kernels()
    return {"open": opening}


def _session(browser: Browser, server: JupyterServer, tool: Tool, model: str) -> dict[str, float]:
    """In a new kernel and page: a first view with a block opened, further ones, and reruns."""
    received: list[int] = []

    def count(frame: Any) -> None:
        received.append(len(frame))

    with fresh_page(browser) as page:
        page.on("websocket", lambda socket: socket.on("framereceived", count))
        notebook = _open_notebook(server, page, tool, model)
        seconds, sizes = [], []
        for cell in (*range(1, VIEWS + 1), *[VIEWS] * RERUNS):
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
        notebook.execute("for _ in range(3): timed(model, x)")
        durations = notebook.evaluate("durations")
    server.shut_down_kernels()
    return {
        "first": seconds[0],
        "further": statistics.median(seconds[1:VIEWS]),
        "again": statistics.median(seconds[VIEWS:]),
        "capture": statistics.median(durations[1:VIEWS]),
        "forward": statistics.median(durations[VIEWS + RERUNS :]),
        "open": opening,
        "first size": sizes[0],
        "further size": max(sizes[1:]),
    }


def notebook() -> Iterator[Row]:
    with running_browser() as browser, running_lab() as server:
        for name, model in (("GPT-2", "gpt2"), ("ResNet-50", "resnet")):
            sessions = {k: partial(_session, browser, server, t, model) for k, t in TOOLS.items()}
            sessions["hasty"] = partial(_hasty_session, browser, server, model)
            ours, theirs, hasty = in_turns(sessions).values()
            # Each further view of ResNet-50 holds 149 MiB of fresh memory.
            fresh = "≤ 0.6" if model == "gpt2" else ""
            for key, work, unit, target in (
                ("first", "call to picture, a notebook's first view", "s", fresh),
                ("further", "call to picture, further views", "s", fresh),
                ("again", "call to picture, a cell run again", "s", "≤ 0.6"),
                ("open", "open one block", "s", "≤ 0.25"),
                ("first size", "sent, first view", "MB", "≤ 1.2 MB"),
                ("further size", "sent, each further view", "MB", "≤ 0.4 MB"),
            ):
                title = f"{name}, {work} ÷ torchvista"
                yield ratio_row(title, ours[key], theirs[key], unit, target)
            title = f"{name}, open one block that was not laid out ahead ÷ torchvista"
            yield ratio_row(title, hasty["open"], theirs["open"], "s")
            for key, work in (("capture", "`trace` alone"), ("forward", "a plain pass")):
                title = f"{name}, further views: {work} ÷ torchvista's call to picture"
                yield ratio_row(title, ours[key], theirs["further"], "s")
