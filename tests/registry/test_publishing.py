import hashlib
import random

import pytest
from django.db import DatabaseError, connection, transaction

from registry.catalog.models import Version
from tests.registry.conftest import E
from tests.support.world import Api, choice, prompt


def test_a_published_version_resolves_to_what_was_sent(api, send):
    content = prompt("  Hi {{name}}\r\n", config={"temperature": 0})
    answer = send(content, note="First")
    assert answer.status_code == 201
    resolved = api.get("/resolve/support/greeting").json()
    assert answer.json() == {**resolved, "created": True}
    assert resolved["ref"] == "support/greeting@1.0.0"
    assert (resolved["content"], resolved["note"], resolved["withdrawn"]) == (content, "First", False)
    canonical = api.get("/content/support/greeting").content
    assert resolved["contentHash"] == "sha256:" + hashlib.sha256(canonical).hexdigest()


def test_the_same_content_gives_the_same_version_and_moves_nothing(send, at):
    send("one"), send("two")
    again = send("one", "9.0.0")
    assert (again.status_code, again.json()["version"], again.json()["created"]) == (200, "1.0.0", False)
    assert at() == "1.0.1"


def test_key_order_and_number_spelling_make_no_new_version(api):
    first = b'{"content": {"type": "prompt", "template": "x", "config": {"a": 1, "b": 2}}}'
    second = b'{"content": {"config": {"b": 2.0, "a": 1.0}, "template": "x", "type": "prompt"}}'
    assert [api.post(f"{E}/p/versions", content=body).status_code for body in (first, second)] == [201, 200]


def test_the_order_of_properties_is_content(api, send):
    def schema(*names):
        return prompt("x", outputSchema={"type": "object", "properties": {name: {} for name in names}})

    assert send(schema("reasoning", "answer")).status_code == 201
    assert send(schema("answer", "reasoning")).status_code == 201
    first = api.get("/resolve/support/greeting@1.0.0").json()
    assert list(first["content"]["outputSchema"]["properties"]) == ["reasoning", "answer"]


def test_a_final_newline_is_a_version_that_compare_shows(api, send):
    send("Hi"), send("Hi\n")
    compared = api.get(f"{E}/greeting/compare?from=1.0.0&to=latest").json()
    assert compared["bump"] == "patch"
    assert [line["op"] for line in compared["text"][0]["lines"]] == ["same", "added"]


def test_a_name_is_trimmed_and_lower_cased(send):
    assert send("x", name="Summary%20").json()["ref"] == "support/summary@1.0.0"


def test_the_checks_run_in_order(send, refused):
    send("Hi"), send("Hello")
    error = refused(409, "name_taken", lambda: send({"type": "decision"}, "1.0.0"))
    assert error["detail"] == {"type": "prompt"} and "prompt" in error["message"]
    error = refused(400, "invalid_content", lambda: send({"type": "prompt", "template": 3}, "1.0.0"))
    assert error["detail"]["problems"][0]["path"] == "template"
    assert send("Hi", "1.0.1").status_code == 200
    error = refused(409, "version_taken", lambda: send("Hi {{name}}", "1.0.0"))
    assert error["detail"] == {"suggestedVersion": "2.0.0"}
    assert refused(409, "version_taken", lambda: send("Hey", "1.0.0"))["detail"] == {
        "suggestedVersion": "1.0.2"
    }
    error = refused(409, "breaking_change", lambda: send("Hi {{name}}", "1.1.0"))
    assert error["detail"]["suggestedVersion"] == "2.0.0"
    assert [(each["field"], each["change"]) for each in error["detail"]["changes"]] == [("inputs", "added")]


@pytest.mark.parametrize(
    "before, after, number",
    [
        (prompt("a"), prompt("b"), "1.0.1"),
        (prompt("a"), prompt("a", config={"model": "m"}), "1.1.0"),
        (prompt("{{a}}"), prompt("b"), "1.1.0"),
        (prompt("a"), prompt("{{a}}"), "2.0.0"),
        (prompt("a"), {"type": "prompt", "messages": [{"role": "user", "content": "a"}]}, "2.0.0"),
        (choice("a", "b"), choice("a", "b", instructions="Which?"), "1.0.1"),
        (choice("a", "b"), choice("a", "b", "c"), "2.0.0"),
    ],
)
def test_with_no_number_a_version_takes_the_bump_that_it_needs(send, before, after, number):
    send(before)
    assert send(after).json()["version"] == number


def test_a_break_in_two_harmless_steps_is_caught(send, refused):
    send(prompt("{{n}}", inputs={"n": {"type": "string"}}))
    assert send("nothing").json()["version"] == "1.1.0"
    back = prompt("{{n}}", inputs={"n": {"type": "number", "default": 1}})
    refused(409, "breaking_change", lambda: send(back, "1.2.0"))
    assert send(back).json()["version"] == "2.0.0"


def test_an_accepted_break_is_recorded_and_is_the_new_baseline(api, send, refused):
    send("Hi")
    assert send("Hi {{name}}", "1.1.0", acceptBreaking=True).status_code == 201
    assert api.get("/audit").json()["results"][0]["detail"]["acceptedBreaking"]
    assert send("Hello {{name}}").json()["version"] == "1.1.1"
    api.patch("/registries/support", json={"allowBreaking": False})
    refused(409, "breaking_change", lambda: send("{{name}} {{age}}", "1.2.0", acceptBreaking=True))


def test_below_one_each_minor_is_a_caret_line(send, refused):
    send("Hi", "0.2.3")
    refused(409, "breaking_change", lambda: send("{{a}}", "0.2.4"))
    assert send("{{a}}", "0.3.0").status_code == 201


def test_numbers_that_are_chosen_never_break_a_caller(send, api):
    """Whatever is published, every earlier set of inputs still renders under its caret range."""
    chance, seen = random.Random(7), []
    values = {"string": "text", "number": 1.5}
    for step in range(60):
        inputs = {name: {"type": chance.choice(list(values))} for name in "ab" if chance.random() < 0.7}
        given = {name: values[declared["type"]] for name, declared in inputs.items()}
        for name in inputs:
            if chance.random() < 0.8:
                inputs[name]["default"] = given[name]
        number = send(prompt(f"{step}" + "".join(f"{{{{{name}}}}}" for name in inputs), inputs=inputs))
        seen.append((number.json()["version"], given))
        for old, given in seen[-6:]:
            rendered = api.post("/render", json={"ref": f"support/greeting@^{old}", "inputs": given})
            assert rendered.status_code == 200, (old, rendered.json())


@pytest.mark.parametrize("number", ["1.0", "v1.0.0", "1.0.0-rc.1", "1.0.0+b", "01.0.0", "1234567890.0.0"])
def test_a_malformed_number_is_refused(send, refused, number):
    refused(400, "invalid_version", lambda: send("x", number))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE catalog_version SET note = 'changed'",
        "DELETE FROM catalog_version",
        {
            "sqlite": "INSERT OR REPLACE INTO catalog_version SELECT * FROM catalog_version",
            "postgresql": "TRUNCATE catalog_version CASCADE",
        },
    ],
)
def test_the_database_refuses_to_change_a_version(world, statement):
    world.publish("greeting", "Hi")
    connection.check_constraints()
    with (
        pytest.raises(DatabaseError, match="never changes"),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        cursor.execute(statement if isinstance(statement, str) else statement[connection.vendor])
    assert Version.objects.get().note == ""


def test_a_public_registry_shows_no_address(world):
    world.add_registry("open", "public")
    world.publish("greeting", "Hi", registry="open")
    for path in ("/resolve/open/greeting", "/registries/open/entries/greeting/versions", "/registries"):
        response = Api().get(path)
        assert response.status_code == 200 and b"acme.example" not in response.content


def test_a_withdrawn_break_does_not_let_the_same_break_through(api, send, refused):
    send("{{a}}"), send("{{a}} {{b}}", "1.1.0", acceptBreaking=True)
    api.put(f"{E}/greeting/versions/1.1.0/withdrawal", json={"reason": "It broke callers."})
    refused(409, "breaking_change", lambda: send("{{a}} {{b}} again", "1.1.1"))
    assert send("{{a}} {{b}} again").json()["version"] == "2.0.0"


def test_a_withdrawn_break_stays_accepted_while_callers_are_past_it(api, send):
    send("{{a}}"), send("{{a}} {{b}}", "1.1.0", acceptBreaking=True), send("{{a}} {{b}}!")
    api.put(f"{E}/greeting/versions/1.1.0/withdrawal", json={"reason": "A typo."})
    assert send("{{a}} {{b}}?").json()["version"] == "1.1.2"


def test_removing_a_label_may_name_its_version(api, send, refused):
    send("one"), send("two")
    label = f"{E}/greeting/labels/production"
    api.put(label, json={"version": "1.0.0"})
    refused(409, "stale_label", lambda: api.delete(label, json={"version": "1.0.1"}))
    assert api.delete(label, json={"version": "1.0.0"}).status_code == 204


def test_a_name_opened_with_no_content_can_become_a_decision_schema(api):
    draft = api.post(f"{E}/route/drafts", json={}).json()["id"]
    assert (
        api.patch(f"/drafts/{draft}", json={"revision": 1, "content": choice("a", "b")}).json()["problems"]
        == []
    )
    assert api.post(f"/drafts/{draft}/publish", json={"revision": 2}).json()["type"] == "decision"
