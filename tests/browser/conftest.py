import itertools
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from graphwidget import GraphView
from tests.browser import chromium
from tests.browser.lab import PATIENCE_MS, JupyterServer, Notebook, ready

expect.set_options(timeout=30_000)


def pytest_collection_modifyitems(items):
    """Browsers, servers and kernels share two cores in CI, so a test gets a second try."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="module")
def browser():
    """Not for the whole run: Playwright keeps an event loop running, and other tests need none."""
    with sync_playwright() as playwright:
        browser = chromium.launch(playwright)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A page without a network or animations. `page.errors` lists its uncaught exceptions."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    context.route(chromium.OUTSIDE, lambda route: route.abort())
    page = context.new_page()
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error.stack or error.message))
    yield page
    context.close()


@pytest.fixture
def show(page, tmp_path):
    """`show(graph or view, **traits)` opens its exported page and returns the view's root."""
    numbers = itertools.count()
    outside = []
    page.on(
        "request", lambda request: chromium.OUTSIDE.match(request.url) and outside.append(request)
    )

    def show(subject, **traits):
        view = subject if isinstance(subject, GraphView) else GraphView(subject, **traits)
        path = tmp_path / f"page{next(numbers)}.html"
        view.save_html(path)
        if view is not subject:
            view.close()
        page.goto(path.as_uri())
        return ready(page.locator(".graphwidget"))

    yield show
    assert not page.errors
    assert not outside


@pytest.fixture(scope="session")
def jupyter(tmp_path_factory):
    server = JupyterServer(tmp_path_factory.mktemp("jupyter"))
    with server.running():
        yield server


@pytest.fixture
def lab(jupyter, page):
    """`lab(cell, ...)` opens a notebook of these cells in JupyterLab, not yet run."""
    yield lambda *cells, app="lab": Notebook(jupyter, page, cells, app)
    page.close()
    jupyter.shut_down_kernels()
    # The app is imported from a blob; JupyterLab's own exceptions are not ours.
    assert not [error for error in page.errors if "blob:" in error]
