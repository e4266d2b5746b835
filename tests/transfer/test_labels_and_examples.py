"""The label that an import is asked for, and the examples that its items bring."""

import pytest

from imprint_client import schemas
from imprint_core.evaluation.cases import Checks
from imprint_core.models import to_json
from registry.catalog import labels, withdrawals
from registry.catalog.models import Label, Registry
from registry.evaluations.checks import change_checks, checks_of
from registry.evaluations.examples import examples_of
from registry.evaluations.models import Example
from tests.support.world import Api
from tests.transfer.support import exported, run_import


def labelled():
    return {f"{each.entry.name}@{each.name}": each.version.number for each in Label.objects.all()}


@pytest.fixture
def send(world):
    api = Api(world.key("publish"))

    def send(item, **options):
        body = {"items": [{"source": "a", "title": "a", **item}], **options}
        return api.post("/registries/support/import", json=body)

    return send


def test_a_label_follows_new_versions_and_undoes_no_move(world):
    def run(text, **options):
        return run_import(world.access, {"a.md": text}, label="Staging", **options)[0]

    run_import(world.access, {"a.md": "One"})
    assert (run("One", dry_run=True).status, labelled()) == ("updated", {})
    assert (run("One").status, run("One").status) == ("updated", "unchanged")
    assert "label staging (from 1.0.0 to 1.0.1)" in run("Two").message
    labels.move_label(world.access, "a", "staging", "1.0.0")
    assert run("Two").warning and labelled() == {"a@staging": "1.0.0"}
    assert not run("Three").warning and labelled() == {"a@staging": "1.0.2"}
    assert run("Four {{new}}").remedies == ["acceptBreaking"] and labelled() == {"a@staging": "1.0.2"}
    assert not run("Four {{new}}", accept_breaking=True).warning and labelled() == {"a@staging": "2.0.0"}


def test_a_history_has_the_label_on_its_latest_version(world):
    for number in ("1.0.0", "2.0.0", "3.0.0", "1.0.1"):
        world.publish("a", number, number)
    withdrawals.withdraw(world.access, "a", "3.0.0", "Wrong.")
    export, copy = exported(world.access), world.add_registry("copy")
    for label in ("staging", ""):
        assert not any(each.troubled for each in run_import(copy, export, label=label))
        assert labelled() == {"a@staging": "2.0.0"}


def test_the_api_takes_a_label_by_the_rules_for_labels(send):
    item = {"content": {"type": "prompt", "template": "x"}}
    assert send(item, label="latest").json()["code"] == "invalid_label"
    Registry.objects.update(protected_labels=["production"])
    [result] = send(item, label="production").json()["results"]
    assert result["warning"] and "is protected" in result["message"] and labelled() == {}


def test_examples_are_added_once_and_follow_their_source(world, send):
    def run(*cases):
        examples = [{"inputs": inputs, "expected": expected} for inputs, expected in cases]
        item = {"content": {"type": "prompt", "template": "{{q}}"}, "examples": examples}
        [result] = send(item).json()["results"]
        return result

    def kept():
        return {each.inputs["q"]: each.expected for each in Example.objects.all()}

    cases = [({"q": "a"}, "A"), ({"q": "b"}, "")]
    assert "2 examples" in run(*cases)["message"] and kept() == {"a": "A", "b": ""}
    examples_of(world.access, "a").remove(Example.objects.get(expected="").pk)
    assert run(*cases)["status"] == "unchanged" and kept() == {"a": "A"}
    assert run(({"q": "a"}, "A2"), cases[1], ({"q": "c"}, "C"))["status"] == "updated"
    assert kept() == {"a": "A2", "c": "C"}
    lacking = run(({"q": "d"}, ""), ({}, ""))
    assert lacking["warning"] and "Example 2: Missing input: q" in lacking["message"]


EVALUATED = """\
messages: [{role: user, content: "{{q}}"}]
testData: [{q: a, expected: Paris}, {q: b, expected: Rome}]
evaluators:
  - {string: {contains: "{{expected}}"}}
  - {string: {startsWith: "It's (so)"}}
  - {string: {endsWith: "."}}
"""


def test_evaluators_become_checks_that_follow_the_file_and_overwrite_no_edit(world):
    def run(text=EVALUATED, **options):
        return run_import(world.access, {"a.prompt.yml": text}, **options)[0]

    def own():
        return [(each.expected, to_json(each.checks)) for each in Example.objects.order_by("pk")]

    run()
    assert own() == [("", {"icontains": ["Paris"]}), ("", {"icontains": ["Rome"]})]
    patterns = [schemas.validator({"pattern": each}) for each in checks_of(world.access, "a").matches]
    for text, passes in ((" IT'S (so) far.\n", True), ("So it's (so).", False), ("It's (so). Far", False)):
        assert all(pattern.is_valid(text) for pattern in patterns) is passes
    assert run().status == "unchanged"

    examples_of(world.access, "a").change(
        Example.objects.earliest("pk").pk, checks=Checks(icontains=["mine"])
    )
    change_checks(world.access, "a", lambda _: Checks(contains=["ours"]))
    assert (run().status, run().warning) == ("unchanged", False)
    edited = EVALUATED.replace("Paris", "Lyon").replace("Rome", "Milan").replace('"."', '"!"')
    for _ in range(2):
        assert run(edited).remedies == ["overwrite"]
        assert own() == [("", {"icontains": ["mine"]}), ("", {"icontains": ["Milan"]})]
        assert checks_of(world.access, "a").contains == ["ours"]
    assert not run(edited, overwrite=True).warning
    assert own()[0] == ("", {"icontains": ["Lyon"]}) and not checks_of(world.access, "a").contains
    run(edited.replace("contains", "equals"))
    assert own() == [("Lyon", {}), ("Milan", {})]
