"""Each page in a real browser. The fixtures also fail on a console error or a foreign request."""

import pytest
from playwright.sync_api import expect

from tests.browser import check_accessibility, fits_a_phone, sign_in
from tests.pages.scenery import MARKUP, furnish


def visit(page, path):
    page.goto(path)
    if page.locator("#editor").count():
        page.wait_for_load_state("networkidle")


def test_every_page_passes_axe_fits_a_phone_and_keeps_markup_as_text(page, world):
    sign_in(page, world.admin)
    showing_markup = 0
    for name, path in furnish(world, MARKUP).items():
        visit(page, path)
        assert page.locator(".injected").count() == 0, name
        showing_markup += MARKUP in page.locator("main").inner_text()
        assert fits_a_phone(page), name
        check_accessibility(page)
    assert showing_markup > 15


def test_empty_pages_and_refusals_pass_axe(page, site, world):
    assert page.goto("/r/support/tone").status == 403
    expect(page.locator("main").get_by_role("link", name="Sign in")).to_have_attribute(
        "href", f"{site}/accounts/login/?next=%2Fr%2Fsupport%2Ftone"
    )
    check_accessibility(page)
    sign_in(page, world.admin)
    for path in ("/", "/r/support", "/search?q=nothing", "/nowhere"):
        visit(page, path)
        check_accessibility(page)


def test_the_checks_can_fail(page, new_page, world):
    page.goto("/r/support")
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    with pytest.raises(AssertionError, match="button-name"):
        check_accessibility(page)
    with page.expect_console_message():
        page.evaluate("document.body.setAttribute('style', 'color: red')")
    assert "Content Security Policy" in new_page.faults.pop()


def test_lists_menus_and_copying_work_from_the_keyboard(new_page, world):
    furnish(world)
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    sign_in(page, world.admin)
    page.goto("/r/support")
    page.get_by_label("Filter entries").fill("advis")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="advisor").press("Enter")

    page.get_by_role("tab", name="Range").press("ArrowRight")
    page.get_by_role("button", name="Copy the reference").press("Enter")
    expect(page.locator("#announcer")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "support/advisor@1.0.2"

    page.get_by_text("Actions", exact=True).press("Enter")
    check_accessibility(page)
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.get_by_label("Label", exact=True).fill("production")
    expect(page.get_by_text("will move from 1.0.1 to 1.0.2")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("production now points to 1.0.2.")).to_be_visible()

    page.keyboard.press("/")
    page.keyboard.type("very brief\n")
    expect(page.locator("#results mark")).to_have_text(["very", "brief"])
