"""A Chromium whose pages carry the stopwatches of probes.js, and a JupyterLab to open in it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from tests.browser import chromium
from tests.browser.lab import JupyterServer


@contextmanager
def running_browser() -> Iterator[Browser]:
    with sync_playwright() as playwright, chromium.launch(playwright) as browser:
        yield browser


@contextmanager
def running_lab() -> Iterator[JupyterServer]:
    with tempfile.TemporaryDirectory() as folder:
        server = JupyterServer(Path(folder))
        with server.running():
            yield server


@contextmanager
def fresh_page(browser: Browser) -> Iterator[Page]:
    """With empty caches, and with animation off."""
    size = {"width": 1400, "height": 900}
    with browser.new_context(viewport=size, reduced_motion="reduce") as context:
        context.set_default_timeout(300_000)
        context.add_init_script(path=Path(__file__).with_name("probes.js"))
        yield context.new_page()
