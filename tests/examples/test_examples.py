import pytest

from registry.catalog import labels
from tests.decisions.schemas import route
from tests.examples.support import CASES, ENTRY, add, expectations, open_draft
from tests.support.world import prompt


def test_examples_are_changed_and_removed_and_a_bad_one_adds_none(api, version):
    assert "examples[1]" in add(api, {"a": "billing", "b": "legal"}).json()["message"]
    add(api, {"a": "billing"})
    assert add(api, {"a": "Delivery "}).json()["changed"] == 1
    [example] = api.get(f"{ENTRY}/examples").json()["results"]
    assert example["expected"] == "delivery"
    assert api.patch(f"{ENTRY}/examples/{example['id']}", json={"expected": None}).json()["expected"] is None
    assert api.delete(f"{ENTRY}/examples/{example['id']}").status_code == 204
    assert api.delete(f"{ENTRY}/examples/{10**30}").status_code == 404
    assert expectations(api) == {}


def test_changes_to_examples_are_counted_and_audited(api, version):
    add(api)
    again = add(api, CASES | {"courier rude": "billing"}).json()
    assert (again["added"], again["known"], again["changed"]) == (0, 3, 1)
    first = f"{ENTRY}/examples/{api.get(f'{ENTRY}/examples').json()['results'][0]['id']}"
    for expected in ("billing", "delivery"):
        api.patch(first, json={"expected": expected})
    api.delete(first)
    trail = api.get("/registries/support/audit?action=example").json()["results"]
    assert [(each["action"], each["detail"]["count"]) for each in reversed(trail)] == [
        ("examples.added", 3),
        ("examples.changed", 1),
        ("examples.changed", 1),
        ("examples.removed", 1),
    ]


POLITE = {"name": "polite", "rubric": "It is polite.", "threshold": 0.7, "judge": ""}


def post(api, *examples, entry=ENTRY, draft=""):
    query = f"?draft={draft.removeprefix('/drafts/')}" if draft else ""
    return api.post(f"{entry}/examples{query}", json={"examples": list(examples)})


def listed(api, entry=ENTRY):
    return api.get(f"{entry}/examples").json()["results"]


@pytest.fixture
def reply(world):
    world.publish("reply", prompt("Answer {{q}}"))
    return "/registries/support/entries/reply"


def test_a_patch_changes_only_what_it_names(api, reply):
    post(api, {"inputs": {"q": "a"}, "expected": "Yes", "expect": {"contains": "Y"}}, entry=reply)
    path = f"{reply}/examples/{listed(api, reply)[0]['id']}"

    def patched(**body):
        example = api.patch(path, json=body).json()
        return example["expected"], example["expect"]

    assert patched() == ("Yes", {"contains": ["Y"]})
    assert patched(expect={"rubrics": [POLITE]}) == ("Yes", {"rubrics": [POLITE]})
    assert patched(expected=None) == (None, {"rubrics": [POLITE]})
    assert patched(expected="No", expect=None) == ("No", None)
    assert patched(expect={"output": {"ok": True}}) == (None, {"output": {"ok": True}})


def test_adding_again_erases_nothing_and_reports_what_it_changes(api, reply):
    first = {"expected": "Yes", "expect": {"contains": ["Y"], "rubrics": [POLITE]}}
    post(api, {"inputs": {"q": "a"}, **first}, entry=reply)
    for blank in ({}, {"expected": None, "expect": None}, {"expected": " ", "expect": {}}, first):
        assert post(api, {"inputs": {"q": "a"}, **blank}, entry=reply).json()["changes"] == []
    again = post(
        api, {"inputs": {"q": "b"}}, {"inputs": {"q": "a"}, "expect": {"contains": "s"}}, entry=reply
    )
    after = {"expected": "Yes", "expect": {"contains": ["s"], "rubrics": [POLITE]}}
    stored = listed(api, reply)[0]
    change = {"id": stored["id"], "place": "examples[1]", "before": first, "after": after}
    assert again.json() == {"added": 1, "known": 1, "changed": 1, "changes": [change]}
    assert stored["expect"] == after["expect"]


@pytest.mark.parametrize(
    ("example", "status", "words"),
    [
        ({"expect": {"containz": "a"}}, 400, "examples[1]: expect.containz is not a known field"),
        ({"expect": {"rubrics": [{"name": "a"}]}}, 400, "expect.rubrics[0].rubric is required"),
        ({"expect": {"matches": "("}}, 400, "expect.matches has a pattern that cannot be used"),
        ({"expect": ["a"]}, 400, "expect must be an object"),
        ({"expect": {"rubrics": [POLITE | {"judge": "nobody"}]}}, 400, "'nobody' is no provider"),
        ({"expected": "a", "expect": {"output": "b"}}, 400, "say different things"),
        ({"expect": {"contains": "a" * 300_000}}, 413, "at most 256 KiB"),
        ({"inputs": {"q": "fine"}, "expect": {"contains": "b"}}, 400, "something else in examples[0]"),
    ],
)
def test_a_faulty_check_is_named_and_nothing_is_added(api, reply, model, example, status, words):
    fine = {"inputs": {"q": "fine"}, "expect": {"contains": "a"}}
    answer = post(api, fine, {"inputs": {"q": "a"}, **example}, entry=reply)
    assert (answer.status_code, listed(api, reply)) == (status, [])
    assert words in answer.json()["message"]


def test_the_output_of_a_decision_is_what_it_expects(api, world, version):
    post(api, {"inputs": {"message": "a"}, "expect": {"output": "Billing"}})
    both = {"inputs": {"message": "b"}, "expected": "delivery"}
    assert post(api, both | {"expect": {"output": "billing"}}).json()["code"] == "invalid_expected"
    assert post(api, both | {"expect": {"calls": []}}).json()["code"] == "invalid_checks"
    assert post(api, both | {"expect": {"output": "delivery"}}).json()["added"] == 1
    renamed = route(payments="charged", delivery="parcel")
    world.publish("route", renamed, renames={"billing": "payments"})
    assert [(each["expected"], each["expect"]) for each in listed(api)] == [
        ("payments", None),
        ("delivery", None),
    ]
    assert api.put(f"{ENTRY}/checks", json={"expect": {"output": "payments"}}).status_code == 400


def test_an_example_must_fit_the_draft_or_a_version_beside_it(api, world, version):
    labels.move_label(world.access, "route", "production", version.number)
    world.publish("route", route() | {"inputs": {"body": {"type": "string"}}})
    draft = open_draft(api, route() | {"inputs": {"text": {"type": "string"}}})
    for name in ("message", "body", "text"):
        assert post(api, {"inputs": {name: name}}, draft=draft).json()["added"] == 1
    assert "Missing input: text" in post(api, {"inputs": {"txet": "a"}}, draft=draft).json()["message"]
    assert "Missing input: body" in post(api, {"inputs": {"text": "b"}}).json()["message"]


def test_the_entrys_checks_give_way_only_to_someone_who_has_seen_them(api, reply, model):
    def put(revision=None, **expect):
        return api.put(
            f"{reply}/checks", json={"expect": expect} | ({"revision": revision} if revision else {})
        )

    none = api.get(f"{reply}/checks").json()
    first = put(not_icontains="sorry").json()
    assert (none["expect"], first["expect"]) == ({}, {"not_icontains": ["sorry"]})
    for stale in (put(contains="a"), put(none["revision"], contains="a")):
        assert (stale.status_code, stale.json()["code"]) == (409, "checks_changed")
    assert put(not_icontains="sorry").json() == api.get(f"{reply}/checks").json() == first
    assert "nobody" in put(first["revision"], rubrics=[POLITE | {"judge": "nobody"}]).json()["message"]
    assert put(first["revision"]).json() == none
    trail = api.get("/registries/support/audit?action=checks").json()["results"]
    assert [each["action"] for each in trail] == ["checks.changed"] * 2 and "sorry" not in str(trail)


def test_checks_come_back_with_a_discarded_entry(api):
    entry = "/registries/support/entries/new"
    draft = open_draft(api, prompt("{{q}}"), entry)
    post(api, {"inputs": {"q": "a"}, "expect": {"contains": ["own"]}}, entry=entry)
    checks = api.put(f"{entry}/checks", json={"expect": {"rubrics": [POLITE]}}).json()
    assert api.delete(draft).status_code == 204 and api.get(f"{entry}/checks").status_code == 404
    api.post(f"{draft}/restore")
    assert api.get(f"{entry}/checks").json() == checks
    assert listed(api, entry)[0]["expect"] == {"contains": ["own"]}
