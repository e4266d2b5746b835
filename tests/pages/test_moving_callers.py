"""What the pages say before a publish, a label or a withdrawal moves callers."""

import ast
import html
import re

import pytest
from playwright.sync_api import expect

from imprint_client import templates
from registry.accounts.actors import Actor
from registry.catalog import drafts, labels, registries, withdrawals
from registry.catalog.access import access_registry
from registry.catalog.resolving import get_version
from tests.browser import click, sign_in
from tests.pages.scenery import draft_url, words
from tests.support.world import prompt

TONE = "/r/support/tone"


def review(admin, world, content, number=None, name="tone", source=None):
    content = prompt(content) if isinstance(content, str) else content
    draft = drafts.open_draft(world.access, name, number, source, content)
    return words(admin.get(f"{draft_url(draft)}/publish"))


def test_the_review_compares_with_what_callers_get(admin, world):
    world.publish("tone", "Hi {{a}}"), world.publish("tone", "Hi")
    withdrawals.withdraw(world.access, "tone", "1.1.0", "Wrong.")
    said = review(admin, world, "Hello {{a}}", "1.1.1")
    assert "differences from 1.0.0 , which callers get. 1.1.0 is withdrawn" in said
    assert "This number fits the changes from 1.0.0" in said and "major" not in said


def test_the_review_explains_a_bump_that_a_withdrawn_version_forces(admin, world):
    world.publish("tone", "Hi")
    world.publish("tone", prompt("{{n}}", inputs={"n": {"type": "string", "default": ""}}))
    withdrawals.withdraw(world.access, "tone", "1.1.0", "Wrong.")
    said = review(admin, world, prompt("{{n}}", inputs={"n": {"type": "integer", "default": 1}}), "1.2.0")
    assert "written for 1.1.0, although it is withdrawn" in said and "Use 2.0.0" in said


def test_the_review_says_when_no_range_reaches_a_fix(admin, world):
    world.publish("tone", "Hi"), world.publish("tone", prompt("Hi", config={"model": "m"}))
    said = review(admin, world, "Hello", "1.0.1")
    assert "No range reaches this fix" in said and "Use 1.1.1" in said and "fits" not in said
    world.publish("tone", "Hi {{a}}")
    assert "This number fits" in review(admin, world, prompt("Hey", config={"model": "m"}), "1.1.1")


def test_the_review_warns_of_what_is_probably_not_meant(admin, world):
    assert "Check these before you publish" in review(admin, world, "Hi {{first-name}}")


@pytest.fixture
def chain(world):
    """`letter` includes `reply`, which includes `tone`. Only letter's labelled version does."""
    world.publish("tone", "Be kind.")
    world.publish("reply", "{{> support/tone@^1}} Reply.")
    world.publish("letter", "{{> support/reply@^1}} Sign.")
    labels.move_label(world.access, "letter", "production", "1.0.0")
    world.publish("letter", "Sign.")


def test_withdrawing_names_every_includer_and_flags_its_page(admin, world, chain):
    said = words(admin.get(f"{TONE}/versions/1.0.0/withdraw"))
    assert "support/letter through another prompt 1.0.0 production support/reply pinned to 1.0.0" in said
    admin.post(f"{TONE}/versions/1.0.0/withdraw", {"reason": "Too kind."})
    for name in ("reply", "letter@production"):
        said = words(admin.get(f"/r/support/{name}"))
        assert "includes a withdrawn version" in said and "Too kind." in said
    assert "withdrawn version" not in words(admin.get("/r/support/letter"))


def test_a_new_major_names_every_includer_and_flags_its_page(admin, world, chain):
    said = review(admin, world, "Be {{mood}}.", "2.0.0")
    assert "keep an earlier major support/letter" in said and "support/reply" in said
    world.publish("tone", "Be {{mood}}!")
    for name in ("reply", "letter@production"):
        assert "An include has a new major version" in words(admin.get(f"/r/support/{name}"))


def test_includers_that_one_may_not_read_are_counted_and_not_named(admin, world):
    registries.update_registry(world.access, visibility="public")
    world.publish("tone", "Be kind.")
    world.add_registry("secret")
    world.publish("plan", "{{> support/tone@^1}}", registry="secret")
    admin.force_login(world.person("pat@acme.example", grant="publisher"))
    said = words(admin.get(f"{TONE}/versions/1.0.0/withdraw"))
    assert "1 prompt in registries that you cannot read" in said and "secret" not in said
    admin.logout()
    assert "Included by" not in words(admin.get(TONE))


def test_the_versions_say_who_withdrew_and_restored(admin, world):
    registries.update_registry(world.access, visibility="public")
    world.publish("tone", "One")
    pat = access_registry(Actor(user=world.person("pat@acme.example", grant="publisher")), "support")
    withdrawals.withdraw(pat, "tone", "1.0.0", "Rude.")
    assert "Pat withdrew it just now" in words(admin.get(TONE))
    withdrawals.restore(world.access, "tone", "1.0.0")
    said = words(admin.get(f"{TONE}/versions"))
    assert "Admin published it just now Pat withdrew it just now : Rude. Admin restored it just now" in said
    withdrawals.withdraw(pat, "tone", "1.0.0", "Rude again.")
    admin.logout()
    said = words(admin.get(f"{TONE}/versions"))
    assert "Withdrawn just now : Rude again." in said and "Pat" not in said


def test_back_is_offered_only_to_where_a_label_can_go(admin, world):
    for text in ("One", "Two", "Three"):
        labels.move_label(world.access, "tone", "production", world.publish("tone", text).number)
    labels.move_label(world.access, "tone", "production", "1.0.1")
    withdrawals.withdraw(world.access, "tone", "1.0.0", "Wrong.")
    assert re.findall(r"Back to ([\d.]+)", admin.get(f"{TONE}/labels").text) == ["1.0.2"]


def test_restoring_a_break_asks_first(admin, world):
    world.publish("tone", "Hi"), world.publish("tone", "Hi {{a}}", "1.1.0", accept_breaking=True)
    withdrawals.withdraw(world.access, "tone", "1.1.0", "Wrong.")
    url = f"{TONE}/versions/1.1.0/restore"
    assert "would break callers" in admin.get(url).text
    assert admin.post(url).status_code == 400
    admin.post(url, {"accept_breaking": "on"})
    assert get_version(world.access, "tone").number == "1.1.0"


@pytest.mark.parametrize("name", ["plain", "from", "class", "timeout", "ﬁle", "größe"])
def test_the_python_to_copy_passes_every_input(admin, world, name):
    content = prompt(f"{{{{{name}}}}} {{{{n}}}}", inputs={"n": {"type": ["integer", "null"]}})
    world.publish("tone", content)
    code = html.unescape(re.search(r"<pre>(from imprint_client.*?)</pre>", admin.get(TONE).text, re.S)[1])
    call = ast.parse(code).body[-1].value
    given = {each.arg: ast.literal_eval(each.value) for each in call.keywords} or ast.literal_eval(
        call.args[0]
    )
    assert templates.render(content, given) == "... 0"


def test_a_label_is_set_by_an_enter_that_does_not_wait(page, world):
    world.publish("tone", "One"), world.publish("tone", "Two"), world.publish("tone", "Three {{a}}")
    labels.move_label(world.access, "tone", "production", "1.0.0")
    sign_in(page, world.admin)
    # The page's own look at the label never comes back.
    page.route("**/labels/move?*label=*", lambda route: None)
    for number in ("1.0.1", "2.0.0"):
        page.goto(f"{TONE}/labels/move?version={number}")
        page.get_by_label("Label", exact=True).fill("Production")
        page.keyboard.press("Enter")
        expect(
            page.get_by_text("now points to 1.0.1" if number == "1.0.1" else "This move would break")
        ).to_be_visible()
    assert get_version(world.access, "tone", "production").number == "1.0.1"
    page.get_by_label("accept the break").check()
    click(page, "Set label")
    expect(page.get_by_text("production now points to 2.0.0.")).to_be_visible()
