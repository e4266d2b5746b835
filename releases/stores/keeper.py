"""Every store operation, once. A folder and a database differ only in how they keep the state."""

import re
from abc import abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, Forbidden, Invalid, NotFound
from releases import deployments, differences, plans, rollouts
from releases.documents import FORMAT, Document
from releases.packages import with_text_of
from releases.rollouts import Head, Request, State
from releases.stores.base import Proposal, Store

MAX_IDENTIFIER = 256


class Keeper(Store):
    @abstractmethod
    def head(self, agent: str) -> Head: ...

    @abstractmethod
    def state(self, agent: str) -> State: ...

    @abstractmethod
    def append(self, agent: str, event: Document) -> bool:
        """Compare-and-swap: add the event, unless its generation is taken."""

    @abstractmethod
    def package(self, agent: str, digest: str) -> Document | None:
        """A package file, checked against its digests."""

    @abstractmethod
    def put_package(self, agent: str, package: Document) -> None: ...

    @abstractmethod
    def find_packages(self, agent: str, prefix: str | None, source_revision: str) -> list[str]:
        """The digests that start with the prefix, and those of packages of that revision."""

    @abstractmethod
    def report(self, agent: str, digest: str) -> Document | None: ...

    @abstractmethod
    def put_evidence(self, agent: str, plan: Document, report: Document) -> None: ...

    @abstractmethod
    def run(self, agent: str, run: str) -> Document | None:
        """A run's `package_digest`, `generation` and `admitted_at`."""

    @abstractmethod
    def put_run(self, agent: str, run: str, record: Document) -> Document:
        """Keep the record unless the run has one, and give the one that is kept."""

    @abstractmethod
    def put_model(self, agent: str, run: str, model: str) -> str:
        """Keep the model identity unless the run has one, and give the one that is kept."""

    def signature(self) -> Document:
        return {"at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}

    def publish(self, agent: str, package: Document) -> Document:
        stored = self.package(agent, package["package_digest"])
        package = {key: package[key] for key in package if key != "provider_models"}
        merged = with_text_of(package, stored) if stored else package
        if merged != stored:
            self.put_package(agent, merged)
        return {
            "package_digest": package["package_digest"],
            "lock": package["package"].get("lock"),
            "pins": len(package["package"].get("pins", [])),
            "created": stored is None,
        }

    def release(self, agent: str, name: str) -> Document:
        state = self.state(agent)
        digest = self._named(agent, state.head, name.strip())
        approvals = (event for event in reversed(state.history) if "report_digest" in event)
        kept = next(
            (event["report_digest"] for event in approvals if event["package_digest"] == digest), None
        )
        return {"package": self.published(agent, digest), "report": kept and self.report(agent, kept)}

    def status(self, agent: str) -> Document:
        return self._status(agent, self.state(agent))

    def rebuild_plan(self, agent: str, candidate: Document, proposal: Proposal) -> Document:
        baseline = None
        if proposal.baseline_digest and not (baseline := self.package(agent, proposal.baseline_digest)):
            raise rollouts.conflict(
                self.head(agent), "The plan's baseline is not in the store. Plan against stable."
            )
        return plans.build_plan(
            baseline, candidate, proposal.report, proposal.rollout, proposal.allow_contract_change
        )

    def activate(
        self,
        agent: str,
        candidate_digest: str,
        proposal: Proposal,
        approve: str,
        approver: str,
        expected_generation: int | None = None,
    ) -> Document:
        plan = self.rebuild_plan(agent, self.published(agent, candidate_digest), proposal)
        plans.check_approval(plan, approve)
        request = Request(expected_generation, self.signature())
        state = rollouts.activate(self.state(agent), request, plan, identifier(approver, "approver"))
        self.put_evidence(agent, plan, proposal.report)
        return self._swap(agent, state)

    def promote(self, agent: str, expected_generation: int | None = None) -> Document:
        return self._swap(
            agent, rollouts.promote(self.state(agent), Request(expected_generation, self.signature()))
        )

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Document:
        request = Request(expected_generation, self.signature())
        return self._swap(agent, rollouts.roll_back(self.state(agent), request, self.compatibility(agent)))

    def compatibility(self, agent: str) -> Callable[[str, str], bool]:
        def compatible(current: str, earlier: str) -> bool:
            packages = (self.published(agent, digest) for digest in (current, earlier))
            return not differences.incompatibilities(*packages)

        return compatible

    def deploy(self, deployment: Document, approver: str | None, authorize: str | None) -> Document:
        """Stage, check, switch. No agent is switched until every one is ready."""
        switches = self.prepare_deployment(deployment, approver)
        self.check_authorization(deployment, authorize)
        for agent in switches:
            self.publish(agent, deployment["files"][agent]["candidate"])
        for agent, (plan, _) in switches.items():
            self.published(agent, plan["candidate_digest"])
            self.put_evidence(agent, plan, deployment["files"][agent]["report"])
        statuses = [self._swap(agent, state) for agent, (_, state) in switches.items()]
        return {"plan_digest": deployment["plan_digest"], "agents": statuses}

    def prepare_deployment(
        self, deployment: Document, approver: str | None
    ) -> dict[str, tuple[Document, State]]:
        """Build each agent's plan again, and the state that it leads to, without writing anything."""
        if deployment["tenant"] != self.tenant:
            raise Invalid(
                ErrorCode.PLAN_OTHER_TENANT, f"The plan is for {deployment['tenant']}, not {self.tenant}."
            )
        approver = approver and identifier(approver, "approver")
        signature = self.signature() | {"deployment_digest": deployment["plan_digest"]}
        states = {step["agent"]: self.state(step["agent"]) for step in deployment["agents"]}
        left = [
            step
            for step in deployment["agents"]
            if not any(
                event.get("deployment_digest") == deployment["plan_digest"]
                for event in states[step["agent"]].history[-1:]
            )
        ]
        switches = {}
        # An apply that was killed between two agents finishes the rest. One that finished is stale.
        for step in left or deployment["agents"]:
            agent, state = step["agent"], states[step["agent"]]
            if state.head.generation != step["generation"]:
                raise rollouts.conflict(
                    state.head, f"{agent} has changed since this plan. Run deploy plan again."
                )
            stable = self.published(agent, state.head.stable) if state.head.stable else None
            plan = deployments.rebuild_step(deployment, step, stable)
            request = Request(step["generation"], signature)
            switches[agent] = plan, rollouts.activate(state, request, plan, approver, "deploy")
        return switches

    def check_authorization(self, deployment: Document, authorize: str | None) -> None:
        reasons = deployments.authorization_reasons(deployment)
        if reasons and (authorize or "").strip().lower() != deployment["plan_digest"]:
            raise Forbidden(
                ErrorCode.AUTHORIZATION_REQUIRED,
                f"{'; '.join(reasons)}. To allow that, pass --authorize with the plan's digest.",
                {"reasons": reasons},
            )
        if authorize:
            plans.check_approval(deployment, authorize)

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> Document:
        run, subject = identifier(run, "run id"), identifier(subject, "subject")
        record = self.run(agent, run)
        if record is None:
            head = self.head(agent)
            chosen = rollouts.package_for(head, subject, subject_tenant and subject_tenant.strip())
            new = {
                "package_digest": chosen,
                "generation": head.generation,
                "admitted_at": self.signature()["at"],
            }
            record = self.put_run(agent, run, new)
        return {"run": run, "generation": record["generation"]} | self.published(
            agent, record["package_digest"]
        )

    def finish(self, agent: str, run: str, model: str) -> Document:
        run, model = identifier(run, "run id"), identifier(model, "model identity")
        record = self.run(agent, run)
        if record is None:
            raise NotFound(ErrorCode.RUN_NOT_FOUND, f"No run {run} was admitted for {agent}.", {"run": run})
        if (kept := self.put_model(agent, run, model)) != model:
            raise Conflict(
                ErrorCode.STORE_CONFLICT,
                f"The run {run} has finished with the model {kept}.",
                {"model": kept},
            )
        return {"run": run, "package_digest": record["package_digest"], "model": model}

    def published(self, agent: str, digest: str) -> Document:
        package = self.package(agent, digest)
        if package is None:
            raise NotFound(
                ErrorCode.PACKAGE_NOT_PUBLISHED,
                f"The package {digest[:12]} is not in the store for {agent}. Run prompt-publish first.",
                {"package_digest": digest},
            )
        return package

    def _named(self, agent: str, head: Head, name: str) -> str:
        roles = {"stable": head.stable, "candidate": head.rollout and head.rollout["candidate"]}
        if name in roles:
            found: list[Any] = [roles[name]] if roles[name] else []
        else:
            prefix = name.lower() if re.fullmatch("[0-9a-fA-F]{4,64}", name) else None
            found = self.find_packages(agent, prefix, name) if name.isprintable() else []
        if not found:
            raise NotFound(
                ErrorCode.RELEASE_NOT_FOUND, f"{agent} has no release {name!r}.", {"release": name}
            )
        if len(found) > 1:
            message = f"{name!r} names {len(found)} packages of {agent}. Give a digest."
            raise Invalid(ErrorCode.RELEASE_AMBIGUOUS, message, {"packages": sorted(found)})
        return str(found[0])

    def _swap(self, agent: str, state: State) -> Document:
        if not self.append(agent, state.history[-1]):
            raise rollouts.conflict(
                self.head(agent), "Another write came first. Look at the status, then try again."
            )
        return self._status(agent, state)

    def _status(self, agent: str, state: State) -> Document:
        where = {"format": FORMAT, "tenant": self.tenant, "agent": agent}
        return where | vars(state.head) | {"history": list(state.history)}


def identifier(text: str, what: str) -> str:
    if not text.strip() or len(text) > MAX_IDENTIFIER or not text.isprintable():
        raise Invalid(
            ErrorCode.IDENTIFIER_INVALID, f"The {what} must be 1 to {MAX_IDENTIFIER} printable characters."
        )
    return text
