"""The exported page in a stock Firefox, which Playwright cannot drive."""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException, StaleElementException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.browser import jobs
from tests.browser.lab import PATIENCE_MS, free_port

SECONDS = PATIENCE_MS / 1000


@pytest.fixture
def firefox(tmp_path):
    binary = shutil.which("firefox-esr") or shutil.which("firefox")
    if binary is None:
        pytest.skip("Firefox is not installed")
    driver = Marionette(
        bin=binary,
        port=free_port(),
        headless=True,
        gecko_log=str(tmp_path / "firefox.log"),
        prefs={"network.dns.disabled": True, "ui.prefersReducedMotion": 1},
        startup_timeout=SECONDS,
    )
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


def test_the_exported_page(firefox, tmp_path):
    wait = Wait(
        firefox, SECONDS, ignored_exceptions=(NoSuchElementException, StaleElementException)
    )

    def find(selector):
        ready = f".graphwidget[data-state=ready] {selector}"
        return wait.until(lambda _: firefox.find_element(By.CSS_SELECTOR, ready))

    def click(selector):
        firefox.actions.sequence("pointer", "mouse").click(find(selector)).perform()

    jobs.local_view().save_html(tmp_path / "page.html")
    firefox.navigate((tmp_path / "page.html").as_uri())
    click(jobs.TOGGLE)
    find(f"{jobs.BLOCK}[aria-expanded=true]")
    assert len(firefox.find_elements(By.CSS_SELECTOR, "[data-edge]")) == 3
    click(jobs.H)
    # Marionette types a whole text in one task, which gives the page no turn before Enter.
    for keys in (Keys.BACK_SPACE * 10 + "[5, 6]", Keys.ENTER):
        find("[aria-label=Index]").send_keys(keys)
    inspector = find("[data-inspector]")
    assert wait.until(lambda _: "-46.125" in inspector.get_property("textContent"))
