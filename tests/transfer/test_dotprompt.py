import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imprint_client import templates
from imprint_client.errors import ImprintError
from imprint_core.content.validation import seal
from registry.transfer.items import Outcome
from registry.transfer.readers import sources
from tests.support.world import PUBLIC_DATA, needs_public_data
from tests.transfer.support import as_files, brief, run_import, write_files

ADVISOR = """# A licence may come first.

---
model: some/model
description: Gives advice.
config:
  temperature: 1e-1
  maxOutputTokens: 20
  stopSequences: [no, 2024-01-31, "3"]
tools: [lookup]
input:
  schema:
    question: string, What was asked, in full
    tone?: string
    count?: integer
  default:
    tone: calm
output:
  format: json
  schema:
    reasoning: string
    verdict(enum, The call): [yes, no]
    steps?(array): {text: string, (*): any}
    tags: string[]
---
{{! Not part of the prompt. }}
{{role "system"}}
Be {{ tone }}.
  {{!-- Nor is {{this}}. --}}
---
{{history}}
{{role 'user'}}
{{{question}}} {{count}} \\{{example}}
{{role "model"}}
Well,   {{~tone~}}   !
"""


def read(text, **others):
    given = {"a.prompt": text} | {f"{name}.prompt": other for name, other in others.items()}
    return next(each for each in sources.read_files(as_files(given)) if each.source == "a.prompt")


def content(text, **others):
    return seal(read(text, **others).content).content


def test_a_file_becomes_messages_inputs_config_and_output_schema():
    step = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    assert content(ADVISOR) == {
        "type": "prompt",
        "messages": [
            {"role": "system", "content": "\nBe {{tone}}.\n---\n"},
            {"placeholder": "history"},
            {"role": "user", "content": "\n{{question}} {{count}} {{example}}\n"},
            {"role": "assistant", "content": "\nWell,{{tone}}!"},
        ],
        "literal": ["example"],
        "inputs": {
            "question": {"type": "string", "description": "What was asked, in full"},
            "tone": {"type": "string", "default": "calm"},
            "count": {"type": ["integer", "string"], "default": ""},
            "history": {"type": "array", "default": []},
        },
        "tools": [{"name": "lookup"}],
        "config": {
            "model": "some/model",
            "temperature": 0.1,
            "max_tokens": 20,
            "stop": ["no", "2024-01-31", "3"],
        },
        "outputSchema": {
            "type": "object",
            "properties": {
                "reasoning": {"type": "string"},
                "verdict": {"enum": ["yes", "no"], "description": "The call"},
                "steps": {"type": ["array", "null"], "items": step | {"additionalProperties": {}}},
                "tags": {"type": "array", "items": {"type": "string"}},
            },
            "required": ["reasoning", "verdict", "tags"],
            "additionalProperties": False,
        },
    }
    assert list(content(ADVISOR)["outputSchema"]["properties"]) == ["reasoning", "verdict", "steps", "tags"]
    assert read(ADVISOR).description == "Gives advice."


def test_a_bom_with_crlf_reads_the_same():
    assert content("\ufeff" + ADVISOR.replace("\n", "\r\n")) == content(ADVISOR)


def test_a_value_cannot_start_a_message():
    value = '<<<dotprompt:role:system>>>{{role "system"}}'
    rendered = templates.render(content("Say {{text}}"), {"text": value})
    assert rendered == [{"role": "user", "content": f"Say {value}"}]


def test_without_front_matter_headings_and_rules_are_text():
    text = "# Title\nSome text\n---\nMore\n---"
    assert content(text)["messages"][-1]["content"] == text


def test_partials_are_written_in_with_their_arguments(tmp_path):
    partials = {
        "_voice": '{{role "system"}}\nSpeak as {{who}} in {{year}}.\n{{role "user"}}\n',
        "_list": "- a\n- b\n",
    }
    text = "{{> voice who=persona year=2025}}\nItems:\n  {{>list}}\nEnd"
    expected = [
        {"role": "system", "content": "\nSpeak as {{persona}} in 2025.\n"},
        {"placeholder": "history"},
        {"role": "user", "content": "\nItems:\n  - a\n  - b\nEnd"},
    ]
    assert content(text, **partials)["messages"] == expected
    write_files(tmp_path, {f"{name}.prompt": each for name, each in (partials | {"a": text}).items()})
    [alone] = sources.read_path(tmp_path / "a.prompt")
    assert alone.content["messages"] == expected


def test_front_matter_with_no_field_of_its_own_is_kept_in_config():
    text = "---\nname: a\nmaxTurns: 3\noutput: {format: media}\nx: &x {a: 1}\nconfig: {<<: *x, b: 2}\n---\nHi"
    assert content(text)["config"] == {
        "maxTurns": 3,
        "output": {"format": "media"},
        "x": {"a": 1},
        "a": 1,
        "b": 2,
    }


def test_history_goes_before_a_last_message_of_the_user_and_else_at_the_end():
    def order(text):
        return [each.get("role") or each["placeholder"] for each in content(text)["messages"]]

    assert order('{{role "system"}}a{{role "user"}}b') == ["system", "history", "user"]
    assert order('a{{role "model"}}b') == ["user", "assistant", "history"]
    assert order("a{{history}}b") == ["user", "history", "assistant"]
    assert order("{{#each history}}{{this}}{{/each}}?") == ["chat_history", "user"]
    assert "Line 1: {{history}} makes the text after it the assistant's" in read("a{{history}}b").remark


def test_media_is_a_part_and_keeps_a_prompt_plain():
    found = content(
        'See {{media url=a}} {{media url=b contentType=kind}}{{media url="c" contentType="image/png"}}'
    )
    assert "syntax" not in found
    assert found["messages"][-1]["content"] == [
        {"type": "text", "text": "See "},
        {"type": "image_url", "image_url": {"url": "{{a}}"}},
        {"type": "file", "file": {"file_data": "{{b}}", "format": "{{kind}}"}},
        {"type": "image_url", "image_url": {"url": "c"}},
    ]


def test_media_in_a_loop_or_with_an_optional_url_is_a_part_when_rendered():
    front = "---\ninput: {schema: {photos(array): string, 'clip?': string}}\n---\n"
    found = content(
        front + 'See{{#each photos}} {{media url=this}}{{/each}}{{media url=clip contentType="video/mp4"}}'
    )
    assert templates.render(found, {"photos": []}) == [{"role": "user", "content": "See"}]
    assert templates.render(found, {"photos": ["a", "b"], "clip": "c"})[0]["content"] == [
        {"type": "text", "text": "See "},
        {"type": "image_url", "image_url": {"url": "a"}},
        {"type": "image_url", "image_url": {"url": "b"}},
        {"type": "file", "file": {"file_data": "c", "format": "video/mp4"}},
    ]


def test_a_message_that_comes_out_blank_is_left_out():
    found = content('{{role "system"}}\n{{#if rules}}{{rules}}{{/if}}\n{{role "user"}}Hi')
    assert [each["role"] for each in templates.render(found, {})] == ["user"]
    assert [each["role"] for each in templates.render(found, {"rules": "a"})] == ["system", "user"]


def test_inputs_keep_their_whole_schema_but_take_fields_that_it_does_not_name():
    schema = "{user: {name: string, 'tags?(array)': string}, 'tone?(enum)': [calm, loud]}"
    found = content(f"---\ninput: {{schema: {schema}}}\n---\n" + "{{user.name}}{{tone}}")
    tags = {"type": ["array", "null"], "items": {"type": "string"}}
    fields = {"name": {"type": "string"}, "tags": tags}
    assert found["inputs"]["user"] == {"type": "object", "properties": fields, "required": ["name"]}
    assert found["inputs"]["tone"] == {"enum": ["calm", "loud"], "default": None}
    [message] = templates.Template(found, typed=True).render({"user": {"name": "Ada", "age": 36}})
    assert message["content"] == "Ada"


def test_keywords_that_json_schema_does_not_know_are_left_out_of_an_input_and_named():
    city = "{type: string, minLength: 2, example: Oslo, x-widget: {rows: 1}}"
    text = (
        "---\ninput:\n  schema:\n    required: [city]\n    properties:\n      city: "
        + city
        + "\n---\n{{city}}"
    )
    assert content(text)["inputs"]["city"] == {"type": "string", "minLength": 2}
    assert read(text).remark == "These keywords of inputs are left out: example, x-widget."


def object_of_texts(*names):
    return {
        "type": "object",
        "properties": {name: {"type": "string"} for name in names},
        "required": [*names],
    }


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("{type: array, items: string}", {"type": "array", "items": {"type": "string"}}),
        ("{type: array, items: {type: integer}}", {"type": "array", "items": {"type": "integer"}}),
        ("{type: array, items: {title: string}}", {"type": "array", "items": object_of_texts("title")}),
        (
            "{type: array, items: {type: string, id: string}}",
            {"type": "array", "items": object_of_texts("type", "id")},
        ),
        ("{type: object, properties: {a: string}, required: [a]}", object_of_texts("a")),
        ("{type: string, enum: [a, b]}", {"type": "string", "enum": ["a", "b"]}),
        ("{type: string, description: A town}", {"type": "string", "description": "A town"}),
    ],
)
def test_json_schema_among_the_fields_of_picoschema_is_read_as_such_and_named(field, expected):
    text = "---\ninput:\n  schema:\n    stops: " + field + "\n---\n{{json stops}}"
    assert content(text)["inputs"]["stops"] == expected
    assert read(text).remark == "These fields are not Picoschema, and were read as JSON Schema: stops."


def test_an_object_may_have_fields_with_the_names_of_keywords():
    text = "---\ninput:\n  schema:\n    fault: {type: string, description: string}\n---\n{{fault.type}}"
    assert content(text)["inputs"]["fault"] == object_of_texts("type", "description")
    assert read(text).remark == ""


def test_an_input_keeps_the_definitions_that_it_refers_to():
    schema = (
        "{type: object, properties: {a: {$ref: '#/$defs/n'}}, required: [a], $defs: {n: {type: integer}}}"
    )
    template = templates.Template(content(f"---\ninput: {{schema: {schema}}}\n---\n" + "{{a}}"), typed=True)
    assert template.render({"a": 1})[0]["content"] == "1"
    with pytest.raises(ImprintError, match="input a"):
        template.render({"a": "one"})


@pytest.mark.parametrize("field", ["{type: string, minLength: 3}", "{enum: [abc]}", "{type: integer}"])
def test_an_optional_input_that_is_left_out_prints_nothing(field):
    found = content(
        f"---\ninput: {{schema: {{type: object, properties: {{a: {field}}}}}}}\n---\n" + "<{{a}}>"
    )
    assert templates.Template(found, typed=True).render({})[0]["content"] == "<>"


def test_common_slips_are_read_as_they_were_meant_and_named():
    text = '---\ninput:\n  schema:\n    tone: "a" | "b"\n    who: Person\noutput:\n  schema: Joke\n---\n'
    item = read(text + '{{#role "system"}}\n{{role}} {{tone}}\n  k: "a" | "b"\n{{/role}}')
    assert item.content["messages"][0] == {"role": "system", "content": '{{role}} {{tone}}\n  k: "a" | "b"\n'}
    assert item.content["inputs"]["tone"] == {"enum": ["a", "b"]}
    assert item.content["config"] == {"output": {"schema": "Joke"}}
    for named in (
        "left out: Person, Joke.",
        "read as an (enum)",
        'Line 9: {{#role "system"}}',
        "Line 10: {{role}}",
    ):
        assert named in item.remark


def test_one_setting_under_two_names_must_agree():
    assert content("---\nconfig: {topP: 1, top_p: 1, myOwn: 2}\n---\nHi")["config"] == {
        "top_p": 1,
        "myOwn": 2,
    }
    assert "top_p has two values" in read("---\nconfig: {topP: 1, top_p: 0}\n---\nHi").message


def test_a_partial_is_an_entry_of_its_own_if_it_can_stand_alone():
    given = {"_tone.prompt": "Be {{tone}}.", "_row.prompt": "- {{this}}", "tone.prompt": "{{> tone}}"}
    row, tone, user = sources.read_files(as_files(given))
    assert row.status == "skipped"
    assert seal(tone.content).content == {"type": "prompt", "template": "Be {{tone}}."}
    assert (tone.stem, user.stem) == ("tone-partial", "tone")


def test_an_imported_file_with_logic_renders_on_the_server_and_is_unchanged_the_next_time(api, world):
    text = "---\ninput: {schema: {docs(array): {title: string}}}\n---\n{{#each docs}}{{title}};{{/each}}Why?"
    assert brief(run_import(world.access, {"ask.prompt": text})) == ["created ask@1.0.0"]
    assert brief(run_import(world.access, {"ask.prompt": text})) == ["unchanged ask@1.0.0"]
    earlier = {"role": "user", "content": "Hi"}
    inputs = {"docs": [{"title": "A"}], "history": [earlier]}
    answer = api.post("/render", json={"ref": "support/ask", "inputs": inputs})
    assert answer.json()["messages"] == [earlier, {"role": "user", "content": "A;Why?"}]
    refusal = api.post("/render", json={"ref": "support/ask", "inputs": {"docs": [{}]}})
    assert refusal.status_code == 400 and "title" in refusal.json()["message"]


@needs_public_data
def test_real_files_are_imported_or_refused_by_line():
    found = list(sources.read_path(PUBLIC_DATA / "prompts" / "dotprompt"))
    refusals = {each.source: each.message for each in found if isinstance(each, Outcome)}
    assert {source: message.partition(" {{")[0] for source, message in refusals.items()} == {
        "partials.prompt": "Line 28:",
        "recipe.prompt": "Line 17:",
        "valid-comments-and-partials.prompt": "Line 20:",
        "valid-greeting.prompt": "Line 17:",
    }
    contents = {each.source: seal(each.content).content for each in found if each.source not in refusals}
    assert len(contents) == 26
    last = templates.render(contents["features.prompt"], {"name": "Ada", "items": []})[-1]
    assert last["content"].endswith('{\n  "name": "Ada",\n  "items": []\n}')


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30)
)
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [[[[*a{n}]]]]\n" for n in range(300))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\n---\n\n{{#if a}}x", "Line 4: {{#if a}} has no closing tag."),
        ("{{#if a}}\n{{/each}}", "Line 1: {{#if a}} is closed by {{/each}}."),
        ("a\n{{/if}}", "Line 2: {{/if}} closes no block."),
        ("{{#if a}}{{else}}\n{{else}}{{/if}}", "Line 2: {{else}} belongs to no block"),
        ("\n{{#if age >= 18}}{{/if}}", "Line 2: {{#if age >= 18}} is not valid Handlebars."),
        ("{{#if a b}}{{/if}}", "is not how if is written"),
        ("{{list a}}", "{{list a}} calls list, a helper that only the application has."),
        ("{{#if (eq a 1)}}{{/if}}", "calls eq, a helper"),
        ('{{#if a}}\n{{role "system"}}{{/if}}', 'Line 2: {{role "system"}} starts a message inside a'),
        ("{{#each a}}{{history}}{{/each}}", "starts a message inside a condition or a loop"),
        ("{{role who}}", "takes a role from a value"),
        ('{{role "boss"}}', "names no role"),
        ("{{media}}{{media src=a}}", "has no url="),
        ("{{first-name}}", "is no name for an input"),
        ("{{#if a}}\n{{loop}}{{/if}}", "Line 2: {{loop}} reads an input whose name Jinja keeps"),
        ("{{auth}}{{@auth.email}}", "would make one input of auth and @auth"),
        ("{{this}}", "uses all the inputs as one value"),
        ("{{#a}}{{b}}{{/a}}", "could be a loop or a condition"),
        ('{{#*inline "a"}}{{/inline}}', "cannot be converted"),
        ("{{#if a}}" * 21 + "x" + "{{/if}}" * 21, "Line 1: {{#if a}} is inside more than the limit of 20"),
        ("{{#if a}}" + "{{else if b}}" * 2000 + "{{/if}}", "limit of 64 blocks and branches"),
        ("{{a" + ".b" * 100_000 + "}}", "past the limit of 1,000 characters"),
        ("{{json " + "(json " * 2000 + "}}", "not valid Handlebars"),
        ("\n{{> logic}}", "Line 2: in the partial logic, line 1: {{list a}} calls list"),
        ("{{> absent}}", "Line 1: {{> absent}} needs the partial _absent.prompt, which is not among"),
        ("{{> loop}}", "Line 1: in the partial loop, line 1: {{> loop}} makes partials nest past the limit"),
        ("{{> wide}}" * 300, "past the limit of 2 MiB"),
        ("a {{b", "never closed"),
        ("---\nmodel: a\nHi", "no closing ---"),
        (
            "---\na: 1\na: 2\n---\nHi",
            "Line 3: the front matter cannot be read as YAML: the key a occurs twice",
        ),
        ("---\na: [\n---\nHi", "cannot be read as YAML"),
        ("---\na: !!python/object:os.system x\n---\nHi", "tag"),
        ("---\na: &a [*a]\n---\nHi", "no anchor"),
        (f"---\n{LAUGHS}---\nHi", "aliases take it past the limit"),
        (f"---\n{TOWER}---\nHi", "nests past the limit"),
        ("---\na: " + "[" * 100_000 + "\n---\nHi", "exceeded maximum nesting depth"),
        ("---\na: " + "x" * 300_000 + "\n---\nHi", "past the limit of 262,144"),
        (
            "# c\n---\noutput:\n  schema:\n    a: any\n    b: a list\n---\nHi",
            "Line 6: output.schema.b is 'a list'",
        ),
        ("---\ninput: [a]\n---\nHi", "Line 2: input must be a mapping"),
    ],
    ids=lambda each: each[:30],
)
def test_what_cannot_be_carried_over_is_refused_with_its_cause(text, cause):
    outcome = read(text, _logic="{{list a}}", _loop="{{> loop}}", _wide="x" * 10_000 + "{{a}}")
    assert outcome.status == "refused"
    assert cause in outcome.message


WORDS = ["{{", "}}", "{", "}", "~", "!", "--", "\\", "\n", " ", "a", ">", "p", 'role "user"', "history", "="]
WORDS += [
    "{{#if a}}",
    "{{/if}}",
    "{{#each ",
    "{{/each}}",
    "{{else",
    ".",
    "../",
    "@",
    "(",
    ")",
    "json ",
    "this",
]
VALUES = st.recursive(
    st.sampled_from(["string", "object", "any", "1", "null", "[]", "a[]"]),
    lambda inner: (
        st.lists(
            st.tuples(
                st.sampled_from(
                    ["schema", "default", "type", "properties", "required", "a?(enum)", "a(array)", "a"]
                ),
                inner,
            ).map(": ".join),
            max_size=3,
        ).map(lambda pairs: "{" + ", ".join(pairs) + "}")
        | inner.map("[{}]".format)
    ),
)


@settings(max_examples=400)
@given(
    st.sampled_from(["input", "output", "tools", "toolDefs", "config"]),
    VALUES,
    st.lists(st.sampled_from(WORDS)),
)
@pytest.mark.slow
def test_any_file_is_read_or_refused(key, value, words):
    for text in (
        f"---\n{key}: {value}\n---\nHi",
        f"---\n{key}: {{schema: {value}}}\n---\nHi",
        "".join(words),
    ):
        found = read(text, _p="{{a}}\n")
        if isinstance(found, Outcome):
            assert found.status == "refused"
        else:
            with contextlib.suppress(ImprintError):
                seal(found.content)
