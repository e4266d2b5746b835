import copy

import pytest

from releases.documents import digest
from releases.evaluation.report import Counts, Report
from tests.releases.support import NODE, PROMPT, REFUND_TOOL

PLAN = ("prompt-plan", "--baseline", "one.json", "--candidate", "two.json", "--report", "two-report.json")


@pytest.fixture
def shop(shop):
    shop.add_delegate()
    shop.edit(NODE, 'agent = "advisor"', 'builders = ["build.py"]')
    shop.write("build.py", "pass\n")
    shop.depend()
    shop.pin("1.0.0", "Be brief.")
    shop.prepare("one")
    return shop


def change_report(shop, change):
    document = shop.read("two-report.json")
    change(document)
    report = Report.from_json(document)
    report.counts = Counts.of(report.cases)
    shop.write("two-report.json", report.sealed().as_json())


@pytest.mark.parametrize(
    ("kind", "edit", "flags"),
    [
        ("prompt", (PROMPT, "Recommend", "Offer"), ()),
        ("prompt", (NODE, 'role = "user"', 'role = "developer"'), ()),
        ("prompt", ("policy.node.ael", "Quote", "Cite"), ()),
        ("source", None, ("--source-revision", "r2")),
        ("source", ("build.py", "pass", "print()"), ()),
        ("contract", (NODE, "Find an order", "Look for an order"), ()),
        ("model", None, ("--model", "larger")),
        ("model", (NODE, "temperature = 0", "temperature = false"), ()),
        ("model", (NODE, '"advisor-model"', '"other"'), ("--model", "advisor-model")),
        ("provider", None, ("--provider", "backup")),
        ("configuration", None, ("--configuration-sha256", "a" * 64)),
        ("configuration", (NODE, "steps = 6", "steps = 7"), ()),
        ("context_policy", None, ("--context-policy", "short")),
    ],
)
def test_each_change_has_its_kind(shop, kind, edit, flags):
    if edit:
        shop.edit(*edit)
    shop.prepare("two", *flags)
    assert shop.run(*PLAN, "--allow-contract-change")["changes"] == [kind]


def test_the_order_of_prompts_and_of_properties_counts(shop):
    schema = shop.read("schemas/advice.json")
    shop.write("schemas/advice.json", schema | {"properties": dict(reversed(schema["properties"].items()))})
    block = f'[[prompts]]\nname = "system"\nfile = "{PROMPT}"\n'
    shop.edit(NODE, block, "")
    shop.append(NODE, block)
    shop.prepare("two")
    plan = shop.run(*PLAN, "--allow-contract-change")
    assert plan["changes"] == ["prompt", "contract"]
    assert {prompt["change"] for prompt in plan["text_differences"]} == {"reordered"}


def test_a_moved_pin_is_shown_and_its_text_is_outside_the_digest(shop):
    shop.pin("1.1.0", "Be kind.")
    shop.prepare("two")
    plan = shop.run(*PLAN, "--output", "plan.json")
    old, new = (shop.read(file)["package"] for file in ("one.json", "two.json"))
    sides = [
        {key: package["pins"][0][key] for key in ("version", "archive_sha256")} for package in (old, new)
    ]
    assert plan == shop.read("plan.json")
    assert plan["changes"] == ["dependencies"]
    assert plan["dependencies"] == {
        "baseline_lock": old["lock"],
        "candidate_lock": new["lock"],
        "pins": new["pins"],
        "moved": [{"name": "shared/tone", "change": "changed", "from": sides[0], "to": sides[1]}],
    }
    assert plan["pin_differences"][0]["diff"] == ["- Be [-brief-].", "+ Be {+kind+}."]
    assert plan["plan_digest"] == digest(
        {key: plan[key] for key in plan.keys() - {"plan_digest", "pin_differences"}}
    )
    candidate = shop.read("two.json")
    candidate["dependency_graph"]["installed"] = {}
    shop.write("two.json", candidate)
    bare = shop.run(*PLAN)
    assert bare["plan_digest"] == plan["plan_digest"]
    assert bare["pin_differences"][0]["not_installed"] == ["shared/tone@1.1.0"]


def test_a_first_plan_covers_tools_and_permissions_and_is_full(shop):
    plan = shop.run("prompt-plan", *shop.terms("one", "none"))
    tools = {
        item["field"]: item["after"]["permissions"] for item in plan["details"] if "tool" in item["field"]
    }
    assert tools == {
        "tool lookup_order": ["orders:read"],
        "tool ask_policy": [],
        "tool search": ["policies:read"],
    }
    assert [move["change"] for move in plan["dependencies"]["moved"]] == ["new"]
    assert plan["evidence"]["scripted"] == len(shop.read("suites/support-regression.json")["cases"])
    shop.refused("PLAN_FIRST_RELEASE", "prompt-plan", *shop.terms("one", "none", "percent:10"))


def test_no_change(shop):
    shop.prepare("two")
    shop.refused("PLAN_NO_CHANGE", *PLAN)


def test_another_node(shop):
    shop.prepare("two", words="Be kind.")
    shop.write("policy.json", shop.package("--entry", "policy.node.ael"))
    shop.refused("PLAN_OTHER_NODE", *PLAN, "--baseline", "policy.json")
    change_report(shop, lambda report: report.update(node="policy"))
    shop.refused("PLAN_OTHER_NODE", *PLAN)


@pytest.mark.parametrize(
    "widen",
    [
        lambda shop: shop.append(NODE, REFUND_TOOL),
        lambda shop: shop.append(NODE, '\n[[tools]]\nname = "harmless"\n'),
        lambda shop: shop.edit(NODE, 'node = "policy"', 'node = "policy"\npermissions = ["orders:read"]'),
        lambda shop: shop.edit(NODE, 'node = "policy"', ""),
        lambda shop: shop.add_delegate('["policies:read", "orders:read"]'),
        lambda shop: shop.append("policy.node.ael", REFUND_TOOL),
    ],
)
def test_no_flag_widens_a_permission(shop, widen):
    widen(shop)
    shop.prepare("two", "--entry", NODE)
    shop.refused("PLAN_PERMISSION_WIDENED", *PLAN, "--allow-contract-change")


def test_a_changed_contract_needs_its_flag(shop):
    shop.add_delegate("[]")
    shop.prepare("two")
    assert shop.refused("PLAN_CONTRACT_CHANGED", *PLAN)["detail"] == {"changed": ["policy: tool search"]}


def test_stale_evidence(shop):
    shop.prepare("two", words="Be kind.")
    shop.refused("PLAN_EVIDENCE_STALE", *PLAN, "--report", "one-report.json")
    for labels in ({"model": "other", "provider": "main"}, {"model": "advisor-model", "provider": "other"}):
        change_report(shop, lambda report, labels=labels: report.update(recorded_with=labels))
        shop.refused("PLAN_EVIDENCE_STALE", *PLAN)


@pytest.mark.parametrize(
    "change",
    [
        lambda report: report["cases"].clear(),
        lambda report: report["cases"][0].update(status="failed"),
        lambda report: report["cases"][0].update(status="incompatible", layer="regression"),
        lambda report: report["cases"][0].update(layer="live"),
    ],
)
def test_evidence_that_is_not_promotable(shop, change):
    shop.prepare("two", words="Be kind.")
    change_report(shop, change)
    shop.refused("PLAN_NOT_PROMOTABLE", *PLAN)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("two.json", "Be kind.", "Be rude."),
        ("two.json", "Be brief.", "Be rude."),
        ("two.json", '"dependencies": []', '"dependencies": ["shared/tone@1.0.0"]'),
        ("one.json", "orders:read", "orders:write"),
        ("two-report.json", "charged-twice", "another"),
    ],
)
def test_an_edited_file_does_not_match_its_digest(shop, file, old, new):
    shop.prepare("two", words="Be kind.")
    shop.edit(file, old, new)
    assert file in shop.refused("DIGEST_MISMATCH", *PLAN)["message"]


def test_a_package_cannot_borrow_anothers_evidence(shop):
    shop.prepare("two", words="Be kind.")
    shop.write(
        "two.json", shop.read("two.json") | {"behaviour_sha256": shop.read("one.json")["behaviour_sha256"]}
    )
    shop.refused("DIGEST_MISMATCH", *PLAN, "--report", "one-report.json")


@pytest.mark.parametrize("content", ["", "[]", "{", '{"format": 2}', '{"code": "PROMPT_LOCK_STALE"}', None])
def test_a_malformed_or_missing_file_is_named(shop, content):
    shop.prepare("two", words="Be kind.")
    if content is not None:
        shop.write("bad.json", content)
    calls = {flag: (*PLAN, flag, "bad.json") for flag in ("--baseline", "--candidate", "--report")}
    for call in (*calls.values(), ("deploy", "apply", "--plan", "bad.json")):
        status, output = shop.call(*call)
        assert status == 1 and "_UNREADABLE" in output and "bad.json" in output


def test_no_misshapen_package_crashes_even_with_a_fresh_digest(shop):
    def places(value, path=()):
        yield path
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                yield from places(value[key], (*path, key))

    whole = shop.read("one.json")
    for index, (*parents, key) in enumerate(list(places(whole))[1:]):
        package = inner = copy.deepcopy(whole)
        for parent in parents:
            inner = inner[parent]
        inner[key] = (None, 7, [], {}, "x")[index % 5]
        package["package_digest"] = digest(package["package"])
        shop.write("two.json", package)
        assert shop.call(*PLAN, "--report", "one-report.json")[0] in (0, 1)


def test_the_marks_under_a_plan_s_digest_are_those_of_format_1(shop):
    """An approval that waits must survive an upgrade, however the comparison for people improves."""
    shop.write(PROMPT, "Do not refund a charge that was made once. Ask for the order first, and look it up.")
    shop.prepare("one")
    shop.write(PROMPT, "Do refund a charge that was made once.\n\nAsk for the order first, and look it up.")
    shop.prepare("two")
    assert shop.run(*PLAN)["text_differences"][0]["diff"] == [
        "- [-Do not refund a charge that was made once. -]Ask for the order first, and look it up.",
        "+ Do refund a charge that was made once.",
        "+ ",
        "+ Ask for the order first, and look it up.",
    ]
    assert "- Do [-not -]refund" in shop.text("prompt", "diff", "--baseline", "one.json")
