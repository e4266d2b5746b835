"""Scripted cases: the built-in runner really runs the node."""

import pytest

from tests.evaluation.support import answers, calls

FOUND = {"lookup_order": {"result": {"charges": [40, 40], "status": "Paid by card on 2026-03-01."}}}
DOWN = {"error": "down"}
ALLOWED = {"output": {"allowed": True}}
BAD = {"text": "Sure!"}

ENDINGS = {
    "input of the wrong type": ("invalid_input", [], {"input": {"question": 7}}),
    "repair": (None, [BAD, answers()], {}),
    "repairs used up": ("invalid_output", [BAD, answers("dance")], {}),
    "no repair allowed": ("invalid_output", [BAD], {"limits": {"repairs": 0}}),
    "duplicate key": ("invalid_output", [{"text": '{"reply":"","action":"ask","action":"ask"}'}] * 2, {}),
    "bad arguments are repaired": (None, [calls(order=17), calls(), answers()], {"tools": FOUND}),
    "bad arguments twice": ("invalid_output", [calls(order=17)] * 2, {"tools": FOUND}),
    "retry": (None, [DOWN, answers()], {}),
    "each request has its retries": (None, [DOWN, calls(), DOWN, answers()], {"tools": FOUND}),
    "retries used up": ("model_failed", [DOWN, DOWN], {}),
    "a retry is no step": (None, [DOWN, answers()], {"limits": {"steps": 1}}),
    "tool retried": (None, [calls(), answers()], {"tools": {"lookup_order": [DOWN, {"result": None}]}}),
    "tool retried once only": (
        "tool_failed",
        [calls()],
        {"tools": {"lookup_order": [DOWN, DOWN, {"result": 1}]}},
    ),
    "denied": ("permission_denied", [calls()], {"deny": ["orders:read"], "tools": FOUND}),
    "another permission denied": (None, [calls(), answers()], {"deny": ["orders:write"], "tools": FOUND}),
    "tool outside the list": ("permission_denied", [calls("send_money")], {}),
    "steps": ("budget_exhausted", [calls()] * 6, {"tools": FOUND}),
    "a repair is a step": ("budget_exhausted", [BAD], {"limits": {"steps": 1}}),
    "no step": ("budget_exhausted", [], {"limits": {"steps": 0}}),
    "stated tokens": ("budget_exhausted", [answers() | {"tokens": 8001}], {}),
    "all the tokens": (None, [answers() | {"tokens": 8000}], {}),
    "estimated tokens": ("budget_exhausted", [answers()], {"limits": {"tokens": 10}}),
    "delegate": (None, [calls("check_policy"), ALLOWED, answers()], {}),
    "delegate repairs": (None, [calls("check_policy"), BAD, ALLOWED, answers()], {}),
    "delegate's own type": ("tool_failed", [calls("check_policy"), answers(), answers()], {}),
    "delegate is not retried": ("tool_failed", [calls("check_policy"), DOWN], {}),
    "delegate lacks its caller's tools": ("permission_denied", [calls("check_policy"), calls()], {}),
    "delegate spends its caller's steps": (
        "budget_exhausted",
        [calls("check_policy"), ALLOWED],
        {"limits": {"steps": 2}},
    ),
    "delegate scripted": (
        None,
        [calls("check_policy"), answers()],
        {"tools": {"check_policy": {"result": 1}}},
    ),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_how_a_run_ends(project, name):
    error, script, fields = ENDINGS[name]
    right, wrong = ({"error": error}, {"output": {}}) if error else ({"output": {}}, {"error": "tool_failed"})
    outcome = project.run(script=script, expect=right, **fields)
    assert (outcome.status, outcome.case["error"], outcome.json["promotable"]) == (0, error, True), (
        outcome.text
    )
    outcome = project.run(script=script, expect=wrong, **fields)
    assert (outcome.status, outcome.case["status"], outcome.json["promotable"]) == (1, "failed", False)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"script": [answers(), answers()]}, "1 of 2 scripted responses left over"),
        ({"script": [DOWN], "expect": {"error": "model_failed"}}, "asked for response 2"),
        ({"script": [calls()], "expect": {"error": "tool_failed"}}, "no answer for it"),
        ({"script": [answers("none")]}, 'output.action is "none"; expected "ask"'),
        ({"expect": {"output": {"amount": None}}}, "output.amount is missing"),
        ({"expect": {"contains": ["Which", "reply"]}}, 'does not contain "reply"'),
        ({"expect": {"matches": r"^order"}}, "does not match"),
        ({"expect": {"calls": ["lookup_order"]}}, "but they were []"),
        ({"script": [calls(), answers()], "tools": FOUND, "expect": {"calls": []}}, "Expected the calls []"),
        (
            {"script": [answers("none")], "expect": {"output": {"action": "ask"}, "scores": {"success": 0}}},
            "is",
        ),
    ],
)
def test_a_case_fails_and_says_why(project, fields, reason):
    outcome = project.run(**fields)
    assert (outcome.status, outcome.case["status"]) == (1, "failed")
    assert reason in outcome.reasons


def test_text_checks_pass_and_a_pattern_takes_bounded_time(project):
    assert project.run(expect={"contains": "order", "matches": [r"^Which \w+\?$", "(?i)ORDER"]}).status == 0
    assert project.run(script=[answers(reply="a" * 5000 + "!")], expect={"matches": "^(a+)+b$"}).status == 1


def test_true_is_not_one(project):
    project.write("schemas/advice.json", {"type": "object"})
    script = [{"output": {"sure": True, "amounts": [{"value": 1.0, "unit": "EUR"}]}}]
    assert project.run(script=script, expect={"output": {"amounts": [{"value": 1}]}}).status == 0
    assert project.run(script=script, expect={"output": {"sure": 1}}).status == 1


def test_a_node_with_no_output_type_answers_in_text(project):
    project.edit("support.node.ael", 'output = "schemas/advice.json"', "")
    assert project.run(script=[{"text": "Sure!"}], expect={"output": "Sure!"}).status == 0
    assert project.run(script=[{"output": "Sure!"}], expect={"output": "Sure!"}).status == 0


def test_a_variable_that_the_input_lacks_is_invalid_input(project):
    project.edit("support.node.ael", "{{question}}", "{{question}} {{größe}}")
    assert "Missing input: größe" in project.run(script=[]).reasons


@pytest.mark.parametrize(
    ("script", "fields", "error"),
    [
        ([calls()], {"deny": ["orders:read"]}, "permission_denied"),
        ([calls() | {"tokens": 9000}], {}, "budget_exhausted"),
        ([calls(order=1)] * 2, {}, "invalid_output"),
        (
            [{"tool_calls": calls("check_policy")["tool_calls"] + calls()["tool_calls"]}, DOWN],
            {},
            "tool_failed",
        ),
    ],
)
def test_a_forbidden_call_fails_even_if_it_never_ran(project, script, fields, error):
    outcome = project.run(script=script, forbid=["lookup_order"], expect={"error": error}, **fields)
    assert outcome.case["reasons"] == ["Called lookup_order, which the case forbids."]


def test_a_denied_permission_is_denied_to_a_delegate_too(project):
    project.edit(
        "policy.node.ael", "[model]", '[[tools]]\nname = "read"\npermissions = ["policy:read"]\n[model]'
    )
    script = [calls("check_policy"), calls("read")]
    outcome = project.run(script=script, deny=["policy:read"], expect={"error": "permission_denied"})
    assert (outcome.status, outcome.case["calls"]) == (0, ["check_policy", "read"])


@pytest.mark.parametrize(
    ("reply", "expect", "score"),
    [
        ("Two charges of 40.00, on 2026-03-01.", {}, 1),
        ("Charges of 40 and 400.", {}, 0.5),
        ("You paid 4.", {}, 0),
        ("No figure here.", {}, 1),
        ("paid by CARD", {"claims": "reply"}, 1),
        ("paid by car", {"claims": "reply"}, 0),
        ("", {"claims": "reply"}, 0),
    ],
)
def test_evidence(project, reply, expect, score):
    script = [calls(), answers(reply=reply)]
    outcome = project.run(script=script, tools=FOUND, expect=expect | {"scores": {"evidence": 0.75}})
    assert (outcome.case["scores"]["evidence"], outcome.status) == (score, int(score < 0.75))


def test_a_threshold_of_zero_is_a_threshold(project):
    fields = {"script": [calls(), calls(), answers()], "tools": FOUND}
    outcome = project.run(expect={"scores": {"unnecessary_tool_calls": 0}}, **fields)
    assert outcome.reasons == "The score unnecessary_tool_calls is 1, above its threshold of 0."
    allowed = {"calls": ["lookup_order"], "scores": {"unnecessary_tool_calls": 1}}
    assert project.run(expect=allowed, **fields).status == 0
    assert project.run(expect=allowed | {"calls": []}, **fields).status == 1
