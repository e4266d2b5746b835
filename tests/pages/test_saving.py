"""No edit is lost."""

import pytest
from playwright.sync_api import expect

from registry.catalog import drafts
from registry.catalog.models import Draft, DraftRevision
from registry.web.form_state import from_content
from tests.browser import check_accessibility, click, retype, sign_in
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


def test_a_text_that_a_browser_kept_for_release_0_1_0(page, world, draft):
    blank = dict.fromkeys(("kind", "instructions", "config", "tools", "outputSchema", "otherFields"), "")
    empty = {name: [] for name in ("messages", "options", "scale", "inputs", "literal")}
    kept = {
        "sheet": {"type": "prompt", "mode": "text", "template": "Start. Unsent.", **blank, **empty},
        "base": {"revision": 1, "digest": ""},
        "unanswered": None,
        "url": draft_url(draft),
        "entry": "support/tone",
        "number": "1.0.0",
        "time": 1,
    }
    key = f"imprint.unsaved.{world.admin.pk}.{draft.pk}.tab"
    page.evaluate("([key, kept]) => localStorage.setItem(key, JSON.stringify(kept))", [key, kept])
    page.goto("/r/support")
    click(page, "Open my text for tone 1.0.0", "link")
    wait_until(lambda: texts() == ["Start. Unsent."])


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
    # The panel loads after the page, and htmx logs an error if that request is dropped.
    expect(page.get_by_role("heading", name="Before publishing")).to_be_visible()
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


def kept_texts():
    return [each.content["template"] for each in DraftRevision.objects.order_by("revision")]


def test_a_tab_is_told_that_its_text_was_saved_over_and_can_get_it_back(page, new_page, world, draft):
    second = new_page()
    sign_in(second, world.person("editor@example.com", grant="editor"))
    second.goto(draft_url(draft))
    retype(page.get_by_label("Prompt text"), "First.")
    expect_state(page, "Saved")
    write(second, " Second.")
    second.get_by_role("button", name="Use mine").click()

    expect_state(page, "Out of date")
    expect(page.locator("[data-when=outdated]")).to_contain_text("has saved a newer text")
    check_accessibility(page)
    click(page, "See the history", "link")
    page.get_by_role("link", name="Revision 2").click()
    click(page, "Restore this revision")
    expect(page.get_by_label("Prompt text")).to_have_text("First.")
    click(second, "Load the newer text")
    expect(second.get_by_label("Prompt text")).to_have_text("First.")


def test_a_second_tab_of_the_same_person_never_thins_out_the_first(client, world):
    draft = drafts.open_draft(world.access, "tone", content=prompt("A"))
    client.force_login(world.admin)
    # Each of these only adds text, so nothing else would keep the first tab's.
    for revision in range(1, 60):
        state = from_content(prompt("A" + "a" * revision), "prompt")
        sent = {"revision": revision, "sheet": state, "tab": "first" if revision <= 3 else "second"}
        assert client.post(f"{draft_url(draft)}/save", sent, "application/json").status_code == 200
    assert "Aaaa" in kept_texts() and len(kept_texts()) < 20


def test_a_tab_is_told_that_its_draft_was_discarded_and_brings_it_back(page, world, draft):
    drafts.discard_draft(world.access, draft)
    expect_state(page, "Closed")
    expect(page.locator("[data-when=closed]")).to_contain_text("discarded this draft")
    write(page, " Mine.")
    expect_state(page, "Not saved")
    page.get_by_role("button", name="Bring it back").click()
    expect(page.get_by_text("Brought back as draft 1.0.0")).to_be_visible()
    wait_until(lambda: page.evaluate("localStorage.length") == 0)
    assert texts() == ["Start. Mine."]


def test_a_tab_is_told_that_its_draft_was_published_but_not_of_a_new_number(page, world, draft):
    drafts.save_draft(world.access, draft, 1, number="2.0.0")
    expect(page.locator("#draft-number")).to_have_text("2.0.0")
    expect_state(page, "Saved")
    drafts.publish_draft(world.access, draft, 2)
    expect(page.locator("[data-when=closed]")).to_contain_text("published this draft as 2.0.0")
    expect(page.get_by_role("button", name="Bring it back")).to_have_count(0)


@pytest.fixture
def fix(page, world):
    """A draft that mends 1.0.0, when 2.0.0 exists."""
    world.publish("reply", "One.", "1.0.0"), world.publish("reply", "Two.", "2.0.0")
    opened = drafts.open_draft(world.access, "reply", source="1.0.0")
    sign_in(page, world.admin)
    page.goto(draft_url(opened))
    return opened


def test_keeping_both_stays_on_the_line_of_the_base(page, world, fix):
    drafts.save_draft(world.access, fix, 1, prompt("Theirs."))
    write(page, " Mine.")
    page.get_by_role("button", name="Keep both").click()
    expect(page.locator(".masthead")).to_contain_text("Draft 1.0.2from 1.0.0")
    assert texts() == ["One. Mine.", "Theirs."]


def test_unsaved_text_is_named_on_the_entry_and_the_review_and_is_rescued_with_its_base(page, world, fix):
    tab, url = reopen(page, fix)
    for path in (f"{url}/publish", "/r/support", "/r/support/reply/versions"):
        tab.goto(path)
        expect(tab.get_by_text("This browser holds text that is not saved")).to_be_visible()
    check_accessibility(tab)
    world.publish("other", "Unrelated.")
    tab.goto("/r/support/other")
    expect(tab.locator("main > .container > #unsaved")).to_be_hidden()

    drafts.publish_draft(world.access, drafts.save_draft(world.access, fix, 1, prompt("Theirs.")), 2)
    tab.goto("/r/support/reply")
    click(tab, "Open my text for reply 1.0.1", "link")
    expect(tab.locator("#rescue pre")).to_have_text("One. Unsent.")
    check_accessibility(tab)
    tab.get_by_role("button", name="Save my text as a new draft").click()
    expect(tab.locator(".masthead")).to_contain_text("Draft 1.0.2from 1.0.0")
    assert tab.evaluate("localStorage.length") == 0


def test_unsaved_text_outlasts_a_discard_that_is_refused(page, world, draft):
    page.route("**/save", lambda route: route.abort())
    write(page, " Mine.")
    drafts.save_draft(world.access, draft, 1, prompt("Theirs."))
    page.get_by_label("More actions").click()
    click(page, "Discard draft")
    page.locator("#confirm").get_by_role("button", name="Discard draft").click()
    expect(page.get_by_text("so it was kept")).to_be_visible()
    expect(page.get_by_label("Prompt text")).to_have_text("Start. Mine.")


def test_a_second_tab_cannot_drop_what_the_first_has_not_saved(page, world, draft):
    drafts.save_draft(world.access, draft, 1, prompt("Theirs."))
    write(page, " Mine.")
    expect(page.locator("#collision")).to_be_visible()
    second = page.context.new_page()
    second.goto(draft_url(draft))
    with second.expect_navigation():
        second.get_by_role("button", name="Use theirs").click()
    second.close()
    wait_until(lambda: "Start. Mine." in page.evaluate("JSON.stringify(localStorage)"))


def test_the_unsaved_texts_of_two_closed_tabs_are_both_offered(page, draft):
    other = page.context.new_page()
    other.goto(draft_url(draft))
    other.evaluate("() => { window.fetch = () => Promise.reject(new TypeError('No network')); }")
    write(other, " Older.")
    other.close()
    tab, url = reopen(page, draft)
    tab.goto(url)
    click(tab, "Open it")
    expect(tab.locator("#collision .line")).to_have_text(["Start. Unsent.", "Start. Older."])


def test_a_busy_server_is_tried_again(page, draft):
    page.route("**/save", lambda route: route.fulfill(status=429, json={"message": "Slow down."}), times=1)
    write(page, "!")
    expect_state(page, "Not saved")
    expect_state(page, "Saved")
    assert texts() == ["Start.!"]


def test_text_that_arrived_as_its_tab_closed_is_not_called_unsaved(page, world, draft):
    tab, _ = reopen(page, draft)
    drafts.save_draft(world.access, draft, 1, prompt("Start. Unsent."))
    tab.goto("/r/support/tone")
    wait_until(lambda: tab.evaluate("localStorage.length") == 0)
    expect(tab.locator("#unsaved")).to_be_hidden()
