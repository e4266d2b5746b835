"""The server and the client render alike, and the client leaves the caller's objects alone."""

import copy
from collections import defaultdict
from dataclasses import dataclass

import pytest

from imprint_client import ImprintError, Invalid, Version
from imprint_client.canonical import canonical_bytes, fingerprint
from tests.support.world import prompt
from tests.vectors import RENDERING, check_rendering


def version(content):
    data = canonical_bytes(content)
    return Version("support/a@1.0.0", fingerprint(data), data)


def test_the_server_and_the_client_give_every_vector(api):
    for number, vector in enumerate(RENDERING):
        reference, inputs = f"support/v{number}", copy.deepcopy(vector["inputs"])
        body = {"content": vector["content"], "acceptLiteral": True}
        published = api.post(f"/registries/support/entries/v{number}/versions", json=body)
        assert published.status_code == 201, published.json()
        answer = api.post("/render", json={"ref": reference, "inputs": inputs}).json()
        check_rendering(
            vector, answer.get("text", answer.get("messages")), answer if "code" in answer else None
        )
        try:
            check_rendering(vector, Version.from_answer(reference, published.json()).render(inputs))
        except ImprintError as error:
            check_rendering(vector, error=error.as_json())
        assert inputs == vector["inputs"]


def test_changing_rendered_messages_does_not_change_the_next_ones():
    parts = [{"type": "image_url", "image_url": {"url": "{{url}}", "detail": "low"}}]
    chat = version({"type": "prompt", "messages": [{"role": "user", "content": parts}]})
    chat.render(url="a")[0]["content"][0]["image_url"]["detail"] = "high"
    assert chat.render(url="b")[0]["content"][0]["image_url"] == {"url": "b", "detail": "low"}


def test_a_template_cannot_read_an_object_that_is_not_json():
    @dataclass
    class User:
        password: str

    reader = version(
        prompt("{{ users[0].password }}{% for u in users %}{{ u.password }}{% endfor %}", syntax="jinja")
    )
    with pytest.raises(Invalid, match="The input users cannot be written as JSON") as raised:
        reader.render(users=[User("secret")])
    assert raised.value.code == "invalid_inputs"


@pytest.mark.parametrize(
    "method", ["xs|attr('append')", "(xs or xs)['app' ~ 'end']", "o.xs['\\u0061ppend']", "o.xs.append"]
)
@pytest.mark.parametrize("items", [[], [1]])
def test_no_way_to_a_method_changes_the_callers_list(method, items):
    text = "{% macro f() %}{% endmacro %}{% set f = " + method + " %}{{ f(2) }}"
    given = list(items)
    with pytest.raises(Invalid):
        version(prompt(text, syntax="jinja")).render(xs=given, o={"xs": given})
    assert given == items


def test_a_schema_cannot_make_checking_an_input_endless():
    schema = {"items": {"$ref": "#/$defs/code"}, "$defs": {"code": {"enum": list(range(10_000))}}}
    listing = version(prompt("{{codes}}", inputs={"codes": schema}))
    assert listing.render(codes=[9999] * 2) == "[9999, 9999]"
    with pytest.raises(Invalid, match="too many values"):
        listing.render(codes=[9999] * 10_000)


def test_subclasses_and_tuples_are_read_as_json_and_left_alone():
    counts = defaultdict(list, a=(1, 2))
    text = "{% if counts.b %}b{% endif %}{{ counts.a }} {{ pair }} {{ pair|last }} {{ one }}"
    assert (
        version(prompt(text, syntax="jinja")).render(counts=counts, pair=(1, "x"), one=1.0)
        == '[1, 2] [1, "x"] x 1.0'
    )
    assert list(counts) == ["a"]
