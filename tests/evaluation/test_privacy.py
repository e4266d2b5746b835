"""Values from the environment and the configuration reach the provider, and nothing else."""

import json

import pytest

from tests.evaluation.support import answers, as_worker, calls, case

FROM_ENV = 'The "staff" code is ZEBRA-4711.\nGrüße from the {{question}} department'
FROM_CONFIG = "Discounts stop at eleven percent"
KEY = "sk-planted-credential"
PIECES = ("zebra", "staff", "Grüße", "Gr\\u00fc", "eleven percent", "planted")


@pytest.fixture(autouse=True)
def planted(project, provider, monkeypatch):
    monkeypatch.setenv("HOUSE_RULES", FROM_ENV)
    monkeypatch.setenv("MAIN_KEY", KEY)
    project.use_provider(provider.url, 'key_env = "MAIN_KEY"\ninput_price = 0\noutput_price = 0')
    project.write("settings.toml", f'[shop]\nrules = "{FROM_CONFIG}"')
    project.edit("pack.ael", "[release]", '[release]\nconfiguration = "settings.toml"')
    prompts = '[[prompts]]\nname = "a"\nenv = "HOUSE_RULES"\n[[prompts]]\nname = "b"\nconfig = "shop.rules"\n'
    prompts += '[[prompts]]\nname = "c"\ninline = "{{secret:MAIN_KEY}}"\n'
    project.edit("support.node.ael", "[contract]", prompts + "[contract]")


def told(request):
    return " | ".join(
        [*(message["content"] or "" for message in request["messages"][:4]), request["authorization"]]
    )


ECHOES = {
    "output": lambda request: answers("none", told(request)),
    "text": lambda request: {"text": told(request)},
    "broken JSON": lambda request: {"text": json.dumps({"reply": told(request)})[:-1]},
    "one word": lambda request: answers("none", "It is zebra-4711, and discounts stop at eleven percent!"),
    "arguments": lambda request: calls(order=told(request)),
    "identity": lambda request: answers() | {"model": request["authorization"]},
    "error": lambda request: 400,
}


@pytest.mark.parametrize("echo", ECHOES)
def test_a_provider_that_echoes_leaks_nothing(project, provider, echo):
    provider.respond = ECHOES[echo]
    tools = {"lookup_order": {"result": 1}}
    project.live_suite(
        [case(recording="recordings/one.json"), case("two", live="main")], defaults={"tools": tools}
    )
    files = ("--output", project.root / "report.json", "--junit", project.root / "junit.xml")
    seen = project.eval("--record", *files, summary=True).text
    assert "ZEBRA-4711.\nGrüße from the Why? department | Discounts stop" in told(provider.requests[0])
    assert provider.requests[0]["messages"][4]["content"] == "{{secret:MAIN_KEY}}"
    seen += "".join(
        path.read_text() for path in project.root.rglob("*.*") if path.suffix in (".json", ".xml")
    )
    assert "mock-2027" in seen or echo in ("identity", "error")
    assert [piece for piece in PIECES if piece.lower() in seen.lower()] == []


def test_a_replay_reads_no_value(project, provider, monkeypatch):
    provider.respond = lambda request: answers(reply=told(request))
    first = project.run("--record", recording="recordings/one.json")
    monkeypatch.delenv("HOUSE_RULES")
    monkeypatch.delenv("MAIN_KEY")
    assert first.status == 0 and project.eval().json == first.json
    assert "HOUSE_RULES" in project.run("--record", recording="recordings/two.json").refused(
        "PROMPT_VALUE_MISSING"
    )


@pytest.mark.parametrize(("value", "reply"), [("en", "payment {{env:HOUSE_RULES}}"), ("ask", "payment en")])
def test_a_short_value_does_not_damage_the_answer(project, provider, monkeypatch, value, reply):
    monkeypatch.setenv("HOUSE_RULES", value)
    provider.say(answers(reply="payment en"))
    assert project.run("--record", recording="recordings/one.json").case["output"] == {
        "reply": reply,
        "action": "ask",
    }


def test_a_worker_is_given_no_value(project):
    source = 'seen = {"action": "ask", "reply": input() + str(os.environ)}\n'
    source += 'print(json.dumps({"type": "output", "output": seen}))'
    reply = project.run(*as_worker(project.program("agent", source)), script=[]).case["output"]["reply"]
    assert "{{env:HOUSE_RULES}}" in reply and "PATH" in reply
    assert [piece for piece in PIECES if piece.lower() in reply.lower()] == []


def test_a_changed_configuration_makes_a_recording_incompatible(project):
    assert project.run("--record", recording="recordings/one.json").status == 0
    project.edit("settings.toml", "eleven", "ninety")
    assert "The configuration of support changed" in project.eval().reasons
