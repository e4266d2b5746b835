"""Plans: a change, its evidence and its rollout, under one digest that someone approves."""

from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict, replace

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.models import Count, Model, to_json
from releases import differences
from releases.differences import Detail, MovedPin, PinDifference, PromptDifference
from releases.documents import FORMAT, Document, Format, digest, given
from releases.evaluation.report import ChangedAnswer, Labels, Report, not_promotable
from releases.packages import OVERRIDABLE, Package, PackageFile
from releases.project import Project, pinned
from releases.project.loader import PROVIDERS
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
    _check_evidence(candidate, report)
    if not baseline and rollout != FULL:
        message = "A first release has no stable version to share runs with. Use full."
        raise Invalid(ErrorCode.PLAN_FIRST_RELEASE, message)
    counts, answers = report.counts, report.changed_answers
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
        evidence=Evidence(scripted=counts.scripted, recorded=counts.recorded, changed_answers=answers),
    )
    return replace(plan, plan_digest=digest(replace(plan, plan_digest=UNSET)))


def check_approval(plan_digest: str, approved: str) -> None:
    # The right digest is not in the refusal: a script must not be able to approve by retrying with it.
    if approved.strip().lower() != plan_digest:
        advice = "Plan again, review it and approve that digest."
        message = f"The approved digest is not that of this plan. {advice}"
        raise Invalid(ErrorCode.APPROVAL_MISMATCH, message, {"approved": approved})


def check_lock(project: Project, candidate: PackageFile) -> None:
    packaged, current = given(candidate.package.lock), project.lock.identity
    if packaged != current:
        moved = differences.moved_pins(candidate.pins, project.lock.pins)
        names = ", ".join(dict.fromkeys(move.name for move in moved)) or "the graph of its pins"
        message = f"The candidate was packaged under another lock than the project's: {names} moved."
        detail = {"moved": to_json(moved), "candidate_lock": packaged, "project_lock": current}
        raise Invalid(ErrorCode.PROMPT_LOCK_CHANGED, message, detail)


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
        advice = "If that is meant, pass --allow-contract-change."
        message = f"The contract differs ({'; '.join(changed)}). {advice}"
        raise Invalid(ErrorCode.PLAN_CONTRACT_CHANGED, message, {"changed": changed})


def _check_evidence(candidate: PackageFile, report: Report) -> None:
    """The report must have tested the very thing that the candidate would run."""
    if report.behaviour_sha256 != candidate.behaviour_sha256:
        message = "The report is of other project files than the candidate."
        digests = report.behaviour_sha256, candidate.behaviour_sha256
        raise _stale(f"{message} Evaluate and package the same ones.", *digests)
    _check_pins(candidate, report)
    # A script answers the same whatever the model, so only recordings are tied to one.
    if report.recorded_with:
        _check_labels(candidate.package, report.recorded_with)
        _check_models(candidate.provider_models or {}, report)
    if reason := not_promotable(report.cases):
        raise Invalid(ErrorCode.PLAN_NOT_PROMOTABLE, reason, {"node": report.node})


def check_working_project(project: Project, report: Report) -> None:
    """providers.toml is under no digest, so it may have changed even after the candidate was packaged."""
    if report.recorded_models and project.path(PROVIDERS).exists() and project.has(report.node):
        _check_models(project.provider_models, report)


def _check_pins(candidate: PackageFile, report: Report) -> None:
    installed, nodes = candidate.installed, candidate.package.nodes.values()
    needed = sorted({pin for node in nodes for pin in pinned.pins_with_settings(node, installed)})
    tested = report.applied_pins or []
    if absent := [pin for pin in tested if pin not in installed]:
        message = f"The candidate lacks the config, tools or output schema of {', '.join(absent)}."
        raise _stale(f"{message} Run pack-install, then package and publish it again.", tested, needed)
    if tested != needed:
        message = f"The report did not test the config, tools or output schema of {', '.join(needed)}."
        raise _stale(f"{message} Evaluate again.", tested, needed)


def _check_labels(package: Package, recorded_with: Labels) -> None:
    for key in OVERRIDABLE:
        packaged, tested = getattr(package, key), getattr(recorded_with, key)
        if tested is UNSET:
            tested = (package.overridden or {}).get(key, packaged)
        if tested != packaged:
            flag = f"--{key.replace('_', '-')}"
            message = f"The recordings were replayed with {flag} {tested or 'unset'}, and the candidate has "
            message += f"{packaged or 'none'}. Give eval and prompt-package the same {flag}."
            raise _stale(message, tested, packaged)


def _check_models(models: dict[str, str], report: Report) -> None:
    for recorded in report.recorded_models or []:
        # A node that names no provider uses the only one.
        name = recorded.provider or (next(iter(models)) if len(models) == 1 else "")
        # If its provider has been renamed or removed, any that is left may take its place.
        offered = [models[name]] if name in models else sorted(set(models.values()))
        if offered and recorded.model not in offered:
            names = " and ".join(offered)
            message = f"The recordings are of the model {recorded.model}, and {PROVIDERS} names {names}."
            raise _stale(f"{message} Run eval with --record, and package again.", recorded.model, offered[0])


def _stale(message: str, report: Any, candidate: Any) -> Invalid:
    return Invalid(ErrorCode.PLAN_EVIDENCE_STALE, message, {"report": report, "candidate": candidate})
