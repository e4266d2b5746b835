"""Deployments: one plan for every agent of a project, which may also change types and permissions."""

from typing import TYPE_CHECKING, Any, Self

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.references import clean_name
from imprint_core.models import Model, ModelError, parse
from releases import differences, documents, rollouts
from releases.documents import FORMAT, Document, JsonObject, check_digest, digest, digest_mismatch, unreadable
from releases.evaluation.report import Report, verify_report
from releases.packages import PackageFile, as_released, build_package, verify_package
from releases.plans import Plan, build_plan
from releases.project import Project

if TYPE_CHECKING:
    from releases.stores import Store

_COVERED = ("format", "tenant", "rollout", "agents", "unchanged")


class Step(Model):
    agent: str
    generation: int
    compatible: bool
    needs_authorization: list[str]
    plan: Plan


class AgentFiles(Model):
    candidate: PackageFile
    report: Report


class Deployment(Document, forbid_unknown_fields=False):
    """What deploy plan saves."""

    plan_digest: str = ""
    format: int = FORMAT
    tenant: str
    rollout: str
    agents: list[Step]
    unchanged: list[str]
    # Outside `plan_digest`: the steps cover these by their own digests.
    files: dict[str, AgentFiles]

    @classmethod
    def from_json(cls, document: Any) -> Self:
        deployment = super().from_json(document)
        for agent, files in deployment.files.items():
            files.report.as_read = document["files"][agent]["report"]
        return deployment

    def as_json(self) -> JsonObject:
        document = super().as_json()
        for agent, files in self.files.items():
            document["files"][agent]["report"] = files.report.as_json()
        return document

    def seal(self) -> Self:
        self.plan_digest = digest({key: getattr(self, key) for key in _COVERED})
        return self

    @property
    def authorization_reasons(self) -> list[str]:
        return [reason for step in self.agents for reason in step.needs_authorization]

    def verify_step(self, step: Step, stable: PackageFile | None) -> Plan:
        """The step's plan, if the stable release and the deployment's files lead to this very step."""
        rebuilt = _build_step(step.agent, step.generation, stable, self.files[step.agent], self.rollout)
        if not documents.same(step, rebuilt):
            raise _not_rebuilt(step.agent)
        return rebuilt.plan


def plan_deployment(project: Project, store: "Store", rollout: str, revision: str | None) -> Deployment:
    from releases.evaluation.evaluate import run_offline_suites

    deployment = Deployment(tenant=store.tenant, rollout=rollout, agents=[], unchanged=[], files={})
    for agent, node in sorted(project.agents.items()):
        state = rollouts.State(store.status(agent).history)
        head = state.head
        stable = store.release(agent, head.stable) if head.stable else None
        baseline = stable.package if stable else None
        candidate = build_package(project, node, revision)
        compared = candidate if revision else as_released(project, node, baseline)
        if compared.package_digest == head.stable:
            if head.rollout:
                raise head.conflict(
                    f"The project equals stable for {agent}, but {head.rollout.candidate[:12]} "
                    "is still rolling out. End that with prompt-rollback, or keep it with prompt-promote."
                )
            deployment.unchanged.append(agent)
            continue
        report = run_offline_suites(project, node, baseline=stable.report if stable else None)
        files = deployment.files[agent] = AgentFiles(candidate=candidate, report=report)
        step = _build_step(agent, head.generation, baseline, files, rollout)
        # Refuse now what applying would refuse.
        rollouts.activate(state, rollouts.Request(head.generation), step.plan, None, "deploy")
        deployment.agents.append(step)
    return deployment.seal()


def verify_deployment(document: Any, source: str) -> Deployment:
    def malformed(cause: str = "its list of agents is malformed") -> Invalid:
        return unreadable(source, f"not a plan from deploy plan: {cause}", ErrorCode.PLAN_UNREADABLE)

    if not isinstance(document, dict):
        raise malformed("it is not a JSON object")
    if missing := [key for key in ("plan_digest", *_COVERED, "files") if key not in document]:
        raise malformed(f"it has no {', '.join(missing)}")
    check_digest(document["plan_digest"], {key: document[key] for key in _COVERED}, source)
    if document["format"] != FORMAT:
        raise malformed(f"its format is not {FORMAT}")
    try:
        deployment = parse(Deployment, document | {"format": FORMAT, "files": {}})
        names = [step.agent for step in deployment.agents]
        files = {name: [document["files"][name][key] for key in ("candidate", "report")] for name in names}
        spelt_right = (
            names == sorted({*map(clean_name, names)})
            and all(name == clean_name(name) for name in (deployment.tenant, *deployment.unchanged))
            and deployment.rollout == rollouts.clean_rollout(deployment.rollout)
        )
    except ModelError as error:
        match error.faults[0].steps:
            # The rest of a step is built again from these three, and could not have come out like this.
            case "agents", int(index), key, *_ if key not in ("agent", "generation", "needs_authorization"):
                raise _not_rebuilt(document["agents"][index].get("agent")) from None
        raise malformed() from None
    except (KeyError, TypeError, ImprintError):
        raise malformed() from None
    if not spelt_right or deployment.seal().plan_digest != document["plan_digest"]:
        raise malformed()
    for name, (candidate, report) in files.items():
        deployment.files[name] = AgentFiles(
            candidate=verify_package(candidate, f"The package of {name} in {source}"),
            report=verify_report(report, f"The report of {name} in {source}"),
        )
    return deployment


def _build_step(
    agent: str, generation: int, stable: PackageFile | None, files: AgentFiles, rollout: str
) -> Step:
    share = rollout if stable else rollouts.FULL
    plan = build_plan(stable, files.candidate, files.report, share, deploying=True)
    reasons = differences.incompatibilities(stable, files.candidate)
    return Step(
        agent=agent, generation=generation, compatible=not reasons, needs_authorization=reasons, plan=plan
    )


def _not_rebuilt(agent: str) -> Invalid:
    return digest_mismatch(f"The plan for {agent}, built again from its package and its report,")
