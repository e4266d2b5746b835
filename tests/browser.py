"""Playwright on the system's Chromium. A console error or a request to another origin fails the test."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.db import connections
from django.test import Client

__all__ = ["browser", "new_page", "page", "site"]

AXE_TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
PATIENCE_MS = 30_000

_sites = {}


@pytest.fixture(scope="module")
def browser():
    """Lives for one module, because Playwright's event loop is in the way of tests that run their own."""
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    expect.set_options(timeout=PATIENCE_MS)
    # Playwright's loop gets a connection of its own, and an open one keeps its database from being copied.
    connections.close_all()
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django takes Playwright's loop for async code, and would refuse the test's own queries.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        connections.close_all()


@pytest.fixture
def site(server):
    return server.url


@pytest.fixture
def new_page(browser, site):
    """Opens a page in a browser profile of its own. Add to `new_page.origins` to allow another origin."""
    contexts, faults = [], []

    def on_console(message):
        # Chromium logs each refusal and each dropped request, and tests cause those on purpose.
        expected = message.text.startswith("Failed to load resource") and not (
            "status of 500" in message.text or "/static/" in message.location["url"]
        )
        if message.type == "error" and not expected:
            faults.append(f"console: {message.text} ({message.location['url']})")

    def on_request(request):
        url = urlsplit(request.url)
        if url.scheme not in ("data", "blob") and f"{url.scheme}://{url.netloc}" not in open_page.origins:
            faults.append(f"foreign request: {request.url}")

    def open_page(**options):
        context = browser.new_context(
            **{"base_url": site, "viewport": {"width": 1280, "height": 860}, **options}
        )
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", on_console)
        context.on("weberror", lambda failure: faults.append(f"exception: {failure.error.stack}"))
        context.on("request", on_request)
        contexts.append(context)
        _sites[context] = site
        return context.new_page()

    open_page.origins = {site}
    open_page.faults = faults
    yield open_page
    for context in contexts:
        context.close()
        del _sites[context]
    assert not faults, "\n".join(faults)


@pytest.fixture
def page(new_page):
    return new_page()


def sign_in(page, user):
    client = Client()
    client.force_login(user)
    name = settings.SESSION_COOKIE_NAME
    page.context.add_cookies(
        [{"name": name, "value": client.cookies[name].value, "url": _sites[page.context]}]
    )


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def retype(editor, text):
    """`fill` selects behind CodeMirror's back, so now and then the old text stays."""
    editor.press("Control+a")
    editor.page.keyboard.insert_text(text)


def fits_a_phone(page):
    wide = page.viewport_size
    page.set_viewport_size({"width": 320, "height": 700})
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size(wide)
    return fits


def check_accessibility(page):
    from axe_playwright_python.sync_playwright import Axe

    # Only contrast depends on the colour scheme.
    for scheme, only in (("dark", ["color-contrast", "link-in-text-block"]), ("light", AXE_TAGS)):
        page.emulate_media(color_scheme=scheme)
        chosen = {"type": "tag" if only is AXE_TAGS else "rule", "values": only}
        results = Axe().run(page, options={"runOnly": chosen, "resultTypes": ["violations"]})
        found = [
            f"{violation['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for violation in results.response["violations"]
            for node in violation["nodes"][:3]
        ]
        assert not found, f"{page.url} in {scheme}:\n" + "\n".join(found)


def screenshots(page, stem):
    """Writes STEM-light.png, STEM-dark.png and STEM-narrow.png, to be looked at."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    wide = page.viewport_size
    for name, size in (("dark", wide), ("narrow", {"width": 390, "height": 800}), ("light", wide)):
        page.emulate_media(color_scheme="dark" if name == "dark" else "light")
        page.set_viewport_size(size)
        page.screenshot(path=f"{stem}-{name}.png", full_page=True)
