"""Whatever changes the version that a selector gives is checked against what it gave before."""

import base64
import random
from dataclasses import dataclass

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from registry.catalog import history
from tests.registry.conftest import E
from tests.support.world import prompt

GREETING = f"{E}/greeting"


def optional(text, **types):
    defaults = {"string": "x", "integer": 1}
    inputs = {name: {"type": kind, "default": defaults[kind]} for name, kind in types.items()}
    return prompt(text + "".join(f" {{{{{name}}}}}" for name in inputs), inputs=inputs)


@pytest.fixture
def move(api):
    return lambda version, label="production", **more: api.put(
        f"{GREETING}/labels/{label}", json={"version": version, **more}
    )


@pytest.fixture
def withdraw(api):
    return lambda version, name="greeting": api.put(
        f"{E}/{name}/versions/{version}/withdrawal", json={"reason": "Wrong."}
    )


@pytest.fixture
def fetch(world):
    """Asks as another tool's client does."""

    def fetch(tool, selector, key_name="their app"):
        key = world.key("read", key_name)
        if tool == "litellm":
            path, credential = f"/beta/litellm_prompt_management?prompt_id=support/greeting@{selector}", key
            answer = Client().get(path, headers={"Authorization": f"Bearer {credential}"})
        else:
            credential = base64.b64encode(f"support:{key}".encode()).decode()
            path = "/api/public/v2/prompts/greeting" + ("" if "?" in selector else "@") + selector
            answer = Client().get(path, headers={"Authorization": f"Basic {credential}"})
        assert answer.status_code == 200

    return fetch


def names(changes):
    return [change["name"] for change in changes]


def test_a_label_crosses_a_break_only_when_that_is_accepted(api, send, move, at, refused):
    send("x {{a}}"), send("x {{a}} {{b}}"), move("1.0.0")
    error = refused(409, "breaking_change", lambda: move("2.0.0"))
    assert names(error["detail"]["changes"]) == ["b"]
    assert names(move("2.0.0", acceptBreaking=True).json()["changes"]) == ["b"]
    assert at("production") == "2.0.0"
    assert api.get(f"{GREETING}/label-history").json()["results"][0]["acceptedBreaking"]


def test_a_label_crosses_a_major_number_that_breaks_nothing(send, move):
    send("x {{a}}"), send("y {{a}}", "2.0.0"), move("1.0.0")
    assert move("2.0.0").json()["changes"] == []


def test_going_back_is_one_step_that_says_what_may_break(api, send, move, at, refused):
    send("{{a}} {{b}}"), send("{{a}} {{b}}!"), send("{{a}}")
    move("1.0.0"), move("1.0.1"), move("1.1.0")
    api.patch("/registries/support", json={"allowBreaking": False})
    refused(409, "breaking_change", lambda: move("1.0.0", acceptBreaking=True))
    assert names(move("1.0.1").json()["changes"]) == ["b"]
    assert at("production") == "1.0.1"


def test_removing_a_label_and_setting_it_again_is_a_move(api, send, move, refused):
    send("x"), send("x {{a}}"), move("1.0.0")
    api.delete(f"{GREETING}/labels/production")
    refused(409, "breaking_change", lambda: move("2.0.0"))
    assert move("2.0.0", "next").status_code == move("1.0.0").status_code == 200


def test_a_label_does_not_cross_a_break_in_two_harmless_steps(send, move, refused):
    send(optional("a", n="string")), send("b"), send(optional("c", n="integer"))
    assert move("1.0.0").status_code == move("1.1.0").status_code == 200
    assert refused(409, "breaking_change", lambda: move("2.0.0"))["detail"]["changes"][0]["since"] == "1.0.0"


def test_a_version_beneath_another_must_not_be_broken_by_it(send, refused):
    send("Hi"), send(optional("Hi", n="integer"), "1.2.0")
    error = refused(409, "breaking_change", lambda: send(optional("Hi", n="string"), "1.1.0"))
    assert [change["towards"] for change in error["detail"]["changes"]] == ["1.2.0"]
    assert send(optional("Hi", n="string"), error["detail"]["suggestedVersion"]).status_code == 201
    assert send("Hello", "1.0.1").status_code == 201


def test_a_fix_beneath_an_accepted_break_needs_no_acceptance(send):
    send("Hi"), send("Hi {{a}}", "1.1.0", acceptBreaking=True)
    assert send("Hello", "1.0.1").status_code == 201


def test_an_input_may_come_back_as_it_was_after_an_accepted_break(send):
    send(optional("a", n="string")), send(optional("b", n="integer"), "1.1.0", acceptBreaking=True), send("c")
    assert send(optional("d", n="integer")).json()["version"] == "1.3.0"


def test_a_version_is_compared_with_what_callers_get(send, withdraw, at):
    send("Hi {{a}}"), send("Hi")
    assert names(withdraw("1.1.0").json()["changes"]) == ["a"]
    assert send("Hello {{a}}").json()["version"] == at("^1") == "1.1.1"


def test_callers_of_a_withdrawn_version_that_still_works_are_not_broken(send, withdraw, refused):
    send("Hi"), send(optional("Hi", n="string")), withdraw("1.1.0")
    error = refused(409, "breaking_change", lambda: send(optional("Hi", n="integer"), "1.2.0"))
    assert [(each["since"], each["withdrawn"]) for each in error["detail"]["changes"]] == [("1.1.0", True)]


@pytest.mark.parametrize("query, body", [("?acceptBreaking=true", None), ("", {"acceptBreaking": True})])
def test_restoring_is_checked_as_publishing_is(api, send, withdraw, at, refused, query, body):
    send("Hi"), send("Hi {{a}}", "1.1.0", acceptBreaking=True), withdraw("1.1.0")
    url = f"{GREETING}/versions/1.1.0/withdrawal"
    refused(409, "breaking_change", lambda: api.delete(url))
    assert api.delete(url + query, json=body).status_code == 200
    assert at("^1") == "1.1.0"


@pytest.mark.parametrize("tool", ["langfuse", "litellm"])
def test_an_optional_input_breaks_clients_that_know_no_defaults(send, move, fetch, refused, tool):
    send("Hi"), move("1.0.0"), move("1.0.0", "staging")
    fetch(tool, "production")
    error = refused(409, "breaking_change", lambda: send(optional("Hi", name="string"), "1.1.0"))
    assert error["detail"]["callers"] == ["their app"] and "their app" in error["message"]
    assert send(optional("Hi", name="string")).json()["version"] == "2.0.0"
    assert refused(409, "breaking_change", lambda: move("2.0.0"))["detail"]["callers"] == ["their app"]
    assert move("2.0.0", "staging").status_code == 200


@pytest.mark.parametrize("selector", ["2.0.0", "^1", "~2.0"])
def test_such_a_client_that_cannot_get_the_version_holds_nothing_up(send, fetch, selector):
    send("Hi"), send("Hello", "2.0.0")
    fetch("langfuse", selector)
    assert send(optional("Hi", name="string")).json()["version"] == "2.1.0"


def test_a_fix_to_an_older_line_does_not_break_those_who_follow_the_last_created(send, fetch, refused):
    send("{{a}} {{b}}"), send("{{a}} {{c}}")
    fetch("langfuse", "?label=latest")
    error = refused(409, "breaking_change", lambda: send("{{a}} {{b}}!", "1.0.1"))
    assert (names(error["detail"]["changes"]), error["detail"]["callers"]) == (["b"], ["their app"])


def test_a_withdrawal_names_what_breaks_for_those_who_follow_the_last_created(send, fetch, withdraw):
    send("{{a}} {{b}}"), send("{{a}} {{c}}"), send("{{a}} {{b}}!", "1.0.1")
    fetch("langfuse", "?label=latest")
    # Ranges go back to 1.0.0, which breaks nothing. This caller goes to 2.0.0.
    changes = withdraw("1.0.1").json()["changes"]
    assert [(each["name"], each["callers"]) for each in changes] == [("c", ["their app"])]
    assert withdraw("1.0.0").json()["changes"] == []


def test_a_line_that_is_all_withdrawn_is_checked_against_what_it_gave_last(api, send, withdraw, refused):
    send("{{a}} {{b}}"), send("{{a}}"), withdraw("1.0.0"), withdraw("1.1.0")
    refused(409, "breaking_change", lambda: send("{{a}} {{b}}!", "1.0.1"))
    refused(409, "breaking_change", lambda: api.delete(f"{GREETING}/versions/1.0.0/withdrawal"))
    assert api.delete(f"{GREETING}/versions/1.1.0/withdrawal").status_code == 200


def test_a_withdrawal_that_sends_nobody_back_names_no_break(send, withdraw):
    send("{{a}} {{b}}"), send("{{a}}"), send("{{a}}!", "1.2.0")
    assert withdraw("1.1.0").json()["changes"] == []


def test_a_withdrawal_names_every_prompt_that_goes_on_serving_the_text(api, send, withdraw):
    send("Be kind.", name="tone"), send("{{> support/tone@^1}} Reply.", name="reply")
    send("{{> support/reply@^1}}"), api.put(f"{GREETING}/labels/production", json={"version": "1.0.0"})
    send("No include.")
    assert withdraw("1.0.0", "tone").json()["includedBy"] == ["support/greeting@1.0.0", "support/reply@1.0.0"]


def test_a_publish_reads_no_more_versions_in_a_long_history(world, send, monkeypatch):
    def cost(number):
        parsed, loads = [], history.json.loads
        with monkeypatch.context() as patch, CaptureQueriesContext(connection) as queries:
            patch.setattr(history.json, "loads", lambda text, **more: parsed.append(1) or loads(text, **more))
            assert send(prompt("{{a}}", inputs={"a": {"description": number}}), number).status_code == 201
        return len(parsed), len(queries)

    costs = [cost(f"1.0.{patch}") for patch in range(40)]
    assert costs[-1] == costs[3]


VALUES = {"string": "text", "integer": 7}


@dataclass
class Caller:
    selector: str
    inputs: dict


def some_content(chance, step):
    inputs = {name: {"type": chance.choice(list(VALUES))} for name in "ab" if chance.random() < 0.5}
    for declared in inputs.values():
        if chance.random() < 0.8:
            declared["default"] = VALUES[declared["type"]]
    return prompt(f"{step}" + "".join(f" {{{{{name}}}}}" for name in inputs), inputs=inputs)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_no_history_takes_a_caller_across_a_break_that_nobody_asked_for(api, send, move, withdraw, seed):
    """Callers are programs that render with fixed inputs, so the judge here is not the rule under test."""
    chance, published, places, callers = random.Random(seed), [], [], []
    selectors = ["^1", "^2", "~1.0", "~1.1", "~1.2", "^1.1", "production"]
    refusals = 0

    def render(caller):
        return api.post(
            "/render", json={"ref": f"support/greeting@{caller.selector}", "inputs": caller.inputs}
        )

    def act(kind, number, content, accept):
        if kind == "publish":
            return send(content, number, acceptBreaking=accept)
        if kind == "label":
            return move(number, acceptBreaking=accept)
        if kind == "withdraw":
            return withdraw(number)
        return api.delete(f"{GREETING}/versions/{number}/withdrawal", json={"acceptBreaking": accept})

    for step in range(45):
        kind = chance.choice(["publish"] * 3 + ["label", "label", "withdraw", "restore"] * bool(published))
        if kind == "publish":
            number = chance.choice(
                [None, f"{chance.choice('1112')}.{chance.randrange(4)}.{chance.randrange(3)}"]
            )
        else:
            number = chance.choice(published)
        content, asked_for = some_content(chance, step), kind == "withdraw"
        answer = act(kind, number, content, False)
        if answer.json().get("code") == "breaking_change":
            refusals += 1
            if asked_for := chance.random() < 0.2:
                answer = act(kind, number, content, True)
                assert answer.status_code < 300
        if answer.status_code == 201:
            published.append(answer.json()["version"])
        if kind == "label" and answer.status_code == 200 and places[-1:] != [number]:
            asked_for = asked_for or places[-2:-1] == [number]
            places.append(number)

        outcomes = [(caller, render(caller).status_code) for caller in callers]
        broken = {caller.selector for caller, status in outcomes if status == 400}
        assert asked_for or not broken, (step, kind, number, broken)
        if asked_for:
            # Whoever asks for a break has the callers written again.
            moved = ["production"] if kind == "label" else selectors[:-1]
            callers = [caller for caller in callers if caller.selector not in moved]
        for selector in selectors:
            if found := api.get(f"/resolve/support/greeting@{selector}").json().get("content"):
                inputs = found.get("inputs", {})
                for sent in (inputs, [name for name in inputs if "default" not in inputs[name]]):
                    caller = Caller(selector, {name: VALUES[inputs[name]["type"]] for name in sent})
                    callers += [caller] * (caller not in callers)
    assert refusals and len(published) > 5
