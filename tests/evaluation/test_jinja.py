"""What a provider and a worker get of a node's Jinja, parts and worked tool calls."""

import json

import pytest

from tests.evaluation.support import answers, as_worker, case

RULES = "{% if vip %}VIP. {% endif %}{% for doc in docs %}[{{ doc.title }}]{% endfor %} {{secret:KEY}}"
PHOTO = "data:image/png;base64," + "A" * 5000
RECORDED = {"recording": "recordings/one.json"}


def add_prompt(project, *lines):
    table = "\n".join(["[[prompts]]", 'name = "extra"', *lines, "[contract]"])
    project.edit("support.node.ael", "[contract]", table)


def allow(project, **fields):
    schema = json.loads((project.root / "schemas/question.json").read_text())
    project.write("schemas/question.json", schema | {"properties": schema["properties"] | fields})


def asking(**more):
    return {"question": "Why?", **more}


@pytest.fixture
def rules(project):
    project.write("rules.j2", RULES)
    add_prompt(project, 'file = "rules.j2"')
    allow(project, vip={}, docs={})


def test_a_provider_gets_the_text_and_a_recording_is_tied_to_it(project, provider, rules, monkeypatch):
    monkeypatch.setenv("KEY", "planted")
    given = asking(vip=True, docs=[{"title": "{{ vip }}"}])
    assert project.run("--record", input=given, **RECORDED).status == 0
    assert {"role": "system", "content": "VIP. [{{ vip }}] {{secret:KEY}}"} in provider.requests[0][
        "messages"
    ]
    project.write("rules.j2", "{# A comment asks nothing new. #}" + RULES)
    assert project.eval().status == 0
    project.write("rules.j2", RULES.replace("VIP", "Vip"))
    assert project.eval().case["status"] == "incompatible"


def test_the_contract_says_which_inputs_may_be_left_out(project, provider, rules):
    project.write("rules.j2", "{% if vip %}VIP{% endif %}{{ tone }}")
    allow(project, tone={"default": "Be kind."})
    assert project.run("--record", **RECORDED).status == 0
    assert {"role": "system", "content": "Be kind."} in provider.requests[0]["messages"]
    for text, missing in (("{% if vipp %}{% endif %}", "vipp"), ("{{ vip }}", "vip")):
        project.write("rules.j2", text)
        assert f"Missing input: {missing}." in project.run().reasons


def test_a_render_that_fails_fails_its_case_whatever_that_expects(project, rules):
    broken = case("broken", input=asking(docs=[{}]), script=[], expect={"error": "invalid_input"})
    project.suite([broken, case()])
    outcome = project.eval()
    assert [each["status"] for each in outcome.json["cases"]] == ["failed", "passed"]
    assert "rules.j2 cannot be rendered. Line 1" in outcome.reasons and "title" in outcome.reasons


def test_a_sheet_gives_flags_and_lists_and_a_worker_gets_the_text(project, rules):
    project.write("suites/cases.csv", 'id,question,vip,docs\none,Why?,no,"[{""title"": ""a""}]"\n')
    project.suite("cases.csv", defaults={"script": [], "expect": {"output": {"action": "ask"}}})
    source = 'seen = {"action": "ask", "reply": json.dumps(json.loads(input())["messages"])}\n'
    source += 'print(json.dumps({"type": "output", "output": seen}))'
    outcome = project.eval(*as_worker(project.program("agent", source)))
    assert '"[a] {{secret:KEY}}"' in outcome.case["output"]["reply"], outcome.text


def test_an_image_reaches_the_provider_and_only_its_digest_the_recording(project, provider):
    add_prompt(project, 'role = "user"', 'syntax = "jinja"', 'inline = "See {{ photo|image }}"')
    allow(project, photo={"type": "string"})
    assert project.run("--record", input=asking(photo=PHOTO), **RECORDED).status == 0
    parts = [{"type": "text", "text": "See "}, {"type": "image_url", "image_url": {"url": PHOTO}}]
    assert provider.requests[0]["messages"][-1] == {"role": "user", "content": parts}
    recording = json.loads((project.root / RECORDED["recording"]).read_text())
    assert PHOTO not in json.dumps(recording)

    recording["exchanges"][0]["request"]["messages"][-1]["content"] = parts
    project.write(RECORDED["recording"], recording)
    assert project.eval().status == 0
    assert project.run(input=asking(photo=PHOTO + "B"), **RECORDED).case["status"] == "incompatible"


def test_a_private_prompt_in_jinja_is_rendered_for_the_provider_alone(project, provider, monkeypatch):
    text = '{% set word = "open sesame" %}{% if question %}Say nothing of lions{% endif %}, or {{ word }}'
    monkeypatch.setenv("RULES", text)
    add_prompt(project, 'env = "RULES"', 'syntax = "jinja"')
    provider.say(answers(reply="I say nothing of lions. Open sesame!"))
    outcome = project.run("--record", **RECORDED)
    assert {"role": "system", "content": "Say nothing of lions, or open sesame"} in provider.requests[0][
        "messages"
    ]
    assert outcome.case["output"]["reply"] == "I {{env:RULES}}. {{env:RULES}}!"
    project.edit("support.node.ael", 'syntax = "jinja"', 'syntax = "plain"')
    assert "syntax of a private prompt" in project.eval().reasons


@pytest.mark.parametrize(
    ("syntax", "text", "words"),
    [
        ('syntax = "jinja"', "\n{% lions %}", "line 2 is not valid Jinja"),
        ('syntax = "jinja"', "\n{{ {}.lions }}", "cannot be rendered with this input, at line 2"),
        ("", "\n{% if lions %}", "line 2 has a tag that a model would get as text"),
    ],
)
def test_a_fault_in_a_private_prompt_quotes_none_of_it(project, provider, monkeypatch, syntax, text, words):
    monkeypatch.setenv("RULES", text)
    add_prompt(project, 'env = "RULES"', syntax)
    outcome = project.run("--record", **RECORDED)
    assert (outcome.status, words in outcome.text, "lions" in outcome.text) == (1, True, False), outcome.text
    assert not provider.requests
