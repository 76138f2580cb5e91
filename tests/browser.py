"""Headless Chromium, for tests of pages."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def page():
    """A page, and a list that gathers its errors, dialogs and requests."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab, seen = playwright.chromium.launch(executable_path=chromium).new_page(), []
        tab.on("pageerror", lambda error: seen.append(("error", str(error))))
        tab.on("dialog", lambda dialog: (seen.append(("dialog", dialog.message)), dialog.dismiss()))
        tab.on("request", lambda request: seen.append(("request", request.url)))
        yield tab, seen
