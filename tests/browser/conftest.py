import pytest
from playwright.sync_api import expect

from tests.lab.console import chromium

_PATIENCE_MS = 30_000


# By module: Playwright keeps an event loop running on this thread for as long as it is open.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Opens a page with cookies of its own. A script error or a breach of the CSP fails the test."""
    contexts, errors = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda note: "Content Security Policy" in note.text and errors.append(note.text))
        page.on("dialog", lambda box: box.accept() if box.type == "beforeunload" else errors.append(box))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
