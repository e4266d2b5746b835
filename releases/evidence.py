"""Whether a report tested the very thing that a candidate would run."""

from typing import Any

from msgspec import UNSET

from imprint_client.errors import ErrorCode, Invalid
from releases.evaluation.report import Labels, Report, not_promotable
from releases.packages import OVERRIDABLE, Package, PackageFile
from releases.project import Project, pinned
from releases.project.loader import PROVIDERS


def check_evidence(candidate: PackageFile, report: Report) -> None:
    if report.behaviour_sha256 != candidate.behaviour_sha256:
        raise _stale(
            "The report is of other project files than the candidate. Evaluate and package the same ones.",
            report.behaviour_sha256,
            candidate.behaviour_sha256,
        )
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
            raise _stale(
                f"The recordings were replayed with {flag} {tested or 'unset'}, and the candidate has "
                f"{packaged or 'none'}. Give eval and prompt-package the same {flag}.",
                tested,
                packaged,
            )


def _check_models(models: dict[str, str], report: Report) -> None:
    for recorded in report.recorded_models or []:
        # A node that names no provider uses the only one.
        name = recorded.provider or (next(iter(models)) if len(models) == 1 else "")
        # If its provider has been renamed or removed, any that is left may take its place.
        offered = [models[name]] if name in models else sorted(set(models.values()))
        if offered and recorded.model not in offered:
            raise _stale(
                f"The recordings are of the model {recorded.model}, and {PROVIDERS} names "
                f"{' and '.join(offered)}. Run eval with --record, and package again.",
                recorded.model,
                offered[0],
            )


def _stale(message: str, report: Any, candidate: Any) -> Invalid:
    return Invalid(ErrorCode.PLAN_EVIDENCE_STALE, message, {"report": report, "candidate": candidate})
