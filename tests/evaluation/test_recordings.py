import json

import pytest

from imprint_client.canonical import canonical_bytes
from releases.documents import sha256
from tests.evaluation.support import answers, calls, case

TOOLS = {"lookup_order": {"result": {"charges": [40]}}}
RECORDING = "recordings/one.json"


@pytest.fixture
def recorded(project, provider):
    provider.say(calls(), calls("check_policy"), {"output": {"allowed": False}}, {"text": "Hm."}, answers())
    assert project.run("--record", recording=RECORDING, tools=TOOLS).status == 0
    provider.requests.clear()
    return project


def test_the_replay_is_the_report_and_needs_no_provider(project, provider):
    provider.say(400, calls(), answers())
    first = project.run("--record", recording=RECORDING, tools=TOOLS)
    assert provider.requests[-1]["messages"][-1]["content"] == '{"charges": [40]}'
    (project.root / "providers.toml").unlink()
    again = project.eval().json
    assert again == first.json and len(provider.requests) == 3
    assert (again["promotable"], again["models"], again["counts"]["recorded"]) == (True, ["mock-2027"], 1)
    assert again["recorded_with"] == {"model": "small-model", "provider": "main"}


def test_a_recording_reads_well_and_is_the_same_when_made_again(recorded, provider):
    path = recorded.root / RECORDING
    text = path.read_text()
    exchanges = json.loads(text)["exchanges"]
    assert [exchange["node"] for exchange in exchanges] == [
        "support",
        "support",
        "policy",
        "support",
        "support",
    ]
    assert exchanges[-1]["response"]["output"] == answers()["output"]
    assert text.count("You answer the customers") == 1 and provider.url not in text
    path.unlink()
    provider.say(*(exchange["response"] for exchange in exchanges))
    recorded.eval("--record")
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("prompts/support.md", "short", "brief", "The system message of support changed"),
        ("policy.node.ael", "30 days", "14 days", "The system message of policy changed"),
        ("suites/test.json", "Why?", "How?", "The user message of support changed"),
        ("suites/test.json", "[40]", "[41]", "A tool's result"),
        ("schemas/advice.json", '"none"', '"none", "call"', "input or output type of support"),
        ("schemas/question.json", '"string"', '["string", "null"]', "input or output type of support"),
        ("support.node.ael", "Find an order", "Get an order", "The tools of support"),
        ("support.node.ael", "small-model", "large-model", "The model of support"),
        ("support.node.ael", "temperature = 0", "temperature = 1", "parameters of support"),
        ("support.node.ael", "repairs = 1", "repairs = 0", "ends before its recording"),
        ("providers.toml", '"mock"', '"other"', "names another model"),
        (RECORDING, '"format": 1,', "<<<<<<< HEAD", "line 2"),
        (RECORDING, '"response"', '"answer"', "is not a recording"),
    ],
)
def test_a_change_makes_a_recording_incompatible(recorded, provider, file, old, new, cause):
    recorded.edit(file, old, new)
    outcome = recorded.eval()
    assert (outcome.status, outcome.case["status"], outcome.case["output"]) == (1, "incompatible", None)
    assert cause in outcome.reasons and not outcome.json["promotable"] and not provider.requests
    assert "--record" in recorded.eval(summary=True).text


def test_the_model_flag_counts_and_the_expectation_does_not(recorded):
    assert recorded.eval("--model", "other").case["status"] == "incompatible"
    recorded.edit("suites/test.json", '"ask"', '"none"')
    assert recorded.eval().case["status"] == "failed"


def test_the_end_of_a_long_prompt_counts_although_it_is_not_kept(project, provider):
    project.write("prompts/support.md", "word " * 46_000 + "end")
    assert project.run("--record", recording=RECORDING).status == 0
    assert (project.root / RECORDING).stat().st_size < 3000
    project.edit("prompts/support.md", "end", "END")
    assert project.eval().case["status"] == "incompatible"


def test_only_stale_and_missing_recordings_are_made(project, provider):
    def suite(*questions):
        cases = [
            case(str(n), input={"question": q}, recording="recordings/{id}.json")
            for n, q in enumerate(questions)
        ]
        project.suite(cases)

    suite("a", "b")
    assert project.eval().reasons == "It has no recording yet. It has no recording yet."
    project.eval("--record")
    provider.requests.clear()
    suite("a", "B", "c")
    assert project.eval("--record").json["counts"]["passed"] == 3
    assert sorted(request["messages"][-1]["content"] for request in provider.requests) == ["B", "c"]


def test_a_wrong_answer_is_recorded_and_not_asked_for_again(project, provider):
    provider.say(answers("refund"))
    assert project.run("--record", recording=RECORDING).case["status"] == "failed"
    assert project.eval("--record").case["status"] == "failed" and len(provider.requests) == 1


def test_a_provider_that_fails_leaves_the_old_recording(recorded, provider):
    before = (recorded.root / RECORDING).read_bytes()
    recorded.edit("prompts/support.md", "short", "brief")
    provider.respond = lambda request: 500
    outcome = recorded.eval("--record")
    assert (outcome.status, outcome.case["status"]) == (1, "failed") and "HTTP 500" in outcome.reasons
    assert (recorded.root / RECORDING).read_bytes() == before


def test_another_file_is_never_recorded_over(project, provider):
    assert "not a recording" in project.run("--record", recording="schemas/advice.json").refused(
        "SUITE_INVALID"
    )
    assert not provider.requests


@pytest.mark.parametrize(
    "response", [calls("\0"), calls(""), {"text": "a\0b"}, {"text": '{"n": 1e999}'}, {"text": ""}]
)
def test_a_strange_answer_is_recorded_so_that_it_replays(project, provider, response):
    provider.respond = lambda request: response
    outcome = project.run("--record", recording=RECORDING)
    assert outcome.case["status"] == "failed" and outcome.case["error"] in (
        "permission_denied",
        "invalid_output",
    )


def test_a_locked_prompt_is_rendered_with_its_defaults(project, provider):
    data = canonical_bytes(
        {
            "type": "prompt",
            "template": "Be {{tone}}.",
            "inputs": {"tone": {"type": "string", "default": "kind"}},
        }
    )
    project.edit("pack.ael", "[release]", '[dependencies]\n"shared/tone" = "^1"\n[release]')
    project.edit("support.node.ael", 'file = "prompts/support.md"', 'package = "shared/tone"')
    pin = {
        "id": "shared/tone@1.0.0",
        "name": "shared/tone",
        "version": "1.0.0",
        "archive_sha256": sha256(data),
    }
    manifest = sha256((project.root / "pack.ael").read_bytes())
    lock = {"format": 1, "scope": ".", "manifest_sha256": manifest, "packages": [pin | {"dependencies": []}]}
    project.write("pack.lock", lock)
    assert "not installed" in project.run("--record", recording=RECORDING).refused("PROMPT_LOCK_GRAPH")
    project.write(".package/shared/tone/1.0.0/content.json", data.decode())
    assert project.eval("--record").status == 0
    assert provider.requests[0]["messages"][0] == {"role": "system", "content": "Be kind."}


def test_a_judge_is_recorded_too(project, provider):
    provider.say(answers(), {"output": {"reasoning": "Polite.", "score": 7}, "model": "judge-1"})
    expect = {"rubric": "The reply is polite.", "scores": {"evidence": 0.7}}
    outcome = project.run("--record", recording=RECORDING, expect=expect)
    assert (outcome.status, outcome.case["scores"]["evidence"]) == (0, 0.7)
    assert outcome.json["models"] == ["judge-1", "mock-2027"]
    assert "The reply is polite." in provider.requests[1]["messages"][0]["content"]
    project.edit("suites/test.json", "polite", "short")
    assert project.eval().case["status"] == "incompatible"


def test_a_recording_is_no_evidence_for_another_provider(recorded):
    assert "The provider of support changed" in recorded.eval("--provider", "other").reasons
