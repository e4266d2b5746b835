"""What each form does, and how it refuses."""

import re

import pytest

from registry.catalog import drafts, labels, registries, withdrawals
from registry.catalog.models import Draft, Entry, Version
from registry.catalog.resolving import get_version
from tests.pages.scenery import call, draft_url, words
from tests.support.world import choice, prompt

TONE = "/r/support/tone"


def review(client, draft, **typed):
    """Opens the review, and returns the function that sends its form."""
    url = f"{draft_url(draft)}/publish"
    shown = dict(
        re.findall(r'name="(revision|version|fingerprint|newest)" value="([^"]*)"', client.get(url).text)
    )
    return lambda: client.post(url, shown | typed, follow=True)


def test_a_refused_name_is_explained_beside_its_field_and_stays(admin):
    answer = admin.post("/registries/new", {"slug": "My Team", "description": "Kept", "visibility": "public"})
    assert answer.status_code == 400
    assert 'id="id_slug_error"' in answer.text
    assert 'value="My Team"' in answer.text and 'value="Kept"' in answer.text
    assert admin.post("/registries/new", {"slug": " Sales", "visibility": "private"}).url == "/r/sales"


def test_a_new_entry_cannot_take_a_name_in_use(admin):
    admin.post("/r/support/-/new", {"name": "Summary ", "type": "decision", "title": "A title"})
    answer = admin.post("/r/support/-/new", {"name": "summary", "type": "text"})
    assert "already a decision schema named summary" in answer.text
    assert list(Entry.objects.values_list("name", "type", "title")) == [("summary", "decision", "A title")]
    assert Draft.objects.count() == 1


def test_a_new_draft_suggests_a_free_number_and_refuses_a_taken_one(admin, world):
    world.publish("tone", "One")
    world.publish("tone", "Two")
    drafts.open_draft(world.access, "tone")
    page = admin.get(f"{TONE}/drafts/new?from=1.0.0")
    assert 'value="1.0.3"' in page.text and "Draft 1.0.2" in page.text
    assert "already published" in admin.post(f"{TONE}/drafts/new", {"version": "1.0.1"}).text
    admin.post(f"{TONE}/drafts/new", {"version": "1.1.0", "from": "1.0.0"})
    assert Draft.objects.get(number="1.1.0").content == prompt("One")


def test_the_review_names_the_ranges_and_callers_that_move(admin, world):
    world.publish("tone", "One")
    world.publish("tone", "Two", "2.0.0")
    call(world, "old-line", "support/tone@^1")
    call(world, "newest", "support/tone")
    draft = drafts.open_draft(world.access, "tone", source="1.0.0", content=prompt("One, fixed"))
    page = words(admin.get(f"{draft_url(draft)}/publish"))
    assert "@latest stays on 2.0.0" in page and "@^1 moves from 1.0.0 to 1.0.1" in page
    assert "old-line" in page and "newest" not in page


def test_the_review_warns_of_a_version_published_meanwhile(admin, world):
    world.publish("tone", "One")
    draft = drafts.open_draft(world.access, "tone", "1.1.0", content=prompt("Mine"))
    assert "was published after" not in admin.get(f"{draft_url(draft)}/publish").text
    world.publish("tone", "Theirs")
    assert "1.0.1 was published after this draft" in admin.get(f"{draft_url(draft)}/publish").text


def test_only_the_reviewed_revision_is_published(admin, world):
    draft = drafts.open_draft(world.access, "tone", content=prompt("Seen"))
    send = review(admin, draft, note="My note")
    drafts.save_draft(world.access, draft, 1, prompt("Unseen"))
    answer = send()
    assert answer.status_code == 400 and not Version.objects.exists()
    assert "changed this draft" in answer.text and "Unseen" in answer.text and "My note" in answer.text


def test_only_the_reviewed_includes_are_published(admin, world):
    world.publish("tone", "Seen")
    send = review(admin, drafts.open_draft(world.access, "reply", content=prompt("{{> support/tone}}")))
    world.publish("tone", "Unseen")
    assert "An include changed" in send().text
    assert not Version.objects.filter(entry__name="reply").exists() and Draft.objects.exists()


def test_a_break_is_refused_until_it_is_accepted_and_allowed(admin, world):
    world.publish("route", choice("a", "b"))
    draft = drafts.open_draft(world.access, "route", content=choice("a", "b", "c"))
    assert review(admin, draft, version="1.5.0")().status_code == 400
    assert Draft.objects.get().number == "1.0.1"
    registries.update_registry(world.access, allow_breaking=False)
    assert review(admin, draft, accept_breaking="on")().status_code == 400
    registries.update_registry(world.access, allow_breaking=True)
    assert "Accepted break" in review(admin, draft, accept_breaking="on", note="A\r\nB")().text
    assert get_version(world.access, "route").note == "A\nB"


def test_an_editor_renumbers_a_draft_for_a_publisher(client, world):
    client.force_login(world.person("editor@example.com", grant="editor"))
    draft = drafts.open_draft(world.access, "tone", content=prompt("One"))
    assert "This draft will be 0.1.0" in review(client, draft, version="0.1.0", renumber="")().text
    assert Draft.objects.get().number == "0.1.0"


def test_restoring_the_first_text_says_that_latest_did_not_move(admin, world):
    world.publish("tone", "One")
    world.publish("tone", "Two")
    draft = drafts.open_draft(world.access, "tone", content=prompt("One"))
    page = admin.get(f"{draft_url(draft)}/publish").text
    assert "already published as 1.0.0" in page and "Latest will not move" in page
    answer = review(admin, draft)()
    assert answer.redirect_chain == [(f"{TONE}@1.0.0", 302)]
    assert "latest did not move" in answer.text and "withdraw the versions above it" in answer.text
    assert not Draft.objects.exists()


def test_discarding_keeps_a_draft_that_changed_meanwhile(admin, world):
    draft = drafts.open_draft(world.access, "tone", content=prompt("One"))
    drafts.save_draft(world.access, draft, 1, prompt("Two"))
    assert "so it was kept" in admin.post(f"{draft_url(draft)}/discard", {"revision": 1}, follow=True).text
    assert admin.post(f"{draft_url(draft)}/discard", {"revision": 2}).url == "/r/support"
    assert not Entry.objects.exists()


def test_a_label_moves_only_from_where_it_was_seen(admin, world):
    for content in (choice("a", "b"), choice("a", "b", "c")):
        world.publish("route", content)
    labels.move_label(world.access, "route", "production", "1.0.0")
    call(world, "gateway", "support/route@production")
    url, move = "/r/support/route/labels/move", {"label": "production", "version": "2.0.0"}
    page = admin.get(url, move).text
    assert "gateway" in page and "would break callers" in page
    accepted = {**move, "accept_breaking": "on", "judged": "production@2.0.0"}
    seen = {"seen.production": "1.0.0"}
    for sent in (accepted, move | seen, accepted | seen | {"judged": "staging@2.0.0"}):
        assert admin.post(url, sent).status_code == 400
    assert get_version(world.access, "route", "production").number == "1.0.0"
    assert "Back to 1.0.0" in admin.post(url, accepted | seen, follow=True).text
    assert 'id="id_label_error"' in admin.post(url, {**move, "label": "v2"}).text
    admin.post("/r/support/route/labels/remove?label=production", {"seen.production": "2.0.0"})
    assert not labels.list_labels(world.access, "route")


def test_withdrawing_shows_who_moves_and_can_be_undone(admin, world):
    world.publish("tone", "One")
    world.publish("tone", "Two")
    call(world, "gateway", "support/tone@^1")
    url = f"{TONE}/versions/1.0.1"
    assert re.search(r"gateway .* 1\.0\.1 to 1\.0\.0", words(admin.get(f"{url}/withdraw")))
    assert admin.post(f"{url}/withdraw", {"reason": " "}).status_code == 400
    assert "Too long." in admin.post(f"{url}/withdraw", {"reason": "Too long."}, follow=True).text
    assert get_version(world.access, "tone").number == "1.0.0"
    admin.post(f"{url}/restore")
    assert get_version(world.access, "tone").number == "1.0.1"


def test_an_entry_whose_versions_are_all_withdrawn_keeps_its_pages(admin, world):
    world.publish("tone", "One")
    withdrawals.withdraw(world.access, "tone", "1.0.0", "Wrong.")
    for path in (TONE, f"{TONE}/drafts/new", f"{TONE}/versions", "/r/support", "/search?q=tone", "/"):
        assert admin.get(path).status_code == 200, path


def test_details_are_saved_and_searched(admin, world):
    world.publish("tone", "One")
    world.publish("route", choice("a", "b"))
    admin.post(f"{TONE}/details", {"title": "House style", "tags": "voice, shared,"})
    assert Entry.objects.get(name="tone").tags == ["voice", "shared"]
    for query, names in (("q=voice", ["tone"]), ("type=decision", ["route"]), ("", ["route", "tone"])):
        assert [row["name"] for row in admin.get(f"/r/support?{query}").context["page"]] == names


def test_includes_show_in_both_directions(admin, world):
    world.publish("tone", "One")
    world.publish("reply", "{{> support/tone@^1}} Reply.")
    assert "has moved on" not in admin.get("/r/support/reply").text
    world.publish("tone", "Two")
    assert "pinned to 1.0.0 and now matches 1.0.1" in words(admin.get("/r/support/reply"))
    assert "Included by support/reply pinned to 1.0.0" in words(admin.get(TONE))


@pytest.mark.parametrize(
    "old, new, shown",
    [
        ("Hi", "Hi\n", 'class="line added"'),
        ("a b", "a  b", "·</ins>"),
        ("a\nb", "a\r\nb", "␍"),
        ("the red fox", "the blue fox", "<del>red</del>"),
    ],
)
def test_compare_shows_every_difference(admin, world, old, new, shown):
    world.publish("tone", old)
    world.publish("tone", new)
    for view in ("split", "unified"):
        assert shown in admin.get(f"{TONE}/compare?view={view}").text


def test_the_home_page_shows_the_newest_version_of_each_entry(client, world):
    for name, number in (("fixed", "1.0.0"), ("fixed", "2.0.0"), ("fixed", "1.0.1"), ("plain", "3.0.0")):
        world.publish(name, f"Text of {number}", number)
    client.force_login(world.admin)
    shown = [version.ref for version in client.get("/").context["lately"]]
    assert shown == ["support/plain@3.0.0", "support/fixed@1.0.1"]


def test_a_review_that_a_colleague_has_overtaken_is_shown_again(admin, world):
    world.publish("tone", "30 days.")
    draft = drafts.open_draft(world.access, "tone", "1.0.2", content=prompt("30 days. Be kind."))
    send = review(admin, draft)
    world.publish("tone", "14 days.", "1.0.1")
    assert "published 1.0.1 after you opened the review" in words(send())
    assert get_version(world.access, "tone").number == "1.0.1"
    assert "Published support/tone@1.0.2" in words(review(admin, draft)())


def test_removing_all_examples_spares_those_added_since(admin, world):
    world.publish("route", choice("a", "b"))
    url = "/r/support/route/examples"
    admin.post(url, {"do": "add", "input.message": "seen", "expected": "a"})
    newest = re.search(r'name="id" value="(\d+)"><button class="danger"', admin.get(url).text)[1]
    admin.post(url, {"do": "add", "input.message": "newer", "expected": "a"})
    assert "1 added since stays" in words(admin.post(url, {"do": "clear", "id": newest}, follow=True))
    assert [each.inputs for each in Entry.objects.get().examples.all()] == [{"message": "newer"}]
