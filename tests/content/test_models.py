import json
from typing import Annotated, Any, Literal

import pytest
from msgspec import UNSET, Meta, UnsetType

from imprint_core.models import WORDING, Fault, Model, ModelError, Must, Rule, Unique, faults, parse, to_json


def no_secrets(settings):
    return [Fault((key,), "is a secret") for key in settings if key.startswith("secret")]


class Step(Model):
    share: Annotated[int, Meta(ge=0, le=100)] | UnsetType = UNSET
    name: Annotated[str, Must("be text that is not blank", str.strip)]
    weight: int | float | UnsetType | None = UNSET
    tags: Annotated[list[str], Must("be a list of names")] | UnsetType = UNSET
    then: "Step | UnsetType" = UNSET


class Plan(Model, tag_field="type", tag="plan", rename="camel"):
    format: Literal[1]
    all_steps: Annotated[list[Step], Meta(min_length=1, max_length=3), Unique("name")]
    settings: Annotated[dict[str, Any], Rule(no_secrets)] | UnsetType = UNSET

    @classmethod
    def check(cls, fields):
        if fields.get("settings") == {}:
            yield Fault(("settings",), "says nothing")


class Note(Model, tag_field="type", tag="note", forbid_unknown_fields=False):
    text: str | list[str]


def said(model, value, *wording):
    return [f"{fault.path} {fault.message}".strip() for fault in faults(model, value, *wording)]


def test_a_document_comes_back_as_it_was_written():
    steps = [{"name": "a"}, {"share": 0, "name": "b", "weight": None}, {"name": "c", "weight": 1}]
    written = {"type": "plan", "format": 1, "allSteps": steps, "settings": {"z": 1.0, "a": {"y": 1, "b": 2}}}
    plan = parse(Plan, written)
    assert plan.all_steps[0] == Step(name="a")
    assert json.dumps(to_json(plan)) == json.dumps(written)


def test_every_fault_is_named_in_the_order_of_the_document():
    steps = [{"name": "a", "share": 101, "tags": [1, 2]}, {"name": "a", "then": {"name": " "}}, {"x": 1}, 7]
    assert said(Plan, {"settings": {}, "allSteps": steps, "format": True}) == [
        "allSteps must have 1 to 3 items, not 4",
        "allSteps[0].share must be a whole number that is at least 0 and at most 100",
        "allSteps[0].tags must be a list of names",
        "allSteps[1].then.name must be text that is not blank",
        "allSteps[1].name is the same as an earlier one",
        "allSteps[2].name is required",
        "allSteps[2].x is not a known field: use share, name, weight, tags, then",
        "allSteps[3] must be an object",
        "format must be 1",
        "settings says nothing",
    ]


def test_rules_hold_for_a_document_that_has_the_right_types():
    with pytest.raises(ModelError, match=r"^allSteps\[0\].name must .*; settings.secret is a secret$"):
        parse(Plan, {"format": 1, "allSteps": [{"name": ""}], "settings": {"secret": 1}})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([], ["must be an object"]),
        ({"type": []}, ["type must be plan or note"]),
        ({"type": "note", "text": 1, "more": 1}, ["text must be text or a list"]),
        ({"type": "note", "text": ["a", None]}, ["text[1] must be text"]),
        ({"type": "note", "text": "a", "more": 1}, []),
    ],
)
def test_a_union_is_judged_by_the_member_that_was_meant(value, expected):
    assert said(Plan | Note, value) == expected


def test_a_format_can_have_its_own_words():
    wording = {**WORDING, dict: "a table", "unknown": "is not among {fields}"}
    assert said(dict[str, Step], {"a": 1, "b": {"name": "b", "weight": "", "x": 1}}, wording) == [
        "a must be a table",
        "b.weight must be a number or null",
        "b.x is not among share, name, weight, tags, then",
    ]


def test_faults_are_limited():
    assert len(faults(list[Step], [1] * 1000)) == 100
