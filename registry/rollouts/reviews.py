"""Plans under review: finding one, what it would change, and approving it."""

import re
from dataclasses import dataclass

from django.utils.functional import cached_property

from imprint_client.errors import Conflict, ErrorCode, Forbidden, ImprintError, NotFound
from imprint_client.references import clean_name
from registry.accounts.actors import Actor, OrgPermission, access_organization
from registry.database.transactions import writing
from registry.rollouts.approvers import check_approver
from registry.rollouts.models import PendingApproval, Review
from registry.rollouts.store import DatabaseStore
from releases import differences, plans, rollouts
from releases.deployments import Deployment
from releases.evaluation.report import Report
from releases.packages import PackageFile
from releases.plans import Plan
from releases.rollouts import Event, Request, State
from releases.stores.base import Approval, Proposal


@dataclass
class Step:
    """What a review holds for one agent."""

    agent: str
    plan: Plan
    baseline: PackageFile | None
    candidate: PackageFile
    report: Report
    state: State

    @property
    def proposal(self) -> Proposal:
        # A changed contract was allowed when the plan was submitted, and its digest covers the change.
        return Proposal(self.plan.baseline_digest, self.report, self.plan.rollout, allow_contract_change=True)


@dataclass
class OpenReview:
    row: Review
    store: DatabaseStore

    @cached_property
    def deployment(self) -> Deployment | None:
        return None if self.row.agent_name else self.row.deployment()

    @cached_property
    def steps(self) -> list[Step]:
        store, deployment, steps = self.store, self.deployment, []
        for agent, proposed in self.row.proposals().items():
            plan = proposed.plan
            baseline = store.package(agent, plan.baseline_digest or "")
            report = deployment.files[agent].report if deployment else store.report(agent, plan.report_digest)
            assert report, "A plan is stored with its report."
            steps.append(Step(agent, plan, baseline, proposed.candidate, report, store.state(agent)))
        return steps

    @cached_property
    def needs_authorization(self) -> list[str]:
        """The reasons, without the names of tools that come from a pin which the actor may not read."""
        if not self.deployment or not (reasons := self.deployment.authorization_reasons):
            return []
        pins = self.store.pins
        visible = {
            reason
            for step in self.steps
            for reason in differences.incompatibilities(
                pins.readable(step.baseline) if step.baseline else None, pins.readable(step.candidate)
            )
        }
        hides = any(pins.hides_any(step.baseline, step.candidate) for step in self.steps)
        hidden = "A pinned prompt that you cannot read adds a tool or changes a type"
        shown = (hidden if hides and reason not in visible else reason for reason in reasons)
        return list(dict.fromkeys(shown))

    @property
    def waiting(self) -> bool:
        return PendingApproval.objects.filter(review=self.row).exists()

    @property
    def in_force(self) -> bool:
        return any(step.state.head.is_rolling_out(step.plan.plan_digest) for step in self.steps)

    @property
    def approval(self) -> Event | None:
        """The last event in which this plan was used."""
        events = (event for step in reversed(self.steps) for event in reversed(step.state.history))
        key = "deployment_digest" if self.deployment else "plan_digest"
        return next((event for event in events if getattr(event, key) == self.row.digest), None)

    def outdated(self) -> ImprintError | None:
        """Why the store would refuse the plan now, whoever approved it."""
        planned = {each.agent: each.generation for each in self.deployment.agents} if self.deployment else {}
        try:
            for step in self.steps:
                generation = planned.get(step.agent, step.state.head.generation)
                rollouts.activate(step.state, Request(generation), step.plan, None)
            if self.row.submitter:
                self._rebuild()
        except ImprintError as error:
            return error
        return None

    def forbidden(self) -> ImprintError | None:
        """Why this actor may not approve it."""
        try:
            self._check_actor()
        except ImprintError as error:
            return error
        return None

    def approve(self, digest: str, generation: int | None) -> None:
        """Approve the digest, at the generation, that the person was shown."""
        self._check_actor()
        plans.check_approval(self.row.digest, digest)
        approver = self.store.actor.name
        if self.deployment:
            self.store.deploy(self.deployment, approver, digest)
            return
        (step,) = self.steps
        with writing():
            self.store.publish(step.agent, step.candidate)
            approval = Approval(digest, approver, generation)
            self.store.activate(step.agent, step.plan.candidate_digest, step.proposal, approval)

    def _rebuild(self) -> None:
        """Approving builds the plan again, so the page can say beforehand what that would refuse."""
        if self.deployment:
            self.store.prepare_deployment(self.deployment, None)
            return
        (step,) = self.steps
        if self.store.rebuild_plan(step.agent, step.candidate, step.proposal).plan_digest != self.row.digest:
            message = "Its files lead to another plan than this one. Plan again."
            raise Conflict(ErrorCode.STORE_CONFLICT, message)

    def _check_actor(self) -> None:
        self.store.actor.require(OrgPermission.RELEASE, self.store.organization)
        if not self.row.submitter:
            raise Forbidden(ErrorCode.APPROVER_NOT_ALLOWED, "This plan was never submitted for review.")
        check_approver(self.store, self.row.digest, self.row.agent_name)


def access_review(
    actor: Actor, digest: str, organization: str | None = None, review_id: str = "", agent: str | None = None
) -> OpenReview:
    """Two organizations or two agents may have the same plan. The last three arguments tell them apart."""
    named = access_organization(actor, OrgPermission.SEE, organization)
    if re.fullmatch("[0-9a-f]{64}", digest) and re.fullmatch("[0-9]{0,9}", review_id):
        organizations = [named] if organization else actor.organizations
        rows = Review.objects.filter(digest=digest, organization__in=organizations)
        rows = rows.filter(pk=int(review_id)) if review_id else rows
        rows = rows.filter(agent_name=clean_name(agent, "agent name")) if agent else rows
        if row := rows.select_related("organization").order_by("pk").first():
            return OpenReview(row, DatabaseStore(actor, row.organization))
    raise NotFound(ErrorCode.PLAN_NOT_FOUND, "None of your organizations has a plan with this digest.")
