import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.processes import skip_or_fail


@pytest.fixture(scope="package")
def browser():
    names = (os.environ.get("SYNRANK_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        skip_or_fail("These tests need Chromium on PATH, or its path in SYNRANK_TEST_BROWSER.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """`page.errors` collects console errors and dialogs, and `page.requested_urls` every URL."""
    context = browser.new_context(locale="en-US", permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    page.errors, page.requested_urls = [], []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("dialog", lambda dialog: page.errors.append("a dialog") or dialog.dismiss())
    page.on("request", lambda request: page.requested_urls.append(request.url))
    yield page
    context.close()
