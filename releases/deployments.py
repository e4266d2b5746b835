"""Deployments: one plan for every agent of a project, which may also change types and permissions."""

from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.references import clean_name
from releases import differences, plans
from releases.documents import FORMAT, Document, check_digest, digest, unreadable
from releases.evaluation.report import verify
from releases.packages import verify_package
from releases.rollouts import FULL, clean_rollout

_COVERED = ("format", "tenant", "rollout", "agents", "unchanged")


def build_step(
    agent: str, generation: int, stable: Document | None, candidate: Document, report: Document, rollout: str
) -> Document:
    plan = plans.build_plan(stable, candidate, report, rollout if stable else FULL, deploying=True)
    reasons = differences.incompatibilities(stable, candidate)
    return {
        "agent": agent,
        "generation": generation,
        "compatible": not reasons,
        "needs_authorization": reasons,
        "plan": plan,
    }


def seal(tenant: str, rollout: str, steps: list[Document], unchanged: list[str], files: Document) -> Document:
    """`files` has each agent's candidate and report. The steps cover them by their digests."""
    covered = dict(zip(_COVERED, (FORMAT, tenant, rollout, steps, unchanged), strict=True))
    return {"plan_digest": digest(covered), **covered, "files": files}


def verify_deployment(document: Any, source: str) -> Document:
    def malformed(cause: str) -> Invalid:
        return unreadable(source, f"not a plan from deploy plan: {cause}", ErrorCode.PLAN_UNREADABLE)

    if not isinstance(document, dict):
        raise malformed("it is not a JSON object")
    if missing := [key for key in ("plan_digest", *_COVERED, "files") if key not in document]:
        raise malformed(f"it has no {', '.join(missing)}")
    check_digest(document["plan_digest"], {key: document[key] for key in _COVERED}, source)
    if document["format"] != FORMAT:
        raise malformed(f"its format is not {FORMAT}")
    try:
        names = [step["agent"] for step in document["agents"]]
        rollout, unchanged = clean_rollout(document["rollout"]), [*map(clean_name, document["unchanged"])]
        parts = {
            name: {key: document["files"][name][key] for key in ("candidate", "report")} for name in names
        }
        well_formed = names == sorted({*map(clean_name, names)}) and all(
            type(step["generation"]) is int
            and all(isinstance(reason, str) for reason in step["needs_authorization"])
            for step in document["agents"]
        )
        sealed = seal(clean_name(document["tenant"]), rollout, document["agents"], unchanged, {})
    except (KeyError, TypeError, AttributeError, ImprintError):
        well_formed = False
    if not well_formed or sealed["plan_digest"] != document["plan_digest"]:
        raise malformed("its list of agents is malformed")
    for name, part in parts.items():
        sealed["files"][name] = {
            "candidate": verify_package(part["candidate"], f"The package of {name} in {source}"),
            "report": verify(part["report"], f"The report of {name} in {source}"),
        }
    return sealed


def rebuild_step(deployment: Document, step: Document, stable: Document | None) -> Document:
    """The step's plan, if the stable release and the deployment's files lead to this very step."""
    agent, files = step["agent"], deployment["files"][step["agent"]]
    rebuilt = build_step(
        agent, step["generation"], stable, files["candidate"], files["report"], deployment["rollout"]
    )
    check_digest(digest(step), rebuilt, f"The plan for {agent}, built again from its package and its report,")
    return rebuilt["plan"]


def authorization_reasons(deployment: Document) -> list[str]:
    return [reason for step in deployment["agents"] for reason in step["needs_authorization"]]
