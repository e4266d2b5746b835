import itertools
import random

import pytest

from imprint_client import schemas
from imprint_core.compare.changes import changes, describe, needed_bump
from imprint_core.compare.subschema import allows
from tests.support.world import choice, prompt

STRING, NUMBER, INTEGER = ({"type": name} for name in ("string", "number", "integer"))
TOOL = {"name": "lookup", "description": "Find.", "parameters": {"type": "object"}}
ASK = {"role": "user", "content": "Hi"}


def taking(**declaration):
    return prompt("{{a}}", inputs={"a": declaration})


def chat(*messages, **more):
    return {"type": "prompt", "messages": list(messages), **more}


def score(*labels, description="Level."):
    levels = [{"label": label, "description": description} for label in labels]
    return {"type": "decision", "kind": "score", "instructions": "How bad?", "scale": levels}


def options(**described):
    return choice(options=[{"value": value, "description": text} for value, text in described.items()])


def record(closed=False, required=(), **properties):
    more = {"additionalProperties": False} if closed else {}
    return {"type": "object", "properties": properties, "required": list(required), **more}


# Each row gives the bump from the first to the second, and back.
@pytest.mark.parametrize(
    ("first", "second", "forward", "back"),
    [
        (prompt("Hi"), prompt("Hi\n"), "patch", "patch"),
        (prompt("{{a}} {{b}}"), prompt("{{ b }} {{a}} {{a}}"), "patch", "patch"),
        (chat(ASK), chat({"role": "system", "content": "Be kind."}, ASK), "patch", "patch"),
        (prompt("Hi"), chat(ASK), "major", "major"),
        (prompt("Hi"), prompt("Hi {{a}}"), "major", "minor"),
        (prompt("{{a}}", literal=["a"]), prompt("{{a}}"), "major", "minor"),
        (prompt("Hi"), taking(default=""), "minor", "minor"),
        (taking(default=None), taking(), "major", "minor"),
        (taking(default=1), taking(default=True), "minor", "minor"),
        (prompt("{{a}}"), taking(type="string"), "major", "minor"),
        (prompt("{{a}}"), taking(description="Who."), "patch", "patch"),
        (taking(type="number"), taking(type="integer"), "major", "minor"),
        (taking(type=["string", "null"]), taking(type="string"), "major", "minor"),
        (taking(type="string"), taking(type="number"), "major", "major"),
        (chat(ASK), chat({"placeholder": "h"}, ASK), "major", "minor"),
        (chat(ASK), chat({"placeholder": "h"}, ASK, inputs={"h": {"default": []}}), "minor", "minor"),
        (chat({"role": "user", "content": "{{h}}"}), chat({"placeholder": "h"}), "major", "minor"),
        (prompt("Hi"), prompt("Hi", tools=[TOOL]), "major", "minor"),
        (
            prompt("Hi", tools=[TOOL]),
            prompt("Hi", tools=[{**TOOL, "parameters": record(a=STRING)}]),
            "minor",
            "minor",
        ),
        (
            prompt("Hi", tools=[TOOL]),
            prompt("Hi", tools=[{**TOOL, "description": "Seek."}]),
            "patch",
            "patch",
        ),
        (prompt("Hi"), prompt("Hi", config={"temperature": 0}), "minor", "minor"),
        (prompt("Hi", config={"a": 0}), prompt("Hi", config={"a": False}), "minor", "minor"),
        (prompt("Hi"), prompt("Hi", outputSchema=STRING), "minor", "major"),
        (prompt("Hi", outputSchema=NUMBER), prompt("Hi", outputSchema=INTEGER), "minor", "major"),
        (
            prompt("Hi", outputSchema=STRING),
            prompt("Hi", outputSchema={**STRING, "title": "A"}),
            "patch",
            "patch",
        ),
        (
            prompt("Hi", outputSchema=record()),
            prompt("Hi", outputSchema=record(title=STRING)),
            "minor",
            "major",
        ),
        (
            prompt("Hi", outputSchema=record(a={}, b={})),
            prompt("Hi", outputSchema=record(b={}, a={})),
            "minor",
            "minor",
        ),
        (choice("a", "b"), choice("a", "b", instructions="Who?"), "patch", "patch"),
        (choice("a", "b"), choice("a", "b", "c"), "major", "major"),
        (choice("a", "b"), choice("b", "a"), "minor", "minor"),
        (options(a="One", b="Two"), options(a="First", b="Two"), "patch", "patch"),
        (choice("a", "b"), score("a", "b"), "major", "major"),
        (score("a", "b"), score("a", "b", "c"), "major", "major"),
        (score("a", "b"), score("a", "c"), "major", "major"),
        (score("a", "b"), score("b", "a"), "major", "major"),
        (score("a", "b"), score("a", "b", description="Step."), "patch", "patch"),
    ],
)
def test_the_bump_table(first, second, forward, back):
    for old, new, bump in ((first, second, forward), (second, first, back)):
        found = changes(old, new)
        assert found
        assert needed_bump(found) == bump
        assert all(describe(change).endswith(".") for change in found)
    assert changes(first, first) == []


def test_a_rename_is_never_guessed():
    old = options(billing="Charges.", delivery="A late parcel.", other="The rest.", spam="")
    new = options(fraud="Theft.", deliveries="Where is it?", payments="Charges.", praise="")
    assert {change["change"] for change in changes(old, new)} == {"removed", "added"}
    assert [
        describe(change) for change in changes(old, new, {"billing": "payments", "delivery": "deliveries"})
    ] == [
        "Option “billing” was renamed to “payments”.",
        "Option “delivery” was renamed to “deliveries”.",
        "Option “other” was removed.",
        "Option “spam” was removed.",
        "Option “fraud” was added.",
        "Option “praise” was added.",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_stated_renames_never_change_the_bump(seed):
    pick = random.Random(seed)
    for _ in range(300):
        old, new = (
            {name: pick.choice("xy") for name in pick.sample("abcd", pick.randint(2, 4))} for _ in "12"
        )
        renames = dict(zip(pick.sample(list(old), 2), pick.sample(list(new), 2), strict=True))
        sides = options(**old), options(**new)
        assert needed_bump(changes(*sides, renames)) == needed_bump(changes(*sides))


def defined(leaf, **more):
    return {"$defs": {"leaf": leaf}, **more}


def tree(leaf):
    return record(closed=True, value=leaf, children={"type": "array", "items": {"$ref": "#"}})


LEAF = {"$ref": "#/$defs/leaf"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ({"enum": ["a", "b"]}, {"const": "a"}),
        ({**STRING, "maxLength": 3}, {"enum": ["a", "b"]}),
        ({**NUMBER, "minimum": 0}, {**NUMBER, "exclusiveMinimum": 0, "maximum": 1}),
        ({"anyOf": [STRING, {"type": "null"}]}, STRING),
        ({"anyOf": [STRING, NUMBER, {"type": "null"}]}, {"type": ["string", "null"]}),
        (record(a=STRING), record(required=["a"], a=STRING)),
        (record(a=STRING), record(a=STRING, b=STRING)),
        (record(True, a=STRING, b=STRING), record(True, a=STRING)),
        ({"type": "array", "items": NUMBER}, {"type": "array", "items": INTEGER, "maxItems": 2}),
        (defined(NUMBER, items=LEAF), defined(INTEGER, items=LEAF)),
        (defined(STRING, oneOf=[LEAF, NUMBER]), defined(STRING, oneOf=[LEAF, NUMBER], minLength=1)),
        (tree(NUMBER), tree(INTEGER)),
        ({**DRAFT_7, **record(a=NUMBER)}, {**DRAFT_7, **record(a=INTEGER)}),
        ({**DRAFT_7, **record(a=NUMBER)}, record(a=INTEGER)),
    ],
)
def test_narrowing_is_shown_to_be_allowed_and_widening_is_not(wide, narrow):
    assert allows(wide, narrow)
    assert not allows(narrow, wide)


def test_the_same_words_with_another_definition_prove_nothing():
    assert not allows(defined(NUMBER, **{"not": LEAF}), defined(INTEGER, **{"not": LEAF}))


def random_schema(rng, depth=2):
    def inner():
        return random_schema(rng, depth - 1) if depth else rng.choice([True, False, STRING, INTEGER, NUMBER])

    makers = {
        "type": lambda: rng.choice(["string", "integer", "number", "object", "array", ["string", "null"]]),
        "enum": lambda: rng.sample([0, 1, True, "a", None, {"a": 1}, [1]], 2),
        "required": lambda: [rng.choice("ab")],
        "properties": lambda: {rng.choice("ab"): inner()},
        "patternProperties": lambda: {"^a": inner()},
        "prefixItems": lambda: [inner()],
        "$ref": lambda: "#/$defs/leaf",
        **dict.fromkeys(
            ("minimum", "exclusiveMinimum", "maximum", "minLength", "maxItems", "minContains"),
            lambda: rng.randrange(3),
        ),
        **dict.fromkeys(
            ("items", "additionalProperties", "not", "if", "then", "contains", "unevaluatedProperties"), inner
        ),
        **dict.fromkeys(("anyOf", "oneOf", "allOf"), lambda: [inner(), inner()]),
    }
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), rng.randint(1, 3))}


def test_no_proof_has_a_counterexample():
    rng = random.Random(1)
    atoms = [None, True, 0, 1, 1.5, 3, "", "a", "abc", [], {}]
    pairs = list(itertools.product([1, 1.5, "a", None], repeat=2))
    values = [*atoms, *([a] for a in atoms), *({key: a} for key in "abc" for a in atoms)]
    values += [*map(list, pairs), *({"a": a, "b": b} for a, b in pairs)]
    proofs = 0
    for _ in range(1500):
        base = random_schema(rng, 1)
        sides = [
            defined(rng.choice([NUMBER, INTEGER]), **base | extra) for extra in ({}, random_schema(rng, 1))
        ]
        for wide, narrow in (sides, sides[::-1]):
            if allows(wide, narrow):
                proofs += 1
                fits_wide, fits_narrow = schemas.validator(wide).is_valid, schemas.validator(narrow).is_valid
                assert not [value for value in values if fits_narrow(value) and not fits_wide(value)], (
                    wide,
                    narrow,
                )
    assert proofs > 800
