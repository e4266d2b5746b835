"""Publishing prompts with logic, parts and input schemas, and plain prompts that have logic by mistake."""

import random

import pytest

from imprint_client import templates
from imprint_core.compare.changes import describe
from tests.registry.conftest import E
from tests.support.world import prompt


def jinja(template, **more):
    return prompt(template, syntax="jinja", **more)


def chat(*messages):
    return {"type": "prompt", "messages": list(messages)}


def rendered(api, name="greeting", **inputs):
    return api.post("/render", json={"ref": f"support/{name}", "inputs": inputs}).json()["text"]


def compared(api, old, new):
    return api.get(f"{E}/greeting/compare?from={old}&to={new}").json()


@pytest.mark.parametrize(
    "tag",
    [
        *("{% if x %}", "{%- for a in b -%}", "{% set a = {'b': 1} %}", "{# why #}", "{{#x}}", "{{#each a}}"),
        *(
            "{{^x}}",
            "{{/if}}",
            "{{! why }}",
            "{{> tone}}",
            "{{a.b}}",
            "{{ a[0].b }}",
            "{{ a|upper }}",
            "{{- a }}",
        ),
        *("{{ a.b | join(', ') }}", "{{ f(a) }}", "{{ a + 1 }}", "{{ a if b else c }}", '{{role "user"}}'),
        *("{{ a or 'b' }}", "{{ .Name }}", "{{ $json.name }}"),
    ],
)
def test_logic_in_a_plain_prompt_is_refused_with_its_line(send, refused, tag):
    error = refused(409, "unrendered_tags", lambda: send(f"Hello {{{{name}}}},\n\n{tag}"))
    assert error["detail"]["tags"] == [{"path": "template", "line": 3, "tag": tag}]


def test_json_and_phrases_are_not_asked_about(send):
    text = (
        '{"a": {"b": 1}} {{"a": [1]}} {{code here}} {{first-name}} {{e.g. a name}} {{ }} {%} 5% {#id} ${a.b}'
    )
    assert send(text).status_code == 201


def test_accepted_tags_stay_text_and_only_new_ones_are_asked_about(api, send, refused):
    assert send("{{a.b}} one", acceptLiteral=True).status_code == 201
    assert rendered(api) == "{{a.b}} one"
    assert send("no tag").status_code == send("{{a.b}} two").status_code == 201
    error = refused(409, "unrendered_tags", lambda: send("{{a.b}}\n{{a.c}}"))
    assert [tag["tag"] for tag in error["detail"]["tags"]] == ["{{a.c}}"]
    assert send(prompt("{{> support/greeting}} too"), name="other").status_code == 201


def test_forgetting_the_syntax_of_a_jinja_prompt_is_refused(send, refused):
    send(jinja("{% if a %}x{% endif %}"))
    refused(409, "unrendered_tags", lambda: send("{% if a %}y{% endif %}"))


def test_a_draft_lists_its_tags_and_faults(api, refused):
    content = chat({"role": "user", "content": [{"type": "text", "text": "\n{% if a %}"}]})
    draft = api.post(f"{E}/greeting/drafts", json={"content": content}).json()
    assert draft["unrenderedTags"] == [
        {"path": "messages[0].content[0].text", "line": 2, "tag": "{% if a %}"}
    ]
    address = f"/drafts/{draft['id']}/publish"
    refused(409, "unrendered_tags", lambda: api.post(address, json={"revision": 1}))
    assert api.post(address, json={"revision": 1, "acceptLiteral": True}).status_code == 201
    draft = api.post(f"{E}/greeting/drafts", json={"content": {**content, "syntax": "jinja"}}).json()
    assert (draft["unrenderedTags"], draft["problems"][0]["line"]) == ([], 2)


def test_naming_the_plain_syntax_changes_no_fingerprint(send):
    assert send("Hi").json()["contentHash"] == send(prompt("Hi", syntax="plain")).json()["contentHash"]


def test_the_bump_follows_syntax_variables_and_attributes(api, send):
    loop = "{{% for {0} in docs %}}{1}{{% endfor %}}".format
    steps = [
        (prompt("{{docs}}"), "1.0.0"),
        (jinja("{{docs}}"), "2.0.0"),
        (jinja(loop("d", "{{ d.title }}")), "2.1.0"),
        (jinja(loop("doc", "- {{ doc.title|upper }} {{ loop.index }}")), "2.1.1"),
        (
            jinja(loop("d", "{{ d.title }}{% if long %}!{% endif %}"), inputs={"long": {"default": None}}),
            "2.2.0",
        ),
        (jinja(loop("d", "{{ d.title }}{{ user.name }}")), "3.0.0"),
        (jinja("{% macro m(u) %}{{ u.age }}{% endmacro %}{{ m(user) }}" + loop("d", "")), "3.1.0"),
    ]
    assert [send(content).json()["version"] for content, _ in steps] == [number for _, number in steps]
    assert "The syntax changed from plain to Jinja." in map(
        describe, compared(api, "1.0.0", "2.0.0")["changes"]
    )
    assert "“docs[].title”" in describe(compared(api, "2.0.0", "2.1.0")["changes"][-1])


def test_the_bump_follows_an_inputs_schema(send):
    def tone(*allowed, **more):
        return send(prompt("{{tone}}", inputs={"tone": {"enum": list(allowed), **more}})).json()["version"]

    numbers = [tone("a", "b"), tone("a", "b", title="Tone"), tone("a", "b", "c"), tone("a")]
    assert numbers == ["1.0.0", "1.0.1", "1.1.0", "2.0.0"]


@pytest.mark.parametrize(
    "content, path",
    [
        (prompt("a", syntax="mustache"), "syntax"),
        (jinja("{{a}}", literal=["a"]), "literal"),
        (prompt("{{a}}", inputs={"a": {"typ": "string"}}), "inputs.a.typ"),
        (prompt("{{a}}", inputs={"a": {"items": {"$ref": "https://example.com/a"}}}), "inputs.a"),
        (prompt("{{a}}", inputs={"a": {"enum": ["x"], "default": "y"}}), "inputs.a.default"),
        (chat({"role": "user", "content": []}), "messages[0].content"),
        (chat({"role": "user", "content": None}), "messages[0].content"),
        (chat({"role": "user", "content": [{"type": "video"}]}), "messages[0].content[0].type"),
        (
            chat({"role": "user", "content": [{"type": "image_url", "image_url": {}}]}),
            "messages[0].content[0].image_url.url",
        ),
        (
            chat({"role": "user", "content": [{"type": "file", "file": {}}]}),
            "messages[0].content[0].file.file_data",
        ),
        (chat({"role": "user", "content": "a", "tool_call_id": "1"}), "messages[0].tool_call_id"),
        (chat({"role": "assistant", "tool_calls": [{"id": "1"}]}), "messages[0].tool_calls[0].type"),
    ],
)
def test_a_fault_in_new_fields_has_its_path(send, refused, content, path):
    assert refused(400, "invalid_content", lambda: send(content))["detail"]["problems"][0]["path"] == path


def test_compare_shows_parts_and_calls_and_publishing_warns_of_a_call_with_no_result(api, send):
    def example(url, city):
        call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": city}}
        image = {"type": "image_url", "image_url": {"url": url}}
        return chat({"role": "user", "content": [image]}, {"role": "assistant", "tool_calls": [call]})

    warnings = send(example("a.png", '"Oslo"')).json()["warnings"]
    assert [each["path"] for each in warnings] == ["messages[1].tool_calls[0]"]
    assert send(example("b.png", '"Rome"')).json()["version"] == "1.0.1"
    sections = compared(api, "1.0.0", "1.0.1")["text"]
    assert [section["changed"] for section in sections] == [True, True]
    assert "b.png" in str(sections[0]) and "Rome" in str(sections[1])


def test_included_text_keeps_its_meaning_in_either_syntax(api, send):
    rng, inputs = random.Random(3), {"a": "A", "n": [1]}
    plain = ["{{a}}", "{{ n }}", "{% if a %}", "{{a.b}}", "{", " ", "\n", "{#", "{% endraw %}", "x"]
    logic = ["{{ a|lower }}", "{% set a = 'own' %}{{ a }}", "{{- a -}}", " ", "\n", "x", "{# c #}"]

    def text(is_jinja):
        return "".join(rng.choices(logic if is_jinja else plain, k=3))

    for number in range(24):
        outer, inner = (jinja if number & bit else prompt for bit in (1, 2))
        before, included, after = text(outer is jinja), text(inner is jinja) + "x{", text(outer is jinja)
        before = before.replace("{% set a = 'own' %}", "").rstrip("{")
        assert send(inner(included), name=f"in{number}", acceptLiteral=True).status_code == 201
        answer = send(
            outer(f"{before}{{{{> support/in{number}}}}} {after}"), name=f"out{number}", acceptLiteral=True
        )
        expected = templates.render(outer(f"{before}§ {after}"), inputs).replace(
            "§", rendered(api, f"in{number}", **inputs)
        )
        assert rendered(api, f"out{number}", **inputs) == expected
        assert templates.is_jinja(answer.json()["content"]) == bool(number & 3)
        assert send(answer.json()["content"], name=f"out{number}").status_code == 200


def test_a_loop_gives_its_item_to_an_include(api, send):
    send(prompt("<{{name}}>", inputs={"name": {"type": "string"}}), name="item")
    send(jinja("{% for name in names %}{{> support/item}}{% endfor %}{# {{> support/none}} #}"))
    assert rendered(api, names=["a", "b"]) == "<a><b>"


def test_an_included_variable_that_jinja_would_read_otherwise_is_refused(send, refused):
    send("{{none}}", name="odd")
    assert "none" in refused(400, "invalid_content", lambda: send(jinja("{{> support/odd}}")))["message"]


@pytest.mark.parametrize(
    "declared, says",
    [
        ({"items": {"type": "string"}}, "[0]: 0 is not"),
        ({"anyOf": [{"items": {"type": "string"}}]}, "too large"),
    ],
)
def test_a_long_list_that_does_not_fit_gets_one_reason(api, send, refused, declared, says):
    send(jinja("{{ a }}", inputs={"a": declared}))
    body = {"ref": "support/greeting", "inputs": {"a": [0] * 60_000}}
    message = refused(400, "invalid_inputs", lambda: api.post("/render", json=body))["message"]
    assert says in message and "[1]" not in message
