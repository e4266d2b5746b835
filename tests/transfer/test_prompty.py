import json

import pytest
import yaml
from hypothesis import given, settings

from tests.transfer.reading import (
    HISTORY,
    damaged,
    image,
    item_of,
    read_first,
    refusal_of,
    rendered,
    said,
    text,
)

FIRST = "model: {api: chat}"
SECOND = "model: {id: m}"

TRAVEL = """\
description: Plans a trip.
metadata: {tags: [travel], authors: [Ann]}
model:
  id: gpt-4o
  connection: {kind: key, endpoint: "https://private.example", apiKey: sk-pasted}
  options:
    maxOutputTokens: 50
    stopSequences: [END]
    allowMultipleToolCalls: false
    additionalProperties: {user: "${env:WHO:sk-fallback}", extra_headers: {X-Id: sk-header}, store: true}
inputs:
  - {name: city, kind: string, description: Where to., default: Oslo}
  - {name: days, kind: integer, example: 3}
  - {name: note, kind: string, required: false}
  - {name: unit, kind: string, default: celsius}
  - {name: turns, kind: thread}
outputs:
  - {name: plan, kind: array, required: true, items: {kind: string}}
  - {name: mood, kind: string, enumValues: [calm]}
tools:
  - name: weather
    kind: function
    parameters: [{name: place, kind: string, required: true}, {name: unit, kind: string}]
    bindings: {unit: {input: unit}}
  - {name: files, kind: mcp, connection: {kind: key, apiKey: sk-tool}}"""


def prompty(front, body, **others):
    return {"a.prompty": f"---\n{front}\n---\n{body}", **others}


def test_a_file_of_the_second_generation():
    item = item_of(
        prompty(TRAVEL, "system:\nPlan.\n{{turns}}\n\nuser[name=ann]:\n{{ city }} {{days}}{{note}}\n")
    )

    assert (item.description, item.tags) == ("Plans a trip.", ["travel"])
    assert item.content == {
        "type": "prompt",
        "messages": [
            {"role": "system", "content": "Plan."},
            {"placeholder": "turns"},
            {"role": "user", "name": "ann", "content": "{{city}} {{days}}{{note}}"},
        ],
        "inputs": {
            "city": {"type": "string", "description": "Where to.", "default": "Oslo"},
            "days": {"type": "integer"},
            "note": {"type": "string", "default": ""},
            "turns": {"type": "array", "default": []},
        },
        "config": {
            "model": "gpt-4o",
            "max_tokens": 50,
            "stop": ["END"],
            "parallel_tool_calls": False,
            "store": True,
        },
        "tools": [
            {
                "name": "weather",
                "parameters": {
                    "type": "object",
                    "properties": {"place": {"type": "string"}},
                    "required": ["place"],
                },
            }
        ],
        "outputSchema": {
            "type": "object",
            "properties": {
                "plan": {"type": "array", "items": {"type": "string"}},
                "mood": {"type": ["string", "null"], "enum": ["calm", None]},
            },
            "required": ["plan", "mood"],
            "additionalProperties": False,
        },
    }
    assert [each.inputs for each in item.examples] == [{"days": 3}]
    for named in ("connection.apiKey", "extra_headers", "additionalProperties.user", "files", "weather.unit"):
        assert named in item.remark
    assert not any(secret in repr(item) for secret in ("sk-", "private.example", "WHO"))


def test_a_file_of_the_first_generation_takes_its_sample_and_tools_from_the_import():
    front = """\
model:
  configuration: {azure_deployment: gpt-4, api_key: sk-pasted}
  parameters:
    tools: ${file:../shared/tools.json}
    response_format: {type: json_schema, json_schema: {name: n, strict: true, schema: {type: object}}}
inputs: {docs: {type: string}, name: {type: string}}
sample: ${file:sample.json}"""
    tool = {"name": "login", "parameters": {"type": "object", "properties": {"password": {}}}}
    item = item_of(
        {
            "app/a.prompty": f"---\n{front}\n---\n{{{{name}}}} {{{{api_key}}}} {{{{docs[0]}}}}",
            "app/sample.json": {"name": " Ann\n", "docs": ["a"], "api_key": "sk-sample"},
            "shared/tools.json": [{"type": "function", "function": tool}],
        }
    )

    assert rendered(item, api_key="k") == said(("system", "Ann k a"))
    assert item.content["inputs"] == {
        "name": {"type": "string", "default": "Ann"},
        "docs": {"default": ["a"]},
    }
    assert (item.content["config"], item.content["tools"]) == ({"model": "gpt-4"}, [tool])
    assert item.content["outputSchema"] == {"type": "object"}
    assert "strict" in item.remark
    assert "sk-" not in repr(item)


def test_the_environment_and_files_outside_the_import_are_never_read(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL", "from-the-environment")
    (outside := tmp_path / "tools.json").write_text("[]")

    item = item_of(prompty("model: ${env:MODEL}\nsample: ${file:gone.json}", "Hi"))
    message = refusal_of(prompty(f"name: a\ntools: ${{file:{outside}}}", "Hi"))

    assert "config" not in item.content
    assert "from-the-environment" not in repr(item)
    assert "gone.json" in item.remark
    assert message.startswith("Line 3: tools names")


def test_a_code_keeps_its_leading_zeros():
    item = item_of(prompty("sample: {zip: 08540, floor: 0}", "{{zip}} {{floor}}"))

    assert [example.inputs for example in item.examples] == [{"zip": "08540", "floor": 0}]


def test_a_sample_may_be_the_name_of_a_file():
    item = item_of(prompty("sample: s.json", "{{x}}", **{"s.json": {"x": "y"}}))

    assert rendered(item) == said(("system", "y"))
    assert [example.inputs for example in item.examples] == [{"x": "y"}]


@pytest.mark.parametrize(
    ("sample", "remark"), [("gone.json", "left out: gone.json"), ("[a, b]", "The sample is left out")]
)
def test_a_sample_that_cannot_be_used_is_reported(sample, remark):
    assert remark in item_of(prompty(f"sample: {sample}", "{{x}}")).remark


def test_a_base_gives_what_the_file_leaves_open():
    base = "---\nmodel: {parameters: {seed: 1, top_p: 1}}\nsample: {x: y}\n---\nUnused."
    item = item_of(prompty("base: b.prompty\nmodel: {parameters: {seed: 2}}", "{{x}}", **{"b.prompty": base}))

    assert item.content["config"] == {"seed": 2, "top_p": 1}
    assert rendered(item) == said(("system", "y"))


@pytest.mark.parametrize(
    ("front", "body", "expected"),
    [
        (FIRST, "Hi\n  # User :  \n  {{x}} \n\nassistant:\n", [("system", "Hi"), ("user", "X")]),
        (FIRST, "Hi\nuser:\xa0\n{{x}}", [("system", "Hi"), ("user", "X")]),
        (SECOND, "Hi\n\u3000#\xa0user\u202f:\n{{x}}", [("system", "Hi"), ("user", "X")]),
        (SECOND, "user:\n\n  {{x}} \n\n", [("user", "  X ")]),
        (FIRST, "user:\na\ndeveloper:\nuser: b", [("user", "a\ndeveloper:\nuser: b")]),
        (SECOND, "user:\na\ndeveloper:\nb", [("user", "a"), ("developer", "b")]),
        (FIRST, "{# user:\n #}\nuser:\n{# why #}\na {{- x }}", [("user", "aX")]),
        (FIRST, "{% raw %}{{y}}\nuser:\n{% if %}{% endraw %}\n", [("system", "{{y}}"), ("user", "{% if %}")]),
        (SECOND, "user:\n![a](https://a.example/b.png)", [("user", "![a](https://a.example/b.png)")]),
        ("template: mustache", "user:\n{{{x}}}{{! why }}", [("user", "X")]),
    ],
)
def test_a_body_without_logic_is_a_plain_prompt(front, body, expected):
    item = item_of(prompty(front, body))

    assert "syntax" not in item.content
    assert rendered(item, x="X") == said(*expected)


@pytest.mark.parametrize("front", [FIRST, SECOND])
def test_a_message_is_trimmed_after_its_logic_has_run(front):
    item = item_of(prompty(front, "system:\nBe brief.\n\n{% if x %}\nSee {{x}}.\n{% endif %}\n\nuser:\nHi"))

    assert rendered(item) == said(("system", "Be brief."), ("user", "Hi"))
    assert rendered(item, x="a\nuser:\nb")[0]["content"] == "Be brief.\n\n\nSee a\nuser:\nb."


def test_what_is_defined_above_holds_in_later_messages():
    body = "{% set x = x|upper %}\n{% macro b(t) %}*{{t}}*{% endmacro %}\nsystem:\n{{x}}\nuser:\n{{ b(x) }}"

    assert rendered(item_of(prompty(FIRST, body)), x="a") == said(("system", "A"), ("user", "*A*"))


@pytest.mark.parametrize(
    ("front", "loop", "remark"),
    [
        (FIRST, "{% for m in past %}\n{{m.role}}:\n{{m.content}}\n{% endfor %}\n", ""),
        (FIRST, "{% for m in past %}{{ m['role'] }}:\n{{ m['content'] }}\n{% endfor %}", ""),
        (
            FIRST,
            "{% if past %}{% for m in past %}\n{{m.role}}:\n{{m.content}}\n{% endfor %}{% endif %}\n",
            "",
        ),
        (
            FIRST,
            "{% for m in past %}\nuser:\n{{m.q}}\nassistant:\n{{m.a}}\n{% endfor %}\n",
            "Line 6: the loop",
        ),
        ("template: mustache", "{{#past}}\n{{role}}:\n{{content}}\n{{/past}}\n", ""),
        ("inputs: {past: {kind: thread}}", "{% if past %}{{past}}{% endif %}\n", ""),
    ],
)
def test_a_loop_over_the_history_is_a_placeholder(front, loop, remark):
    item = item_of(prompty(front, f"system:\nHi\n{loop}user:\n{{{{q}}}}"))

    assert "syntax" not in item.content
    assert rendered(item, q="Q", past=HISTORY) == [*said(("system", "Hi")), *HISTORY, *said(("user", "Q"))]
    assert len(rendered(item, q="Q")) == 2
    assert remark in item.remark if remark else "the loop" not in item.remark


def test_a_message_within_a_condition_is_sent_only_if_that_holds():
    body = "{% if a %}\nsystem:\nA\nuser:\n{\n{% elif b %}\nuser:\n{{b}}\n{% endif %}\n\nuser:\nHi"
    item = item_of(prompty(FIRST, body))

    assert rendered(item) == said(("user", "Hi"))
    assert rendered(item, b="B") == said(("user", [text("B")]), ("user", "Hi"))
    assert rendered(item, a=1, b="B") == said(("system", [text("A")]), ("user", [text("{")]), ("user", "Hi"))


def test_attributes_may_be_missing_only_if_the_sample_shows_it():
    body = "{{ doc.title -}} : {{doc.text}}"

    assert rendered(item_of(prompty("sample: {doc: {text: T}}", body))) == said(("system", ": T"))
    assert (
        item_of(prompty("sample: {doc: {title: A, text: T}}", body)).content["messages"][0]["content"] == body
    )


def test_a_declared_type_is_dropped_if_the_body_uses_the_input_otherwise():
    item = item_of(prompty("inputs: {docs: {type: object}}", "{% for doc in docs %}{{doc.id}}{% endfor %}"))

    assert rendered(item, docs=[{"id": 1}]) == said(("system", "1"))


def test_a_thread_that_the_body_does_not_place_comes_last():
    item = item_of(prompty("inputs: {past: {kind: thread}}", "Hi"))

    assert rendered(item, past=HISTORY) == [*said(("system", "Hi")), *HISTORY]


def test_markdown_images_are_parts_in_the_first_generation():
    loop = "{% for u in more %}\n![c]({{u}})\n{% endfor %}"
    body = 'user:\nSee\n![a]({{ url }}) and ![b](cat.png "A cat")\n' + loop
    item = item_of(prompty(FIRST, body, **{"cat.png": b"PNG"}))

    parts = [text("See"), image("u1"), text("and"), image("data:image/png;base64,UE5H"), image("u2")]
    assert rendered(item, url="u1", more=["u2"]) == said(("user", parts))


def test_an_audio_input_is_a_file_part_and_is_reported():
    item = item_of(prompty("inputs: {voice: {kind: audio}}", "{{voice}}"))

    part = {"type": "file", "file": {"file_data": "u", "format": "audio/wav"}}
    assert rendered(item, voice="u") == said(("user", [part]))
    assert "audio/wav: voice" in item.remark


def test_an_image_input_joins_the_users_message_or_starts_one():
    front = "inputs: {a: {kind: image}, b: {kind: image}}"
    item = item_of(prompty(front, "system:\nLook.\n{{a}}\nassistant:\nOK\nuser:\nAnd {{b}} then?"))

    assert rendered(item, a="u1", b="u2") == said(
        ("system", "Look."),
        ("user", [image("u1")]),
        ("assistant", "OK"),
        ("user", [text("And"), image("u2")]),
        ("user", "then?"),
    )


@pytest.mark.parametrize(
    ("front", "body", "template"),
    [
        ("model: {api: completion}", "\nuser:\n{{x}}\n\n", "user:\n{{x}}\n"),
        ("model: {apiType: embedding}", "{{x}}\n", "{{x}}"),
        ("model: {apiType: image}", "user:\nA {{x}}\n", "A {{x}}"),
    ],
)
def test_a_model_that_takes_one_text_gets_a_text_prompt(front, body, template):
    assert item_of(prompty(front, body)).content == {"type": "prompt", "template": template}


@pytest.mark.parametrize(
    ("front", "body", "start"),
    [
        (FIRST, "\n\nuser:\n{{ a|nope }}", "Line 7"),
        (FIRST, "{% if x %}\nuser:\nb\n{% endif %}\nc", "Line 8: a condition decides whose message"),
        (FIRST, "{% if x %}\na\nuser:\nb\n{% endif %}", "Line 5: a condition decides whose message"),
        (FIRST, "{% for m in h %}\n{{m.role}}:\nSaid: {{m.content}}\n{% endfor %}", "Line 5: a block"),
        (FIRST, "{% for m in h[-2:] %}\n{{m.role}}:\n{{m.content}}\n{% endfor %}", "Line 5: a block"),
        (FIRST, "{% for m in h %}\n{{x.role}}:\n{{m.content}}\n{% endfor %}", "Line 5: a block"),
        (FIRST, "a\n{{role}}:\nb", "Line 5: a value chooses the role"),
        (
            FIRST,
            "{% if a %}b{% set c = 1 %}{% endif %}\nuser:\n{{c}}",
            "Line 4: c is set for a later message",
        ),
        (FIRST, "user:\n![a](../cat.png)", "Line 5: the image is the file ../cat.png"),
        (FIRST, "\n", "Line 5: there is no text"),
        ("name: a\ntemplate: {format: liquid}", "a", "Line 3: template is in liquid"),
        ("name: a\ninputs:\n  - kind: string", "a", "Line 4: inputs[0].name is missing"),
        ("base: a.prompty", "a", "Line 2: base leads through more than 8 files"),
        ("model: ${file:self.json}", "a", "Line 2: model nests past the limit"),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused_by_line(front, body, start):
    assert refusal_of(prompty(front, body, **{"self.json": '"${file:self.json}"'})).startswith(start)


def test_what_a_small_file_multiplies_to_is_bounded():
    images = prompty(FIRST, "![](a.png)" * 99, **{"a.png": b"x" * 50_000})
    definitions = prompty(FIRST, "{% set a = '" + "x" * 9000 + "' %}" + "\nuser:\n{{a}}" * 99)
    files = prompty("tags: [" + "'${file:a.txt}', " * 99 + "]", "Hi", **{"a.txt": "x" * 50_000})

    assert all("past" in refusal_of(each) for each in (images, definitions, files))


def test_how_a_file_is_saved_changes_nothing():
    [source] = prompty(TRAVEL, "{{turns}}\nuser:\n{{city}}\n{{days}}\n").values()
    reordered = prompty(yaml.safe_dump(yaml.safe_load(TRAVEL)), "{{turns}}\nuser:\n{{city}}\n{{days}}")

    for files in ({"a.prompty": "\ufeff" + source.replace("\n", "\r\n").replace("---", "+++")}, reordered):
        assert item_of(files).content == item_of({"a.prompty": source}).content


@settings(max_examples=150, deadline=None, derandomize=True)
@given(damaged(yaml.safe_load(TRAVEL) | {"template": {"format": {"kind": "jinja2"}}, "sample": {"days": 1}}))
def test_damaged_front_matter_is_read_or_refused_by_line(front):
    found = read_first(prompty(json.dumps(front), "{{turns}}\nuser:\n{{city}} {{days}} {{note}}"))

    assert getattr(found, "message", "Line 2").startswith("Line 2")
