"""A store whose rules run in this process. A folder and a database differ only in how they keep the state."""

import re
from abc import abstractmethod
from datetime import UTC, datetime
from functools import partial

from msgspec import UNSET
from msgspec.structs import asdict, replace

from imprint_client.errors import Conflict, ErrorCode, Forbidden, Invalid, NotFound
from releases import differences, plans, rollouts
from releases.deployments import Deployment
from releases.documents import Document, JsonObject, given
from releases.evaluation.report import Report
from releases.packages import PackageFile
from releases.plans import Plan
from releases.rollouts import Event, Head, Request, State
from releases.stores.base import Approval, DeployResult, Proposal, Release, Status, Store, identifier


class Assignment(Document, forbid_unknown_fields=False):
    """The package that a run was given, and the generation at which it was."""

    package_digest: str
    generation: int


class LocalStore(Store):
    @abstractmethod
    def head(self, agent: str) -> Head: ...

    @abstractmethod
    def state(self, agent: str) -> State: ...

    @abstractmethod
    def append(self, agent: str, event: Event) -> bool:
        """Compare-and-swap: add the event, unless its generation is taken."""

    @abstractmethod
    def package(self, agent: str, digest: str) -> PackageFile | None:
        """A package file, checked against its digests."""

    @abstractmethod
    def put_package(self, agent: str, package: PackageFile) -> None: ...

    @abstractmethod
    def find_packages(self, agent: str, prefix: str | None, source_revision: str) -> list[str]:
        """The digests that start with the prefix, and those of packages of that revision."""

    @abstractmethod
    def report(self, agent: str, digest: str) -> Report | None: ...

    @abstractmethod
    def put_evidence(self, agent: str, plan: Plan, report: Report) -> None: ...

    @abstractmethod
    def run(self, agent: str, run: str) -> Assignment | None: ...

    @abstractmethod
    def put_run(self, agent: str, run: str, record: Assignment) -> Assignment:
        """Keep the record unless the run has one, and give the one that is kept."""

    @abstractmethod
    def put_model(self, agent: str, run: str, model: str) -> str:
        """Keep the model identity unless the run has one, and give the one that is kept."""

    def signature(self) -> JsonObject:
        return {"at": timestamp()}

    def readable(self, package: PackageFile) -> PackageFile:
        """The package, without any pinned text that the caller may not read."""
        return package

    def publish(self, agent: str, package: PackageFile) -> JsonObject:
        stored = self.package(agent, package.package_digest)
        package = replace(package, provider_models=UNSET)
        merged = package.with_text_of(stored) if stored else package
        if merged != stored:
            self.put_package(agent, merged)
        lock, pins = given(package.package.lock), len(package.pins)
        return {"package_digest": package.package_digest, "lock": lock, "pins": pins, "created": not stored}

    def release(self, agent: str, name: str) -> Release:
        state = self.state(agent)
        digest = self._named(agent, state.head, name.strip())
        reports = {each.package_digest: each.report_digest for each in state.history if each.report_digest}
        package, report = self.published(agent, digest), reports.get(digest)
        return Release(package=package, report=self.report(agent, report) if report else None)

    def status(self, agent: str) -> Status:
        return self._status(agent, self.state(agent))

    def rebuild_plan(self, agent: str, candidate: PackageFile, proposal: Proposal) -> Plan:
        baseline = None
        if proposal.baseline_digest and not (baseline := self.package(agent, proposal.baseline_digest)):
            raise self.head(agent).conflict("The plan's baseline is not in the store. Plan against stable.")
        terms = proposal.rollout, proposal.allow_contract_change
        return plans.build_plan(baseline, candidate, proposal.report, *terms)

    def activate(self, agent: str, candidate_digest: str, proposal: Proposal, approval: Approval) -> Status:
        plan = self.rebuild_plan(agent, self.published(agent, candidate_digest), proposal)
        plans.check_approval(plan.plan_digest, approval.approve)
        request = Request(approval.expected_generation, self.signature())
        state = rollouts.activate(self.state(agent), request, plan, identifier(approval.approver, "approver"))
        self.put_evidence(agent, plan, proposal.report)
        return self._swap(agent, state)

    def promote(self, agent: str, expected_generation: int | None = None) -> Status:
        request = Request(expected_generation, self.signature())
        return self._swap(agent, rollouts.promote(self.state(agent), request))

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Status:
        request, compatible = Request(expected_generation, self.signature()), partial(self.compatible, agent)
        return self._swap(agent, rollouts.roll_back(self.state(agent), request, compatible))

    def compatible(self, agent: str, current: str, earlier: str) -> bool:
        packages = self.published(agent, current), self.published(agent, earlier)
        return not differences.incompatibilities(*packages)

    def deploy(self, deployment: Deployment, approver: str | None, authorize: str | None) -> DeployResult:
        """Stage, check, switch. No agent is switched until every one is ready."""
        switches = self.prepare_deployment(deployment, approver)
        self.check_authorization(deployment, authorize)
        for agent in switches:
            self.publish(agent, deployment.files[agent].candidate)
        for agent, (plan, _) in switches.items():
            self.published(agent, plan.candidate_digest)
            self.put_evidence(agent, plan, deployment.files[agent].report)
        statuses = [self._swap(agent, state) for agent, (_, state) in switches.items()]
        return DeployResult(plan_digest=deployment.plan_digest, agents=statuses)

    def prepare_deployment(
        self, deployment: Deployment, approver: str | None
    ) -> dict[str, tuple[Plan, State]]:
        """Build each agent's plan again, and the state that it leads to, without writing anything."""
        if deployment.tenant != self.tenant:
            message = f"The plan is for {deployment.tenant}, not {self.tenant}."
            raise Invalid(ErrorCode.PLAN_OTHER_TENANT, message)
        approver = approver and identifier(approver, "approver")
        signature = self.signature() | {"deployment_digest": deployment.plan_digest}
        states = {step.agent: self.state(step.agent) for step in deployment.agents}
        last = {name: state.history[-1].deployment_digest for name, state in states.items() if state.history}
        left = [step for step in deployment.agents if last.get(step.agent) != deployment.plan_digest]
        switches = {}
        # An apply that was killed between two agents finishes the rest. One that finished is stale.
        for step in left or deployment.agents:
            agent, state = step.agent, states[step.agent]
            if state.head.generation != step.generation:
                raise state.head.conflict(f"{agent} has changed since this plan. Run deploy plan again.")
            stable = self.published(agent, state.head.stable) if state.head.stable else None
            plan = deployment.verify_step(step, stable)
            request = Request(step.generation, signature)
            switches[agent] = plan, rollouts.activate(state, request, plan, approver, "deploy")
        return switches

    def check_authorization(self, deployment: Deployment, authorize: str | None) -> None:
        reasons = deployment.authorization_reasons
        if reasons and (authorize or "").strip().lower() != deployment.plan_digest:
            message = f"{'; '.join(reasons)}. To allow that, pass --authorize with the plan's digest."
            raise Forbidden(ErrorCode.AUTHORIZATION_REQUIRED, message, {"reasons": reasons})
        if authorize:
            plans.check_approval(deployment.plan_digest, authorize)

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> JsonObject:
        run, subject = identifier(run, "run id"), identifier(subject, "subject")
        record = self.run(agent, run)
        if record is None:
            head = self.head(agent)
            chosen = rollouts.package_for(head, subject, subject_tenant and subject_tenant.strip())
            record = self.put_run(agent, run, Assignment(package_digest=chosen, generation=head.generation))
        package = self.readable(self.published(agent, record.package_digest))
        return {"run": run, "generation": record.generation} | package.as_json()

    def finish(self, agent: str, run: str, model: str) -> JsonObject:
        run, model = identifier(run, "run id"), identifier(model, "model identity")
        record = self.run(agent, run)
        if record is None:
            raise NotFound(ErrorCode.RUN_NOT_FOUND, f"No run {run} was admitted for {agent}.", {"run": run})
        if (kept := self.put_model(agent, run, model)) != model:
            message = f"The run {run} has finished with the model {kept}."
            raise Conflict(ErrorCode.STORE_CONFLICT, message, {"model": kept})
        return {"run": run, "package_digest": record.package_digest, "model": model}

    def published(self, agent: str, digest: str) -> PackageFile:
        package = self.package(agent, digest)
        if package is None:
            message = f"The package {digest[:12]} is not in the store for {agent}. Run prompt-publish first."
            raise NotFound(ErrorCode.PACKAGE_NOT_PUBLISHED, message, {"package_digest": digest})
        return package

    def _named(self, agent: str, head: Head, name: str) -> str:
        roles = {"stable": head.stable, "candidate": head.rollout.candidate if head.rollout else None}
        if name in roles:
            found = [digest] if (digest := roles[name]) else []
        else:
            prefix = name.lower() if re.fullmatch("[0-9a-fA-F]{4,64}", name) else None
            found = self.find_packages(agent, prefix, name) if name.isprintable() else []
        if not found:
            message = f"{agent} has no release {name!r}."
            raise NotFound(ErrorCode.RELEASE_NOT_FOUND, message, {"release": name})
        if len(found) > 1:
            message = f"{name!r} names {len(found)} packages of {agent}. Give a digest."
            raise Invalid(ErrorCode.RELEASE_AMBIGUOUS, message, {"packages": sorted(found)})
        return found[0]

    def _swap(self, agent: str, state: State) -> Status:
        if not self.append(agent, state.history[-1]):
            raise self.head(agent).conflict("Another write came first. Look at the status, then try again.")
        return self._status(agent, state)

    def _status(self, agent: str, state: State) -> Status:
        return Status(tenant=self.tenant, agent=agent, **asdict(state.head), history=state.history)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
