import json
import random
from functools import partial
from urllib.parse import quote

import nodesemver
import pytest

from tests.registry.conftest import E
from tests.support.world import PUBLIC_DATA, choice, needs_public_data, prompt


@pytest.fixture
def numbers(send):
    return lambda *numbers: [send(f"Text {number}", number).json() for number in numbers]


def test_selectors(api, numbers, at):
    published = numbers("0.2.3", "0.3.0", "1.2.0", "1.9.0", "1.10.0")
    api.put(f"{E}/greeting/labels/production", json={"version": "1.2.0"})
    expected = {
        None: "1.10.0",
        "latest": "1.10.0",
        "1.9.0": "1.9.0",
        "^0.2": "0.2.3",
        "^1": "1.10.0",
        "%5E1": "1.10.0",
        "1": "1.10.0",
        "1.2": "1.2.0",
        "~1.9": "1.9.0",
        ">=1.2 <1.10": "1.9.0",
        "%3E=1.2%20%3C1.10": "1.9.0",
        "^0.2 || ^3": "0.2.3",
        "<=999999999.999999999.999999999": "1.10.0",
        "Production": "1.2.0",
        published[0]["contentHash"]: "0.2.3",
        "^2": "version_not_found",
        ">2 <1": "version_not_found",
        "staging": "version_not_found",
        "sha256:" + "0" * 64: "version_not_found",
        "": "invalid_reference",
        "^^1": "invalid_reference",
        "sha256:12": "invalid_reference",
        "1" * 600: "invalid_reference",
    }
    assert {selector: at(selector) for selector in expected} == expected
    assert at(">2 <1", name="other") == "entry_not_found"


def test_a_fix_to_an_older_line_does_not_move_latest(numbers, at):
    numbers("1.2.0", "2.0.0", "1.2.1")
    assert (at(), at("^1")) == ("2.0.0", "1.2.1")


def test_ranges_agree_with_npm(numbers, at):
    chance = random.Random(3)
    published = sorted({"{}.{}.{}".format(*chance.choices(range(4), k=3)) for _ in range(25)})
    numbers(*published)

    def comparator():
        parts = chance.choices("0123", k=chance.randint(1, 3))
        return chance.choice(["^", "~", ">", ">=", "<", "<=", ""]) + ".".join(parts)

    for _ in range(200):
        wanted = comparator() + chance.choice(["", f" {comparator()}", f" || {comparator()}"])
        assert at(wanted) == (nodesemver.max_satisfying(published, wanted) or "version_not_found"), wanted


@needs_public_data
def test_the_public_range_cases_over_http(send, at):
    cases = json.loads((PUBLIC_DATA / "semver/ranges.json").read_text())
    checked = 0
    for index, case in enumerate(cases):
        if case["range"] and send("x", case["version"], name=f"case-{index}").status_code == 201:
            found = at(quote(case["range"], safe=""), name=f"case-{index}")
            assert (found == case["version"]) == case["satisfies"], case
            checked += 1
    assert checked > 120


def test_a_withdrawn_version_leaves_ranges_and_keeps_its_pins(api, numbers, at, refused):
    newest = numbers("1.0.0", "1.1.0")[1]
    path = f"{E}/greeting/versions/1.1.0/withdrawal"
    refused(400, "invalid_request", lambda: api.put(path, json={"reason": " "}))
    assert api.put(path, json={"reason": "Rude"}).json()["withdrawn"] is True
    assert [at(), at("^1"), at("1.1.0"), at(newest["contentHash"])] == ["1.0.0", "1.0.0", "1.1.0", "1.1.0"]
    assert api.get("/resolve/support/greeting@1.1.0").json()["withdrawalReason"] == "Rude"
    refused(409, "version_withdrawn", lambda: api.put(f"{E}/greeting/labels/live", json={"version": "1.1.0"}))
    assert api.delete(path).json()["withdrawn"] is False
    assert at() == "1.1.0"


def test_with_every_version_withdrawn_there_is_no_latest(api, numbers, at):
    numbers("2.0.0")
    api.put(f"{E}/greeting/versions/2.0.0/withdrawal", json={"reason": "Rude"})
    assert at() == "version_not_found"
    numbers("1.0.0")
    assert at() == "1.0.0"


def test_labels_move_by_compare_and_swap_and_keep_a_history(api, numbers, at, refused):
    numbers("1.0.0", "1.1.0")
    path = f"{E}/greeting/labels/production"
    assert api.put(path, json={"version": "1.0.0", "expected": None}).status_code == 200
    for expected in (None, "1.1.0"):
        move = partial(api.put, path, json={"version": "1.1.0", "expected": expected})
        error = refused(409, "stale_label", move)
        assert error["detail"] == {"version": "1.0.0"}
    withdrawal = f"{E}/greeting/versions/1.0.0/withdrawal"
    refused(409, "version_labelled", lambda: api.put(withdrawal, json={"reason": "Old"}))
    api.put(path, json={"version": "1.1.0", "expected": "1.0.0"})
    assert at("production") == "1.1.0"
    refused(409, "stale_label", lambda: api.delete(path, json={"expected": "1.0.0"}))
    assert api.delete(path).status_code == 204
    assert at("production") == "version_not_found"
    moves = api.get(f"{E}/greeting/label-history").json()["results"]
    assert [(move["from"], move["to"]) for move in moves] == [
        ("1.1.0", None),
        ("1.0.0", "1.1.0"),
        (None, "1.0.0"),
    ]


@pytest.mark.parametrize("label", ["3", "v2", "x", "latest", "1.2", "two words"])
def test_a_label_may_not_read_as_a_range(api, numbers, refused, label):
    numbers("1.0.0")
    refused(400, "invalid_label", lambda: api.put(f"{E}/greeting/labels/{label}", json={"version": "1.0.0"}))


def test_an_unchanged_answer_is_a_304_and_never_for_a_shared_cache(api, numbers):
    numbers("1.0.0")
    first = api.get("/resolve/support/greeting@1.0.0")
    assert first["Cache-Control"] == "private, no-cache"
    known = {"If-None-Match": first["ETag"]}
    assert api.get("/resolve/support/greeting@1.0.0", headers=known).status_code == 304
    api.put(f"{E}/greeting/versions/1.0.0/withdrawal", json={"reason": "Rude"})
    assert api.get("/resolve/support/greeting@1.0.0", headers=known).status_code == 200


def test_many_references_at_once(api, numbers, refused):
    numbers("1.0.0")
    refs = ["support/greeting", "support/other", "nonsense", "acme/support/greeting@^1"]
    results = api.post("/resolve", json={"refs": refs}).json()["results"]
    found = [each.get("version") or each["code"] for each in results]
    assert found == ["1.0.0", "entry_not_found", "invalid_reference", "1.0.0"]
    error = refused(400, "invalid_request", lambda: api.post("/resolve", json={"refs": refs[:1] * 501}))
    assert "500" in error["message"]


@pytest.mark.parametrize(
    "template, inputs, text",
    [
        (
            'Reply as {"a": {"b": 1}} or {{}} or {{code here}}',
            {},
            'Reply as {"a": {"b": 1}} or {{}} or {{code here}}',
        ),
        ("{{a}} {{b}}", {"a": "{{b}}", "b": "x"}, "{{b}} x"),
        ("{{v}}", {"v": r"C:\new\1 costs $$5 <b>&"}, r"C:\new\1 costs $$5 <b>&"),
        ("{{größe}} {{名前}} {{ name }}", {"größe": 1, "名前": 2, "name": 3, "extra": 4}, "1 2 3"),
        ("{{a}}|{{b}}|{{c}}|{{d}}", {"a": 0, "b": False, "c": "", "d": None}, "0|false||null"),
        ("word " * 46_200 + "{{a}}", {"a": "!"}, "word " * 46_200 + "!"),
    ],
    ids=range(6),
)
def test_rendering(api, send, template, inputs, text):
    published = send(template).json()
    rendered = api.post("/render", json={"ref": "support/greeting@^1", "inputs": inputs}).json()
    assert rendered == {**{key: published[key] for key in ("ref", "version", "contentHash")}, "text": text}


def test_a_history_is_passed_on_untouched(api, send):
    send({"type": "prompt", "messages": [{"placeholder": "history"}, {"role": "user", "content": "{{q}}"}]})
    history = [{"role": "assistant", "content": None, "tool_calls": [{"id": "{{q}}"}]}]
    rendered = api.post("/render", json={"ref": "support/greeting", "inputs": {"history": history, "q": "?"}})
    assert rendered.json()["messages"] == [*history, {"role": "user", "content": "?"}]


def test_what_cannot_be_rendered_says_why(api, send, refused):
    send(prompt("{{a}} {{b}} {{c}}", inputs={"c": {"default": "x"}})), send(choice("a", "b"), name="route")
    error = refused(400, "missing_inputs", lambda: api.post("/render", json={"ref": "support/greeting"}))
    assert error["detail"]["missing"] == ["a", "b"]
    refused(400, "not_a_prompt", lambda: api.post("/render", json={"ref": "support/route"}))
