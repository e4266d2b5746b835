"""The editor's Try tab, in a browser."""

import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from registry.catalog import drafts, labels
from registry.evaluations.examples import NewExample, examples_of
from registry.evaluations.models import Example
from tests.browser import check_accessibility, click, fits_a_phone, retype, sign_in
from tests.decisions.schemas import URGENT, route
from tests.examples.streaming import Halfway
from tests.examples.support import REWORDED
from tests.pages.scenery import MARKUP, draft_url
from tests.support.server import wait_until
from tests.support.world import prompt


def open_editor(page, world, name, content):
    sign_in(page, world.admin)
    page.goto(draft_url(drafts.open_draft(world.access, name, content=content)))


def run(page, **typed):
    for name, value in typed.items():
        page.locator(f'#try [data-input="{name}"]').fill(value)
    press(page, "Run")


def press(page, name):
    """By the keyboard, because a page takes a second click at one place for half of a double click."""
    page.locator("#try").get_by_role("button", name=name, exact=True).press("Enter")


def kept():
    return [(each.inputs, each.expected) for each in Example.objects.order_by("pk")]


@pytest.fixture
def halfway(page, world, model):
    """Both sides have written the first half of their replies."""
    model.says(reply := Halfway())
    world.publish("greeting", "Hello {{name}}")
    open_editor(page, world, "greeting", prompt("Hi {{name}}"))
    run(page, name="Ada")
    expect(page.locator("#tried .reply")).to_have_text(["HI ADA", "HELLO ADA"])
    yield reply
    reply.go_on.set()


def test_replies_show_as_text_before_they_end_and_then_say_what_they_took(page, server, world, model):
    (server.data / "providers.toml").write_text(model.table(more="input_price = 2.0\noutput_price = 10.0"))
    model.says(reply := Halfway(finish_reason="length"))
    world.publish("greeting", "Hello {{name}}")
    open_editor(page, world, "greeting", prompt("Hi {{name}}", outputSchema={"type": "object"}))
    run(page, name=MARKUP)
    halves = [f"HI {MARKUP.upper()}", f"HELLO {MARKUP.upper()}"]
    expect(page.locator("#tried .reply")).to_have_text(halves)
    check_accessibility(page)

    reply.go_on.set()
    expect(page.locator("#tried .reply")).to_have_text([f"{half} and the rest." for half in halves])
    draft, published = page.locator("#tried-draft"), page.locator("#tried-baseline")
    for words in ("1,234 tokens", "cost 0.0027", "cut off", "does not fit the output schema"):
        expect(draft).to_contain_text(words)
    expect(draft).to_contain_text(re.compile(r"· [\d.]+ m?s"))
    expect(published).to_contain_text("cut off")
    expect(published).not_to_contain_text("output schema")
    expect(page.get_by_role("button", name="Keep as an example")).to_be_visible()
    expect(page.get_by_label("Expect exactly")).to_have_count(0)
    expect(page.locator("#try-stop")).to_be_hidden()
    check_accessibility(page)
    assert fits_a_phone(page)


@pytest.mark.parametrize("way", ["stop", "run again", "leave"])
def test_the_calls_to_the_provider_end_with_the_run(page, halfway, way):
    if way == "stop":
        press(page, "Stop")
        expect(page.locator("#tried [data-progress]")).to_have_text(["Stopped"] * 2)
        expect(page.locator("#tried .reply")).to_have_text(["HI ADA", "HELLO ADA"])
        expect(page.locator("#tried .error")).to_have_count(0)
    elif way == "run again":
        run(page, name="Bo")
        expect(page.locator("#tried .reply")).to_have_text(["HI BO", "HELLO BO"])
        expect(page.locator("#try-stop")).to_be_visible()
    else:
        page.goto("/r/support")
    wait_until(lambda: sorted(halfway.abandoned) == ["Hello Ada", "Hi Ada"])


def test_a_provider_that_fails_midway_leaves_the_text_and_the_cause(page, model, halfway):
    halfway.rest = None
    halfway.go_on.set()
    expect(page.locator("#tried .notice")).to_contain_text(["hung up"] * 2)
    expect(page.locator("#tried .reply")).to_have_text(["HI ADA", "HELLO ADA"])
    assert len(model.requests) == 2


def test_a_server_that_goes_midway_leaves_the_text_and_says_so(page, server, halfway):
    server.kill()
    expect(page.locator("#tried .error")).to_contain_text("The connection to the server broke")
    expect(page.locator("#tried .reply")).to_have_text(["HI ADA", "HELLO ADA"])


def test_a_refusal_and_an_expired_sign_in_are_notices(page, world, model):
    open_editor(page, world, "route", route(alone=""))
    run(page, message="late")
    expect(page.locator("#tried .notice")).to_contain_text("That didn’t work")
    Session.objects.all().delete()
    run(page)
    expect(page.locator("#tried").get_by_role("link", name="Sign in in a new tab")).to_be_visible()
    assert not model.requests


def test_each_side_gets_its_own_inputs_when_the_draft_renames_one(page, world, model):
    world.publish("greeting", "Hello {{name}}")
    open_editor(page, world, "greeting", prompt("Hello {{name}}"))
    form, text = page.locator("#try"), page.locator("#editor .cm-content").first
    form.get_by_label("name").fill("Ada")
    retype(text, "Hello {{person}}")
    expect(form.get_by_label("name Only for Published 1.0.0")).to_have_value("Ada")
    run(page)
    expect(page.locator("#tried-draft .notice")).to_contain_text("person")
    expect(page.locator("#tried-baseline .reply")).to_have_text("HELLO ADA")
    run(page, person="Bo", name="")
    expect(page.locator("#tried-baseline .notice")).to_contain_text("name")
    expect(page.locator("#tried-draft .reply")).to_have_text("HELLO BO")

    retype(text, "Hello")
    expect(form.get_by_label("person")).to_have_count(0)
    expect(page.get_by_text("The draft has changed since this run.").first).to_be_visible()
    retype(text, "Hello {{person}}")
    expect(form.get_by_label("person")).to_have_value("Bo")
    run(page, name="Ada")
    press(page, "Keep as an example")
    expect(page.locator("#kept")).to_contain_text("Kept")
    assert kept() == [({"name": "Ada", "person": "Bo"}, "")]


def test_a_prompt_is_kept_with_the_inputs_that_ran_and_its_reply_only_by_choice(page, world, model):
    open_editor(page, world, "greeting", prompt("Hi {{name}}"))
    run(page, name="Ada\nL.")
    expect(page.locator("#tried .reply")).to_have_text("HI ADA L.")
    page.locator("#try").get_by_label("name").fill("Someone else")
    page.get_by_role("button", name="Keep as an example").dblclick()
    expect(page.locator("#kept")).to_contain_text("Kept as an example.")
    press(page, "Keep as an example")
    expect(page.locator("#kept")).to_contain_text("Nothing was changed.")
    assert kept() == [({"name": "Ada\nL."}, "")]
    page.get_by_label("Expect exactly").check()
    press(page, "Keep as an example")
    expect(page.locator("#kept")).to_contain_text("now expects")
    assert kept() == [({"name": "Ada\nL."}, "HI ADA\nL.")]


def test_a_decision_runs_beside_production_and_keeping_it_asks_before_it_overwrites(page, world, model):
    labels.move_label(world.access, "route", "production", world.publish("route", route()).number)
    world.publish("route", REWORDED)
    examples_of(world.access, "route").add([NewExample({"message": "courier rude"}, "billing")])
    open_editor(page, world, "route", REWORDED)
    run(page, message="courier rude")
    expect(page.locator("#tried .verdict")).to_have_text(["delivery", "billing"])
    expect(page.locator("#tried-baseline h3")).to_have_text("Production 1.0.0")

    press(page, "Keep as an example")
    expect(page.locator("#kept")).to_contain_text("expects “billing”. Replace that with “delivery”?")
    check_accessibility(page)
    assert fits_a_phone(page)
    click(page, "Leave it as it is")
    assert kept() == [({"message": "courier rude"}, "billing")]
    press(page, "Keep as an example")
    press(page, "Replace it")
    expect(page.locator("#kept")).to_contain_text("now expects “delivery”")
    assert kept() == [({"message": "courier rude"}, "delivery")]


def test_the_decision_to_expect_can_be_changed(page, world, model):
    open_editor(page, world, "urgent", URGENT)
    run(page, message="yes")
    expect(page.get_by_label("Expecting")).to_have_value('"true"')
    page.get_by_label("Expecting").select_option('"false"')
    press(page, "Keep as an example")
    expect(page.locator("#kept")).to_contain_text("Kept as an example.")
    assert kept() == [({"message": "yes"}, "false")]
    click(page, "Examples", "tab")
    expect(page.get_by_role("button", name="Run 1 example")).to_be_visible()
