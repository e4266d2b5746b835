from tests.examples.support import CASES, ENTRY, add, expectations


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
