"""An expected value changes only when a person renames that option."""

import pytest

from registry.catalog import drafts, recovery, withdrawals
from registry.catalog.models import Draft
from registry.evaluations.example_files import read_examples
from tests.admin.helpers import client_of
from tests.decisions.schemas import MOOD, route
from tests.examples.support import CASES, ENTRY, add, cases_of, evaluate, expectations, score
from tests.examples.tabs import Tab, examples_in, keep, shown
from tests.support.world import choice, prompt

RENAMED = route(payments="charged refund invoice", delivery="parcel late lost")
STATED = {"billing": "payments"}


@pytest.fixture
def tab(world, version):
    keep(world, charged="billing", late="delivery")
    return Tab.open(world, "2.0.0")


def publish(world, tab):
    return drafts.publish_draft(world.access, tab.draft, tab.draft.revision, accept_breaking=True).version


def listed(changes):
    return [(each["change"], each["from"], each["to"]) for each in changes]


def compared(api, old, new):
    new = f"draft:{new.id}" if isinstance(new, Tab) else new
    return listed(api.get(f"{ENTRY}/compare?from={old}&to={new}").json()["changes"])


def test_a_rename_alone_changes_no_result(api, world, model, version):
    add(api)
    draft = api.post(f"{ENTRY}/drafts", json={"content": RENAMED, "renames": STATED}).json()
    result = evaluate(api, f"draft:{draft['id']}")
    assert cases_of(api, result, "changed") == []
    assert score(result["candidate"]) == score(result["baseline"]) == (2, 3)


def test_rows_in_a_drafts_words_stay_with_their_option_when_it_is_reworded(world, api, tab):
    tab.type(0, "bill", "", "delivery", "pay", "payments")
    examples = examples_in(world, tab)
    examples.add(read_examples(examples, b"message,expected\na,payments\nb,billing", "cases.csv").cases)
    tab.rows[0]["description"] = "Nothing like it was."
    tab.save()
    assert shown(world, tab) == {"charged": "payments", "late": "delivery", "a": "payments", "b": "payments"}
    assert compared(api, "1.0.0", tab) == [("renamed", "billing", "payments")]
    drafts.discard_draft(world.access, tab.draft)
    assert shown(world) == {"charged": "billing", "late": "delivery", "a": "billing", "b": "billing"}
    recovery.bring_back(world.access, drafts.get_any_draft(world.access, "route", tab.id))
    publish(world, tab)
    assert set(shown(world).values()) == {"payments", "delivery"}


def test_a_replaced_option_leaves_its_examples_as_they_are(world, api, tab):
    description = tab.rows[0]["description"]
    tab.remove(0)
    tab.add("billing", "billings")
    tab.rows[-1]["description"] = description
    tab.save()
    assert shown(world, tab)["charged"] == "billing"
    publish(world, tab)
    assert shown(world)["charged"] == "billing"
    assert compared(api, "1.0.0", "2.0.0") == [("removed", "billing", None), ("added", None, "billings")]


def test_an_option_that_takes_the_name_of_a_removed_one_does_not_get_its_examples(world, version, tab):
    tab.remove(0)
    tab.type(0, "billing")
    assert shown(world, tab) == {"charged": "billing (another option)", "late": "billing"}
    names = examples_in(world, tab).naming.names_of(version)
    assert names == {"billing": "billing (another option)", "delivery": "billing"}


def test_an_option_that_is_added_again_has_its_examples_again(world, tab):
    tab.remove(0)
    tab.add("billing")
    publish(world, tab)
    later = Tab.open(world)
    later.type(1, "payments")
    assert shown(world, later)["charged"] == "payments"


def test_a_removed_option_keeps_its_last_name(world, tab):
    tab.type(0, "payments")
    tab.add("other", "misc")
    keep(world, tab, odd="misc")
    tab.type(2, "rest")
    tab.remove(2)
    tab.add("fraud")
    tab.remove(0)
    assert shown(world, tab) == {"charged": "payments", "late": "delivery", "odd": "rest"}
    assert shown(world, publish(world, tab)) == shown(world)
    assert shown(world) == {"charged": "payments", "late": "delivery", "odd": "rest"}


def test_an_entry_with_no_version_is_followed(world):
    tab = Tab.open(world, content=choice("billing", "delivery"))
    tab.add("refund")
    keep(world, charged="billing", broken="refund")
    tab.type(0, "payments")
    tab.reload()
    tab.type(2, "return")
    assert shown(world) == {"charged": "payments", "broken": "return"}
    drafts.discard_draft(world.access, tab.draft)
    recovery.bring_back(world.access, drafts.get_any_draft(world.access, "route", tab.id))
    publish(world, tab)
    assert shown(world) == {"charged": "payments", "broken": "return"}


def test_an_old_name_can_be_used_for_something_else(world, api, version, tab):
    tab.type(0, "payments")
    tab.add("billing")
    keep(world, tab, address="billing")
    assert shown(world)["address"] == "billing (another option)"
    publish(world, tab)
    assert shown(world) == {"charged": "payments", "late": "delivery", "address": "billing"}
    assert compared(api, "1.0.0", "2.0.0")[:2] == [
        ("renamed", "billing", "payments"),
        ("added", None, "billing"),
    ]


def test_a_swap_is_followed_and_needs_the_bump_of_its_content(world, api, tab):
    tab.type(0, "delivery")
    tab.type(1, "billing")
    assert shown(world, tab) == {"charged": "delivery", "late": "billing"}
    stated = api.get(f"{ENTRY}/compare?from=1.0.0&to=draft:{tab.id}").json()
    assert stated["bump"] == "minor" and ("renamed", "billing", "delivery") in listed(stated["changes"])
    assert world.publish("route", tab.draft.content).number == "1.1.0"


def test_levels_are_followed_and_a_change_of_kind_renames_nothing(world):
    world.publish("route", MOOD)
    keep(world, thanks="calm", shouting="furious")
    tab = Tab.open(world)
    tab.type(2, "angry")
    tab.state["kind"] = "choice"
    tab.add("happy")
    tab.add("sad")
    assert shown(world, tab) == {"thanks": "calm", "shouting": "angry"}
    tab.state["kind"] = "score"
    tab.type(0, "content")
    assert shown(world, tab) == {"thanks": "content", "shouting": "angry"}


def test_each_side_of_a_collision_keeps_its_own_renames(world, tab):
    other = Tab(world, tab.draft)
    tab.type(0, "payments")
    other.rows[0]["value"] = "invoices"
    collision = other.post("save").json()["detail"]
    assert (shown(world, other.fork())["charged"], shown(world, tab)["charged"]) == ("invoices", "payments")
    other.base = {key: collision[key] for key in other.base}
    other.save()
    assert shown(world, tab)["charged"] == "invoices"


def test_a_revision_has_its_renames_when_it_is_shown_copied_or_restored(world, api, tab):
    tab.type(0, "payments")
    tab.remove(0)
    revision = api.get(f"/drafts/{tab.id}/revisions/2").json()
    assert listed(revision["differences"]["changes"]) == [("renamed", "billing", "payments")]
    copied = client_of(world.admin).post(f"{tab.url}/history/2/copy").url
    copy = Tab(world, Draft.objects.get(pk=copied.rpartition("/")[2]))
    copy.type(0, "invoices")
    assert shown(world, copy)["charged"] == "invoices"
    drafts.restore_revision(world.access, tab.draft, 3, 1)
    assert shown(world, tab)["charged"] == "billing"


def test_a_form_with_no_keys_goes_by_names(world, tab):
    """A tab may have been open since before an upgrade."""
    tab.type(0, "payments")
    for row in tab.rows:
        del row["key"]
    tab.type(1, "parcels")
    assert shown(world, tab) == {"charged": "payments", "late": "delivery"}


def test_the_review_and_a_labels_move_name_only_stated_renames(world, api, tab):
    tab.type(0, "payments")
    page = client_of(world.admin).get(f"{tab.url}/publish?version=1.0.1").text
    assert "was renamed to" in page and "was removed" not in page
    api.put(f"{ENTRY}/labels/production", json={"version": "1.0.0"})
    publish(world, tab)
    refused = api.put(f"{ENTRY}/labels/production", json={"version": "2.0.0"}).json()
    assert listed(refused["detail"]["changes"]) == [("renamed", "billing", "payments")]


@pytest.mark.parametrize("renames", [STATED, None])
def test_a_program_states_renames_when_it_publishes(api, version, renames):
    add(api)
    body = {"content": RENAMED, "renames": renames}
    changes = [("renamed", "billing", "payments")]
    changes = changes if renames else [("removed", "billing", None), ("added", None, "payments")]
    refused = api.post(f"{ENTRY}/versions", json=body | {"version": "1.0.1"}).json()
    assert (refused["code"], listed(refused["detail"]["changes"])) == ("breaking_change", changes)
    assert api.post(f"{ENTRY}/versions", json=body).json()["version"] == "2.0.0"
    assert api.post(f"{ENTRY}/versions", json=body).status_code == 200
    assert compared(api, "1.0.0", "2.0.0") == changes
    assert expectations(api) == CASES | {"charged twice": "payments" if renames else "billing"}


@pytest.mark.parametrize("steps", [["save"], ["later"], ["publish"], ["save", "again", "later", "publish"]])
def test_a_program_states_renames_with_a_save_or_afterwards(world, api, tab, steps):
    def call(method, path, step, **body):
        body |= {"revision": tab.draft.revision, "renames": STATED if step in steps else {}}
        assert api.request(method, f"/drafts/{tab.id}{path}", body).status_code < 300

    call("PATCH", "", "save", content=RENAMED)
    keep(world, tab, new="payments")
    call("PATCH", "", "again", content=RENAMED)
    call("PATCH", "", "later")
    call("POST", "/publish", "publish")
    assert shown(world) == {"charged": "payments", "late": "delivery", "new": "payments"}


@pytest.mark.parametrize(
    ("renames", "cause"),
    [
        ({"biling": "payments"}, "there was no option or level “biling”"),
        ({"payments": "delivery"}, "there was no option or level “payments”"),
        ({"billing": "payment"}, "the content has no option or level “payment”"),
        ({"billing": "payments", "delivery": "payments"}, "cannot get the same name"),
        ({"billing": 1}, "renames"),
        (["billing"], "renames"),
    ],
)
def test_a_wrong_rename_is_refused_by_its_cause(api, tab, renames, cause):
    body = {"content": RENAMED, "renames": renames}
    answers = [api.post(f"{ENTRY}/{part}", json=body) for part in ("versions", "drafts")]
    for answer in [*answers, api.patch(f"/drafts/{tab.id}", json=body | {"revision": 1})]:
        assert answer.json()["code"] == "invalid_request" and cause in answer.json()["message"]
    assert (tab.draft.revision, tab.draft.entry.versions.count(), Draft.objects.count()) == (1, 1, 1)


def test_a_prompt_has_nothing_to_rename(api):
    answer = api.post(f"{ENTRY}/versions", json={"content": prompt("Hi"), "renames": STATED})
    assert "no option or level" in answer.json()["message"]
    assert api.get(ENTRY).status_code == 404


def test_a_withdrawn_rename_is_not_in_the_way(world, tab):
    tab.type(0, "payments")
    withdrawals.withdraw(world.access, "route", publish(world, tab).number, "Too early.")
    world.publish("route", choice("billing", "delivery"), "3.0.0")
    assert shown(world)["charged"] == "billing"


def test_a_program_that_catches_up_with_a_rename_keeps_the_examples(world, api, tab):
    world.publish("route", RENAMED, "1.5.0", accept_breaking=True, renames=STATED)
    api.patch(f"/drafts/{tab.id}", json={"revision": 1, "content": choice("payments", "delivery")})
    assert shown(world, tab)["charged"] == "payments"
