"""Plans: a change, its evidence and its rollout, under one digest that someone approves."""

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict, replace

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.models import Model, to_json
from releases import differences
from releases.differences import Detail, MovedPin, PinDifference, PromptDifference
from releases.documents import FORMAT, Count, Document, Format, digest, given
from releases.evaluation.report import ChangedAnswer, Report
from releases.evidence import check_evidence
from releases.packages import PackageFile
from releases.project import Project
from releases.project.lock import Pin
from releases.rollouts import FULL, clean_rollout
from releases.worddiff import word_diff_for_digest


class Dependencies(Model):
    baseline_lock: str | None
    candidate_lock: str | None
    pins: list[Pin]
    moved: list[MovedPin]


class Evidence(Model):
    scripted: Count
    recorded: Count
    changed_answers: list[ChangedAnswer]


class Plan(Document):
    """What prompt-plan prints."""

    plan_digest: str
    format: Format
    node: str
    baseline_digest: str | None
    candidate_digest: str
    report_digest: str
    rollout: str
    changes: list[str]
    text_differences: list[PromptDifference]
    details: list[Detail]
    dependencies: Dependencies
    evidence: Evidence
    # Outside the digest, which must not depend on what happens to be installed.
    pin_differences: list[PinDifference] | UnsetType = UNSET


def build_plan(
    baseline: PackageFile | None,
    candidate: PackageFile,
    report: Report,
    rollout: str,
    allow_contract_change: bool = False,
    deploying: bool = False,
) -> Plan:
    """Plan from verified files. A deployment may change anything, because it has its own authorization."""
    rollout = clean_rollout(rollout)
    new = candidate.package
    if baseline and baseline.package_digest == candidate.package_digest:
        message = "The candidate equals the baseline, so there is nothing to release."
        raise Invalid(ErrorCode.PLAN_NO_CHANGE, message)
    _check_node("report", report.node, new.node)
    candidate.check_pins_agree()
    if baseline and not deploying:
        _check_node("baseline", baseline.package.node, new.node, " Renaming a node takes deploy.")
        _check_contract(baseline, candidate, allow_contract_change)
    check_evidence(candidate, report)
    if not baseline and rollout != FULL:
        message = "A first release has no stable version to share runs with. Use full."
        raise Invalid(ErrorCode.PLAN_FIRST_RELEASE, message)
    counts = report.counts
    plan = Plan(
        plan_digest="",
        format=FORMAT,
        node=new.node,
        baseline_digest=baseline.package_digest if baseline else None,
        candidate_digest=candidate.package_digest,
        report_digest=report.report_digest,
        rollout=rollout,
        **asdict(differences.compare(baseline, candidate, word_diff_for_digest)),
        dependencies=Dependencies(
            baseline_lock=given(baseline.package.lock) if baseline else None,
            candidate_lock=given(new.lock),
            pins=new.pins or [],
            moved=differences.moved_pins(baseline.pins if baseline else [], candidate.pins),
        ),
        evidence=Evidence(
            scripted=counts.scripted, recorded=counts.recorded, changed_answers=report.changed_answers
        ),
    )
    return replace(plan, plan_digest=digest(replace(plan, plan_digest=UNSET)))


def check_approval(plan_digest: str, approved: str) -> None:
    # The right digest is not in the refusal: a script must not be able to approve by retrying with it.
    if approved.strip().lower() != plan_digest:
        raise Invalid(
            ErrorCode.APPROVAL_MISMATCH,
            "The approved digest is not that of this plan. Plan again, review it and approve that digest.",
            {"approved": approved},
        )


def check_lock(project: Project, candidate: PackageFile) -> None:
    packaged, current = given(candidate.package.lock), project.lock.identity if project.lock else None
    if packaged != current:
        moved = differences.moved_pins(candidate.pins, project.pins)
        names = ", ".join(dict.fromkeys(move.name for move in moved)) or "the graph of its pins"
        raise Invalid(
            ErrorCode.PROMPT_LOCK_CHANGED,
            f"The candidate was packaged under another lock than the project's: {names} moved.",
            {"moved": to_json(moved), "candidate_lock": packaged, "project_lock": current},
        )


def _check_node(what: str, other: str, node: str, advice: str = "") -> None:
    if other != node:
        message = f"The {what} belongs to the node {other}, and the candidate to {node}.{advice}"
        raise Invalid(ErrorCode.PLAN_OTHER_NODE, message, {what: other, "candidate": node})


def _check_contract(old: PackageFile, new: PackageFile, allowed: bool) -> None:
    if widened := differences.widenings(old, new):
        message = f"{'; '.join(widened)}. That takes deploy plan, and deploy apply with --authorize."
        raise Invalid(ErrorCode.PLAN_PERMISSION_WIDENED, message, {"widened": widened})
    details = differences.running_details(old, new)
    changed = [f"{item.node}: {item.field}" for item in details if item.kind == "contract"]
    if changed and not allowed:
        raise Invalid(
            ErrorCode.PLAN_CONTRACT_CHANGED,
            f"The contract differs ({'; '.join(changed)}). If that is meant, pass --allow-contract-change.",
            {"changed": changed},
        )
