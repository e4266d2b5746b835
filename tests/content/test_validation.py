import copy
import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imprint_client import schemas, templates
from imprint_client.errors import Invalid, TooLarge
from imprint_core.compare.changes import describe
from imprint_core.compare.contents import compare
from imprint_core.content import includes, models
from imprint_core.content.validation import MAX_CONTENT_BYTES, problems, seal
from imprint_core.models import to_json
from tests.support.world import choice, prompt

CHAT = {
    "type": "prompt",
    "messages": [{"role": "system", "content": "You advise {{customer}}."}, {"placeholder": "history"}],
    "inputs": {"customer": {"type": "string", "default": "all"}},
    "literal": ["count"],
    "config": {"temperature": 0},
    "outputSchema": {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]},
    "tools": [{"name": "lookup", "description": "Find an order.", "parameters": {"type": "object"}}],
}
SCORE = {
    "type": "decision",
    "kind": "score",
    "instructions": "How bad?",
    "scale": [{"label": "a"}, {"label": "b"}],
}
JUNK = [None, True, 0, 1.5, "", "x", "{{y}}", [], [None], [[]], [{}], {}, {"type": {}}, {"$ref": "#"}]


@pytest.mark.parametrize(
    ("content", "paths"),
    [
        ([], [""]),
        ({"type": "poem"}, ["type"]),
        (prompt(""), ["template"]),
        (prompt(" \n"), ["template"]),
        (prompt("a\0"), ["template"]),
        (prompt("a", temprature=1), ["temprature"]),
        ({**CHAT, "template": "a"}, ["messages"]),
        (
            {**CHAT, "messages": [{"role": "sytem"}, 1]},
            ["messages[0].role", "messages[0].content", "messages[1]"],
        ),
        ({**CHAT, "inputs": {"history": {"type": "string"}}}, ["inputs.history.type"]),
        ({**CHAT, "inputs": {"history": {"default": [1]}}}, ["inputs.history.default"]),
        (prompt("a", inputs={"a b": {}, "c": {"type": "text"}}), ["inputs.a b", "inputs.c.type"]),
        (prompt("a", inputs={"n": {"type": "integer", "default": "1"}}), ["inputs.n.default"]),
        (
            prompt("a", tools=[{"name": "a"}, {"name": "a", "parameters": 1}]),
            ["tools[1].parameters", "tools[1].name"],
        ),
        (prompt("a", outputSchema={"type": "nothing"}), ["outputSchema"]),
        (choice("a"), ["options"]),
        (choice(*map(str, range(256))), ["options"]),
        (choice("a", "a", ""), ["options[1].value", "options[2].value"]),
        (choice("a", "b", kind="yes_no"), ["options"]),
        (choice("a", "b", kind="score", instructions=""), ["instructions", "options", "scale"]),
        ({**SCORE, "scale": [{"label": str(n)} for n in range(11)]}, ["scale"]),
    ],
)
def test_each_problem_has_its_path(content, paths):
    with pytest.raises(Invalid) as raised:
        seal(content)
    assert raised.value.code == "invalid_content"
    assert raised.value.detail["problems"] == problems(content)
    assert [each["path"] for each in problems(content)] == paths


def test_the_size_limit_is_exact():
    room = MAX_CONTENT_BYTES - len(seal(prompt("a")).data) + 1
    assert len(seal(prompt("a" * room)).data) == MAX_CONTENT_BYTES
    with pytest.raises(TooLarge, match="2 MiB"):
        seal(prompt("a" * (room + 1)))


def places(value):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, inner in members:
        yield value, key
        yield from places(inner)


@settings(max_examples=400)
@given(st.sampled_from([CHAT, SCORE, choice("a", "b"), prompt("{{a}}")]), st.data())
def test_any_damaged_draft_is_judged_and_compared_without_a_crash(whole, data):
    draft = copy.deepcopy(whole)
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = data.draw(st.sampled_from(list(places(draft))))
        holder[key] = copy.deepcopy(data.draw(st.sampled_from(JUNK)))
    before = copy.deepcopy(draft)
    assert includes.references(draft) == []
    for old, new in ((whole, draft), (draft, whole)):
        assert all(describe(change) for change in json.loads(json.dumps(compare(old, new)))["changes"])
    if not problems(draft):
        sealed = seal(draft)
        assert seal(json.loads(sealed.data)).data == sealed.data
        if draft["type"] == "prompt":
            templates.render(sealed.content, {name: [] for name in templates.declared_inputs(draft)})
    assert draft == before


def chain(length, link):
    steps = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": {**steps, f"d{length}": {}}}


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"$ref": "http://127.0.0.1:1/schema.json"}, "none is fetched"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "none is fetched"),
        ({"$schema": "http://127.0.0.1:1/meta"}, "JSON Schema"),
        ({"$ref": "#/$defs/absent"}, "points to nothing"),
        ({"$ref": "#"}, "leads back to itself"),
        ({"$defs": {"a": {"not": {"$ref": "#/$defs/a"}}}}, "leads back to itself"),
        (chain(40, lambda ref: {"allOf": [ref, dict(ref)]}), "limit"),
        (chain(5000, lambda ref: ref), "limit"),
        ({"pattern": "^(?=(a+)+\\1$)"}, "look around"),
        ({"pattern": "((a{1000}){1000}){1000}"}, "huge"),
    ],
)
def test_hostile_schemas_are_refused(schema, words):
    with pytest.raises(Invalid, match=words):
        schemas.check_schema(schema)


def test_patterns_and_recursion_take_bounded_time():
    assert not schemas.validator({"pattern": "^(a+)+$"}).is_valid("a" * 100_000 + "b")
    tree = schemas.validator({"type": "array", "anyOf": [{"items": {"$ref": "#"}}] * 2})
    assert tree.errors(json.loads("[" * 60 + "]" * 60)) == []
    assert len(tree.errors(json.loads("[" * 60 + "1" + "]" * 60))) == 1
    nested = schemas.validator(
        {"type": "object", "properties": {"id": {"type": "string"}, "next": {"$ref": "#"}}}
    )
    assert nested.errors({"next": {"id": 1}}) == ['next.id: 1 is not of type "string"']


@pytest.mark.parametrize(
    "content", [CHAT, SCORE, choice("a", "b"), prompt("a", inputs={"a": {"default": None}})]
)
def test_published_content_loads_whole_and_fits_its_description(content):
    assert to_json(models.load(json.loads(seal(content).data))) == content
    described = {"$ref": "#/components/schemas/Content", "components": {"schemas": models.openapi_schemas()}}
    assert jsonschema_rs.is_valid(described, content)
    assert not jsonschema_rs.is_valid(described, {**content, "messages": [{"content": "a"}]})
