"""Plans: a change, its evidence and its rollout, under one digest that someone approves."""

from imprint_client.errors import ErrorCode, Invalid
from releases import differences
from releases.documents import FORMAT, Document, digest
from releases.evidence import check_evidence
from releases.marking import marked_for_digest
from releases.packages import check_pins_agree
from releases.project import Project
from releases.rollouts import FULL, clean_rollout


def build_plan(
    baseline: Document | None,
    candidate: Document,
    report: Document,
    rollout: str,
    allow_contract_change: bool = False,
    deploying: bool = False,
) -> Document:
    """Plan from verified files. A deployment may change anything, because it has its own authorization."""
    rollout = clean_rollout(rollout)
    old, new = baseline and baseline["package"], candidate["package"]
    if baseline and baseline["package_digest"] == candidate["package_digest"]:
        raise Invalid(
            ErrorCode.PLAN_NO_CHANGE, "The candidate equals the baseline, so there is nothing to release."
        )
    _check_node("report", report["node"], new["node"])
    check_pins_agree(candidate)
    if baseline and not deploying:
        _check_node("baseline", baseline["package"]["node"], new["node"], " Renaming a node takes deploy.")
        _check_contract(baseline, candidate, allow_contract_change)
    check_evidence(candidate, report)
    if not old and rollout != FULL:
        raise Invalid(
            ErrorCode.PLAN_FIRST_RELEASE,
            "A first release has no stable version to share runs with. Use full.",
        )
    plan = {
        "format": FORMAT,
        "node": new["node"],
        "baseline_digest": baseline and baseline["package_digest"],
        "candidate_digest": candidate["package_digest"],
        "report_digest": report["report_digest"],
        "rollout": rollout,
        **differences.compare(baseline, candidate, marked_for_digest),
        "dependencies": {
            "baseline_lock": old and old.get("lock"),
            "candidate_lock": new.get("lock"),
            "pins": new.get("pins", []),
            "moved": differences.moved_pins(old, new),
        },
        "evidence": {
            "scripted": report["counts"]["scripted"],
            "recorded": report["counts"]["recorded"],
            "changed_answers": report.get("changed_answers") or [],
        },
    }
    return {"plan_digest": digest(plan), **plan}


def with_pin_text(plan: Document, baseline: Document | None, candidate: Document) -> Document:
    """Outside the digest, which must not depend on what happens to be installed."""
    return plan | {"pin_differences": differences.pin_differences(baseline, candidate)}


def check_approval(plan: Document, approved: str) -> None:
    # The right digest is not in the refusal: a script must not be able to approve by retrying with it.
    if approved.strip().lower() != plan["plan_digest"]:
        raise Invalid(
            ErrorCode.APPROVAL_MISMATCH,
            "The approved digest is not that of this plan. Plan again, review it and approve that digest.",
            {"approved": approved},
        )


def check_lock(project: Project, candidate: Document) -> None:
    package, lock = candidate["package"], project.lock
    if package.get("lock") != (lock and lock.identity):
        moved = differences.moved_pins(package, {"pins": lock.pins if lock else []})
        names = ", ".join(dict.fromkeys(move["name"] for move in moved)) or "the graph of its pins"
        raise Invalid(
            ErrorCode.PROMPT_LOCK_CHANGED,
            f"The candidate was packaged under another lock than the project's: {names} moved.",
            {"moved": moved, "candidate_lock": package.get("lock"), "project_lock": lock and lock.identity},
        )


def _check_node(what: str, other: str, node: str, advice: str = "") -> None:
    if other != node:
        raise Invalid(
            ErrorCode.PLAN_OTHER_NODE,
            f"The {what} belongs to the node {other}, and the candidate to {node}.{advice}",
            {what: other, "candidate": node},
        )


def _check_contract(old: Document, new: Document, allowed: bool) -> None:
    if widened := differences.widenings(old, new):
        raise Invalid(
            ErrorCode.PLAN_PERMISSION_WIDENED,
            f"{'; '.join(widened)}. That takes deploy plan, and deploy apply with --authorize.",
            {"widened": widened},
        )
    details = differences.running_details(old, new)
    changed = [f"{item['node']}: {item['field']}" for item in details if item["kind"] == "contract"]
    if changed and not allowed:
        raise Invalid(
            ErrorCode.PLAN_CONTRACT_CHANGED,
            f"The contract differs ({'; '.join(changed)}). If that is meant, pass --allow-contract-change.",
            {"changed": changed},
        )
