"""One suite for every store, through the commands."""

import json

import pytest

from tests.releases.support import NODE, PROMPT, REFUND_TOOL

SUBJECTS = [f"customer-{number}" for number in range(40)]


def test_an_empty_store_has_nothing_and_stays_empty(stored):
    before = stored.everything()
    status = stored.status()
    assert (status["generation"], status["stable"], status["rollout"], status["history"]) == (
        0,
        None,
        None,
        [],
    )
    assert stored.everything() == before
    stored.refused("NO_STABLE_RELEASE", "run-admit", "--run", "1", "--subject", "a")
    stored.refused("NOTHING_TO_PROMOTE", "prompt-promote")
    stored.refused("NOTHING_TO_ROLL_BACK", "prompt-rollback")
    stored.refused("RUN_NOT_FOUND", "run-finish", "--run", "1", "--model", "m")
    stored.refused("RELEASE_NOT_FOUND", "prompt", "diff")


def test_publishing_is_repeatable_and_activates_nothing(stored):
    digest = stored.prepare("one", publish=False)
    first = stored.run("prompt-publish", "--package", "one.json")
    assert first == {"package_digest": digest, "lock": None, "pins": 0, "created": True}
    before = stored.everything()
    assert stored.run("prompt-publish", "--package", "one.json") == first | {"created": False}
    assert stored.everything() == before
    assert stored.status()["generation"] == 0


def test_a_first_release_is_stable_at_once_and_a_later_one_when_promoted(stored):
    one = stored.prepare("one")
    assert stored.activate("one", "none")["stable"] == one
    two = stored.prepare("two", words="Be kind.")
    approval = stored.approval(*stored.terms("two"))
    status = stored.run(*approval)
    assert status == stored.status()
    assert status["stable"] == one
    assert status["rollout"] == {
        "candidate": two,
        "rollout": "full",
        "plan_digest": approval[-1],
        "approver": "reviewer",
    }
    assert stored.admit("1") == two
    status = stored.run("prompt-promote")
    assert (status["generation"], status["stable"], status["rollout"]) == (3, two, None)
    assert [event["action"] for event in status["history"]] == ["activate", "activate", "promote"]


def test_activation_needs_the_digest_and_a_published_candidate(stored):
    stored.release("one")
    stored.prepare("two", words="Be kind.", publish=False)
    approval = stored.approval(*stored.terms("two", rollout="percent:10"))
    stored.refused("PACKAGE_NOT_PUBLISHED", *approval)
    stored.run("prompt-publish", "--package", "two.json")
    refusal = stored.refused("APPROVAL_MISMATCH", *approval[:-1], "0" * 64)
    assert approval[-1] not in str(refusal)
    stored.refused("APPROVAL_MISMATCH", *approval, "--rollout", "percent:11")
    stored.run(*approval)


def test_stale_writes_are_conflicts(stored):
    stored.release("one")
    stored.release("two")
    stored.prepare("three", words="Three.")
    stored.prepare("four", words="Four.")
    stored.refused("STORE_CONFLICT", *stored.approval(*stored.terms("three", "one.json")))
    stored.refused("STORE_CONFLICT", *stored.approval(*stored.terms("three", "none")))
    stored.refused("STORE_CONFLICT", *stored.approval(*stored.terms("three")), "--expect-generation", 0)
    stored.activate("three")
    stored.refused("STORE_CONFLICT", *stored.approval(*stored.terms("four")))
    for command in ("prompt-promote", "prompt-rollback"):
        assert (
            stored.refused("STORE_CONFLICT", command, "--expect-generation", 3)["detail"]["generation"] == 4
        )


def test_a_rerun_job_cannot_undo_a_rollback(stored):
    one = stored.release("one")
    two = stored.prepare("two", words="Be kind.")
    approval = stored.approval(*stored.terms("two"))
    stored.run(*approval)
    stored.refused("STORE_CONFLICT", *approval)
    assert stored.run("prompt-rollback")["rollout"] is None
    stored.refused("STORE_CONFLICT", *approval)
    assert stored.admit("1") == one
    assert stored.run(*approval, "--expect-generation", 3)["rollout"]["candidate"] == two


def test_a_retried_rollback_cannot_go_back_two_releases(stored):
    one, two, _ = (stored.release(name) for name in ("one", "two", "three"))
    status = stored.run("prompt-rollback")
    assert status["stable"] == two
    stored.refused("STORE_CONFLICT", "prompt-rollback")
    assert stored.run("prompt-rollback", "--expect-generation", status["generation"])["stable"] == one
    assert "deploy" in stored.refused("NOTHING_TO_ROLL_BACK", "prompt-rollback")["message"]


def test_rollback_skips_what_was_rolled_back(stored):
    one = stored.release("one")
    stored.release("two")
    stored.run("prompt-rollback")
    stored.release("three")
    assert stored.run("prompt-rollback")["stable"] == one


def test_rollback_skips_other_types(stored):
    one = stored.release("one")
    stored.edit("schemas/advice.json", '"none"', '"none", "wait"')
    stored.release("two", "--allow-contract-change")
    stored.refused("NOTHING_TO_ROLL_BACK", "prompt-rollback")
    stored.edit("schemas/advice.json", '"none", "wait"', '"none"')
    stored.release("three", "--allow-contract-change")
    assert stored.run("prompt-rollback")["stable"] == one


def test_rollback_never_widens_a_permission(stored):
    stored.edit(NODE, '["orders:read"]', '["orders:read", "orders:write"]')
    stored.release("one")
    stored.edit(NODE, ', "orders:write"', "")
    stored.release("two", "--allow-contract-change")
    stored.refused("NOTHING_TO_ROLL_BACK", "prompt-rollback")


def test_subjects_stay_with_the_candidate_as_the_share_grows(stored):
    stored.release("one")
    two = stored.prepare("two", words="Be kind.")
    chosen = []
    for share in (20, 60):
        stored.activate("two", "stable", f"percent:{share}")
        chosen.append({subject for subject in SUBJECTS if stored.admit(f"{share}-{subject}", subject) == two})
    assert set() < chosen[0] < chosen[1] < set(SUBJECTS)


def test_a_rollout_by_tenants(stored):
    one = stored.release("one")
    two = stored.prepare("two", words="Be kind.")
    assert (
        stored.activate("two", "stable", "tenants:north, east")["rollout"]["rollout"] == "tenants:east,north"
    )
    sides = [
        stored.admit(tenant, "a", "--subject-tenant", tenant) for tenant in ("north", "east", "nor", "south")
    ]
    assert [*sides, stored.admit("no-tenant")] == [two, two, one, one, one]


def test_runs_stay_pinned(stored):
    one = stored.release("one")
    assert stored.admit("early") == one
    two = stored.release("two")
    assert stored.admit("late") == two
    assert stored.admit("early") == one
    stored.run("prompt-rollback")
    assert [stored.admit(run, "another") for run in ("early", "late", "new")] == [one, two, one]


@pytest.mark.parametrize("run", ["..", "a/../b", "größe 1?#%2F", "x" * 256])
def test_any_printable_run_id_works_and_finishes_once(stored, run):
    one = stored.release("one")
    admitted = stored.run("run-admit", "--run", run, "--subject", "a")
    assert (admitted["run"], admitted["package"]) == (run, stored.read("one.json")["package"])
    for _ in range(2):
        finished = stored.run("run-finish", "--run", run, "--model", "model-0613")
        assert finished == {"run": run, "package_digest": one, "model": "model-0613"}
    stored.refused("STORE_CONFLICT", "run-finish", "--run", run, "--model", "another")


def test_bad_identifiers_are_refused(stored):
    stored.release("one")
    for run, subject in (("", "a"), ("x" * 257, "a"), ("a\nb", "a"), ("1", " ")):
        stored.refused("IDENTIFIER_INVALID", "run-admit", "--run", run, "--subject", subject)
    stored.refused("invalid_name", "prompt-status", "--agent", "../other")


def test_runs_get_the_text_of_pins_whichever_copy_brought_it(stored):
    stored.depend()
    stored.pin("1.0.0", "Be brief.")
    stored.prepare("one", publish=False)
    bare = stored.read("one.json")
    bare["dependency_graph"] |= {"installed": {}, "not_installed": ["shared/tone@1.0.0"]}
    for file in (stored.write("bare.json", bare), "one.json", "bare.json"):
        assert stored.run("prompt-publish", "--package", file)["pins"] == 1
    stored.activate("one", "none")
    admitted = stored.run("run-admit", "--run", "1", "--subject", "a")
    assert admitted["dependency_graph"] == stored.read("one.json")["dependency_graph"]


def test_a_release_is_found_by_any_name(stored):
    one = stored.prepare("one", "--source-revision", "r1")
    stored.activate("one", "none")
    stored.edit(PROMPT, "Recommend", "Offer")
    before = stored.everything()
    found = [
        stored.run("prompt", "diff", "--json", "--baseline", name)
        for name in ("stable", one, one[:8], "r1", "one.json")
    ]
    assert found == [found[0]] * 5
    assert found[0]["changes"] == ["prompt"]
    assert stored.everything() == before
    stored.refused("RELEASE_NOT_FOUND", "prompt", "diff", "--baseline", "r2")
    stored.prepare("two", "--source-revision", "r1")
    stored.refused("RELEASE_AMBIGUOUS", "prompt", "diff", "--baseline", "r1")


def test_the_report_is_kept_as_the_next_baseline(stored):
    stored.release("one")
    stored.edit("suites/support-regression.json", '"calls": ["lookup_order"]', '"calls": []')
    _, output = stored.call("eval", "--suite", "support-regression", "--baseline", "stable", "--json")
    assert "charged-twice" in [case["id"] for case in json.loads(output)["contract_regressions"]]


def test_a_full_deployment_is_stable_at_once_and_cannot_be_applied_twice(stored):
    stored.release("one")
    assert "nothing to deploy" in stored.text("deploy", "plan")
    stored.edit(PROMPT, "Recommend", "Offer")
    shown = stored.text("deploy", "plan")
    for words in (
        "{+Offer+}",
        "model advisor-model",
        "lookup_order: orders:read",
        "Compatible: yes",
        " passed",
    ):
        assert words in shown
    assert shown.endswith("imprint deploy apply --plan deploy-plan.json\n")
    assert "is stable" in stored.text("deploy", "apply", "--plan", "deploy-plan.json")
    assert stored.admit("1") == stored.status()["stable"] == stored.package()["package_digest"]
    stored.refused("STORE_CONFLICT", "deploy", "apply", "--plan", "deploy-plan.json")
    stored.run("prompt-rollback")
    stored.refused("STORE_CONFLICT", "deploy", "apply", "--plan", "deploy-plan.json")


def test_a_deployment_to_a_share_waits_for_promotion(stored):
    one = stored.release("one")
    stored.edit(PROMPT, "Recommend", "Offer")
    (status,) = stored.deploy("--rollout", "percent:10")["agents"]
    assert (status["stable"], status["rollout"]["rollout"]) == (one, "percent:10")
    stored.edit(PROMPT, "Offer", "Propose")
    stored.refused("STORE_CONFLICT", "deploy", "plan")
    stored.edit(PROMPT, "Propose", "Recommend")
    assert "prompt-rollback" in stored.refused("STORE_CONFLICT", "deploy", "plan")["message"]


@pytest.mark.parametrize(
    "change",
    [
        lambda shop: shop.append(NODE, REFUND_TOOL),
        lambda shop: shop.edit(NODE, '"orders:read"', '"orders:read", "orders:write"'),
        lambda shop: shop.edit("schemas/advice.json", '"none"', '"none", "wait"'),
        lambda shop: shop.add_delegate('["policies:read", "policies:write"]'),
    ],
    ids=["tool", "permission", "type", "delegate"],
)
def test_a_deployment_that_widens_needs_authorization(stored, change):
    stored.add_delegate()
    stored.release("one")
    change(stored)
    plan = stored.run("deploy", "plan", "--json")
    apply = ("deploy", "apply", "--plan", "deploy-plan.json")
    assert plan["apply_command"] == f"imprint {' '.join(apply)} --authorize {plan['plan_digest']}"
    stored.refused("AUTHORIZATION_REQUIRED", *apply)
    stored.refused("AUTHORIZATION_REQUIRED", *apply, "--authorize", "0" * 64)
    stored.text(*apply, "--authorize", plan["plan_digest"])
    assert stored.status()["stable"] == stored.package()["package_digest"]


def test_a_deployment_is_built_again_and_not_believed(stored):
    from releases.deployments import Deployment

    stored.release("one")
    stored.append(NODE, REFUND_TOOL)
    stored.text("deploy", "plan")
    plan = stored.read("deploy-plan.json")
    plan["agents"][0] |= {"compatible": True, "needs_authorization": []}
    resealed = Deployment.from_json(plan).seal().as_json()
    for edited in (plan, resealed):
        stored.refused("DIGEST_MISMATCH", "deploy", "apply", "--plan", stored.write("edited.json", edited))


def test_a_deployment_refuses_what_a_plan_would(stored):
    stored.edit(
        "suites/support-regression.json",
        '"expect": {"output": {"action": "refund"}',
        '"expect": {"output": {"action": "ask"}',
    )
    stored.refused("PLAN_NOT_PROMOTABLE", "deploy", "plan")
    (stored.folder / "suites/support-regression.json").unlink()
    stored.refused("PLAN_NOT_PROMOTABLE", "deploy", "plan")


def test_one_stale_agent_holds_back_the_whole_deployment(stored):
    stored.add_agent("welcome")
    assert [status["agent"] for status in stored.deploy()["agents"]] == ["advisor", "welcome"]
    stored.edit(PROMPT, "Recommend", "Offer")
    stored.edit("welcome.node.ael", "Greet.", "Greet warmly.")
    stored.text("deploy", "plan", "--output", "both.json")
    stored.edit(PROMPT, "Offer", "Recommend")
    assert [status["agent"] for status in stored.deploy()["agents"]] == ["welcome"]
    stored.refused("STORE_CONFLICT", "deploy", "apply", "--plan", "both.json")
