"""Whether a report tested the very thing that a candidate would run."""

from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from releases.documents import Document
from releases.evaluation.report import not_promotable
from releases.packages import OVERRIDABLE, nodes_of
from releases.project import Project, pinned
from releases.project.providers import PROVIDERS, provider_models


def check_evidence(candidate: Document, report: Document) -> None:
    if report["behaviour_sha256"] != candidate["behaviour_sha256"]:
        raise _stale(
            "The report is of other project files than the candidate. Evaluate and package the same ones.",
            report["behaviour_sha256"],
            candidate["behaviour_sha256"],
        )
    _check_pins(candidate, report)
    # A script answers the same whatever the model, so only recordings are tied to one.
    if report["recorded_with"]:
        _check_labels(candidate["package"], report["recorded_with"])
        _check_models(candidate.get("provider_models", {}), report)
    if reason := not_promotable(report):
        raise Invalid(ErrorCode.PLAN_NOT_PROMOTABLE, reason, {"node": report["node"]})


def check_working_project(project: Project, report: Document) -> None:
    """providers.toml is under no digest, so it may have changed even after the candidate was packaged."""
    if report.get("recorded_models") and project.path(PROVIDERS).exists() and project.has(report["node"]):
        _check_models(provider_models(project), report)


def _check_pins(candidate: Document, report: Document) -> None:
    installed = candidate["dependency_graph"]["installed"]
    nodes = nodes_of(candidate["package"]).values()
    needed = sorted({pin for node in nodes for pin in pinned.pins_with_settings(node, installed)})
    tested = report.get("applied_pins", [])
    if absent := [pin for pin in tested if pin not in installed]:
        message = f"The candidate lacks the config, tools or output schema of {', '.join(absent)}."
        raise _stale(f"{message} Run pack-install, then package and publish it again.", tested, needed)
    if tested != needed:
        message = f"The report did not test the config, tools or output schema of {', '.join(needed)}."
        raise _stale(f"{message} Evaluate again.", tested, needed)


def _check_labels(package: Document, recorded_with: Document) -> None:
    in_files = package | package.get("overridden", {})
    for key in OVERRIDABLE:
        tested = recorded_with.get(key, in_files[key])
        if tested != package[key]:
            flag = f"--{key.replace('_', '-')}"
            raise _stale(
                f"The recordings were replayed with {flag} {tested or 'unset'}, and the candidate has "
                f"{package[key] or 'none'}. Give eval and prompt-package the same {flag}.",
                tested,
                package[key],
            )


def _check_models(models: dict[str, str], report: Document) -> None:
    for recorded in report.get("recorded_models", []):
        # A node that names no provider uses the only one.
        name = recorded["provider"] or (next(iter(models)) if len(models) == 1 else "")
        # If its provider has been renamed or removed, any that is left may take its place.
        offered = [models[name]] if name in models else sorted(set(models.values()))
        if offered and recorded["model"] not in offered:
            raise _stale(
                f"The recordings are of the model {recorded['model']}, and {PROVIDERS} names "
                f"{' and '.join(offered)}. Run eval with --record, and package again.",
                recorded["model"],
                offered[0],
            )


def _stale(message: str, report: Any, candidate: Any) -> Invalid:
    return Invalid(ErrorCode.PLAN_EVIDENCE_STALE, message, {"report": report, "candidate": candidate})
