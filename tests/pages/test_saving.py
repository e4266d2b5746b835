"""No edit is lost."""

import pytest
from playwright.sync_api import expect

from registry.catalog import drafts
from registry.catalog.models import Draft
from tests.browser import check_accessibility, sign_in
from tests.pages.scenery import draft_url
from tests.support.server import wait_until
from tests.support.world import prompt


@pytest.fixture
def draft(page, world):
    opened = drafts.open_draft(world.access, "tone", content=prompt("Start."))
    sign_in(page, world.admin)
    page.goto(draft_url(opened))
    return opened


def write(page, text):
    page.get_by_label("Prompt text").press("Control+End")
    page.keyboard.type(text)


def expect_state(page, words):
    expect(page.locator("#save-state")).to_have_text(words)


def texts():
    return sorted(each.content["template"] for each in Draft.objects.all())


def reopen(page, draft):
    """Closes the tab before anything more can be sent, and opens the draft in another."""
    context = page.context
    # Not set_offline: the save that a closing tab starts outlives the tab, and so that setting.
    page.evaluate("() => { window.fetch = () => Promise.reject(new TypeError('No network')); }")
    write(page, " Unsent.")
    page.close()
    return context.new_page(), draft_url(draft)


def test_a_closed_tab(page, draft):
    tab, url = reopen(page, draft)
    assert texts() == ["Start."]
    tab.goto(url)
    expect(tab.get_by_text("was kept in this browser, and is back")).to_be_visible()
    expect_state(tab, "Saved")
    assert texts() == ["Start. Unsent."]
    assert tab.evaluate("localStorage.length") == 0


def test_a_closed_tab_whose_draft_was_published_meanwhile(page, world, draft):
    tab, url = reopen(page, draft)
    drafts.publish_draft(world.access, draft, 1)
    assert tab.goto(url).status == 404
    tab.get_by_role("button", name="Save my text as a new draft").click()
    expect(tab.get_by_label("Prompt text")).to_have_text("Start. Unsent.")
    assert texts() == ["Start. Unsent."]


def test_a_closed_tab_whose_draft_was_edited_meanwhile(page, world, draft):
    tab, url = reopen(page, draft)
    drafts.save_draft(world.access, draft, 1, prompt("Theirs."))
    tab.goto(url)
    expect(tab.locator("#collision")).to_contain_text("Unsent.")
    assert texts() == ["Theirs."]


def test_a_dropped_network(page, draft):
    page.context.set_offline(True)
    write(page, " Offline.")
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    write(page, " Still.")
    page.context.set_offline(False)
    expect_state(page, "Saved")
    assert texts() == ["Start. Offline. Still."]


def test_a_save_whose_answer_is_lost_is_no_collision(page, draft):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/save", lose_the_answer, times=1)
    write(page, "!")
    expect_state(page, "Not saved")
    assert texts() == ["Start.!"]
    write(page, " More.")
    expect_state(page, "Saved")
    assert texts() == ["Start.! More."]


def test_a_new_number_is_no_collision(page, world, draft):
    drafts.save_draft(world.access, draft, 1, number="2.0.0")
    write(page, " More.")
    expect_state(page, "Saved")
    assert (texts(), Draft.objects.get().number) == (["Start. More."], "2.0.0")


def test_an_expired_sign_in(page, world, draft):
    page.context.clear_cookies()
    write(page, " Signed out.")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    page.get_by_role("link", name="Sign in again").click()
    page.wait_for_url("**/accounts/login/?next=*")
    assert texts() == ["Start."]
    sign_in(page, world.admin)
    page.goto(draft_url(draft))
    wait_until(lambda: page.evaluate("localStorage.length") == 0)
    assert texts() == ["Start. Signed out."]


@pytest.mark.parametrize(
    "choice, kept",
    [
        ("Keep both", ["Start. First.", "Start. Second."]),
        ("Use mine", ["Start. Second."]),
        ("Use theirs", ["Start. First."]),
    ],
)
def test_a_second_editor_sees_both_texts_and_chooses(page, new_page, world, draft, choice, kept):
    second = new_page()
    sign_in(second, world.person("editor@example.com", grant="editor"))
    second.goto(draft_url(draft))
    write(page, " First.")
    expect_state(page, "Saved")
    write(second, " Second.")
    expect(second.locator("#collision .line")).to_have_text(["Start. First.", "Start. Second."])
    assert texts() == ["Start. First."]
    if len(kept) > 1:
        check_accessibility(second)

    second.get_by_role("button", name=choice).click()
    expect_state(second, "Saved")
    expect(second.get_by_label("Prompt text")).to_have_text(kept[-1])
    assert texts() == kept


def test_a_draft_that_is_discarded_while_it_is_open(page, world, draft):
    drafts.discard_draft(world.access, draft)
    write(page, " Mine.")
    page.get_by_role("button", name="Save it as a new draft").click()
    expect_state(page, "Saved")
    assert texts() == ["Start. Mine."]
