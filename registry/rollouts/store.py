"""The database as a store, for one actor: the folder's rules, with access and the audit trail added."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from imprint_client.errors import ErrorCode, Forbidden, Invalid
from imprint_client.references import clean_name
from imprint_core.models import to_json
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action
from registry.rollouts import models, queries
from registry.rollouts.approvers import check_approver, names_of, review_authors
from registry.rollouts.models import Agent, Package, PendingApproval, Review, Run, SubmittedPlan
from registry.rollouts.pins import PinAccess
from releases.camelcase import camel_case
from releases.deployments import Deployment
from releases.documents import Document, JsonObject, check_digest, given
from releases.evaluation.report import Report
from releases.packages import PackageFile, verify_package
from releases.plans import Plan
from releases.rollouts import Event, Head, State
from releases.stores.base import Approval, DeployResult, Proposal, Release, Status
from releases.stores.local import Assignment, LocalStore

_LISTED = ("plan_digest", "candidate_digest", "rollout", "changes")
_NOT_AUDITED = ("action", "report_digest", "at", "by", "key_id", "under_way")
_AUDITED_AS = {
    "activate": Action.AGENT_ACTIVATED,
    "deploy": Action.AGENT_DEPLOYED,
    "promote": Action.AGENT_PROMOTED,
    "rollback": Action.AGENT_ROLLED_BACK,
}


class DatabaseStore(LocalStore):
    def __init__(self, actor: Actor, organization: Organization) -> None:
        self.actor, self.organization = actor, actor.require(OrgPermission.SEE, organization)
        self.tenant = organization.slug
        self.pins = PinAccess(actor, organization)
        self._ids: dict[str, int] = {}

    @property
    def may_release(self) -> bool:
        return self.actor.may(OrgPermission.RELEASE, self.organization.pk)

    # Operations

    def publish(self, agent: str, package: PackageFile) -> JsonObject:
        with self._releasing():
            return super().publish(agent, package)

    def submit(self, agent: str, candidate: PackageFile, proposal: Proposal) -> JsonObject:
        with self._releasing():
            plan = self.rebuild_plan(agent, candidate, proposal)
            self._put_report(agent, proposal.report)
            review = self._put_plan(agent, plan, candidate)
            head = self.head(agent)
            approvable = plan.baseline_digest == head.stable and not head.is_rolling_out(review.digest)
            self._mark_submitted(review, {agent: plan} if approvable else {})
        return self._link(review)

    def submit_deployment(self, deployment: Deployment) -> JsonObject:
        with self._releasing():
            switches = self.prepare_deployment(deployment, None)
            where = {"organization": self.organization, "digest": deployment.plan_digest, "agent_name": ""}
            review, _ = Review.objects.get_or_create(**where, defaults={"document": _text(deployment)})
            self._mark_submitted(review, {agent: plan for agent, (plan, _) in switches.items()})
        return self._link(review)

    def rebuild_plan(self, agent: str, candidate: PackageFile, proposal: Proposal) -> Plan:
        try:
            return super().rebuild_plan(agent, candidate, proposal)
        except Invalid as error:
            # These two name tools, which may be those of a pin.
            if error.code in (ErrorCode.PLAN_PERMISSION_WIDENED, ErrorCode.PLAN_CONTRACT_CHANGED):
                baseline = self.package(agent, proposal.baseline_digest or "")
                if self.pins.hides_any(baseline, candidate):
                    message = "The agent's tools or types change. That takes deploy."
                    raise Invalid(ErrorCode(error.code), message) from None
            raise

    def release(self, agent: str, name: str) -> Release:
        release = super().release(agent, name)
        package, report = release.package, release.report
        # A report also holds the answers of the release before it, where they changed.
        quoted = self._baselines(agent, report) if report and report.changed_answers else []
        hidden = self.pins.hides_any(package, *quoted)
        return Release(package=self.pins.readable(package), report=None if hidden else report)

    def activate(self, agent: str, candidate_digest: str, proposal: Proposal, approval: Approval) -> Status:
        with self._releasing():
            check_approver(self, approval.approve.strip().lower(), agent)
            return super().activate(agent, candidate_digest, proposal, approval)

    def promote(self, agent: str, expected_generation: int | None = None) -> Status:
        with self._releasing():
            return super().promote(agent, expected_generation)

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Status:
        with self._releasing():
            return super().roll_back(agent, expected_generation)

    def deploy(self, deployment: Deployment, approver: str | None, authorize: str | None) -> DeployResult:
        with self._releasing():
            if deployment.agents:
                check_approver(self, deployment.plan_digest, "")
            return super().deploy(deployment, approver, authorize)

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> JsonObject:
        self.actor.require(OrgPermission.ADMIT_RUNS, self.organization)
        return super().admit(agent, run, subject, subject_tenant)

    def readable(self, package: PackageFile) -> PackageFile:
        return self.pins.readable(package)

    def finish(self, agent: str, run: str, model: str) -> JsonObject:
        self.actor.require(OrgPermission.ADMIT_RUNS, self.organization)
        return super().finish(agent, run, model)

    def check_authorization(self, deployment: Deployment, authorize: str | None) -> None:
        super().check_authorization(deployment, authorize)
        reasons = deployment.authorization_reasons
        if reasons and not self.actor.may(OrgPermission.AUTHORIZE_DEPLOYMENT, self.organization.pk):
            message = f"{'; '.join(reasons)}. Authorizing that takes a key of scope admin."
            raise Forbidden(ErrorCode.AUTHORIZATION_REQUIRED, message, {"reasons": reasons})

    def signature(self) -> JsonObject:
        key = {"key_id": self.actor.key.pk} if self.actor.key else {}
        return super().signature() | {"by": self.actor.name} | key

    # State

    def head(self, agent: str) -> Head:
        return queries.head(self._id(agent))

    def state(self, agent: str) -> State:
        events = models.Event.objects.filter(agent_id=self._id(agent)).order_by("generation")
        texts = events.values_list("document", flat=True)
        return State([Event.from_json(json.loads(text)) for text in texts])

    def append(self, agent: str, event: Event) -> bool:
        agent_id, before, after = self._id(agent), self.head(agent), event.head
        row = Agent.objects.filter(pk=agent_id, generation=after.generation - 1)
        if not row.update(**to_json(after), changed_at=timezone.now()):
            return False
        models.Event.objects.create(agent_id=agent_id, generation=after.generation, document=_text(event))
        outdated = PendingApproval.objects.filter(agent_id=agent_id)
        if before.stable == after.stable:
            outdated = outdated.filter(Q(plan_digest=given(event.plan_digest)) | Q(review__agent_name=""))
        # A deployment that is outdated for one of its agents stops waiting for the others too.
        PendingApproval.objects.filter(review__in=outdated.values("review")).delete()
        detail = {key: value for key, value in event.as_json().items() if key not in _NOT_AUDITED}
        self._audit(_AUDITED_AS[event.action], agent, detail)
        return True

    def package(self, agent: str, digest: str) -> PackageFile | None:
        text = queries.package_text(self._id(agent), digest)
        return _checked_package(digest, text) if text else None

    def put_package(self, agent: str, package: PackageFile) -> None:
        fields = {"document": _text(package), "source_revision": package.package.source_revision or ""}
        _, created = Package.objects.update_or_create(
            agent_id=self._made_id(agent), digest=package.package_digest, defaults=fields
        )
        if created:
            self._audit(Action.PACKAGE_PUBLISHED, agent, {"package_digest": package.package_digest})

    def find_packages(self, agent: str, prefix: str | None, source_revision: str) -> list[str]:
        wanted = Q(source_revision=source_revision) | (Q(digest__startswith=prefix) if prefix else Q())
        return list(Package.objects.filter(wanted, agent_id=self._id(agent)).values_list("digest", flat=True))

    def report(self, agent: str, digest: str) -> Report | None:
        row = models.Report.objects.filter(agent_id=self._id(agent), digest=digest).first()
        return Report.from_json(json.loads(row.document)) if row else None

    def put_evidence(self, agent: str, plan: Plan, report: Report) -> None:
        self._put_report(agent, report)
        self._put_plan(agent, plan, self.published(agent, plan.candidate_digest))

    def run(self, agent: str, run: str) -> Assignment | None:
        return queries.assignment(self._id(agent), run)

    def put_run(self, agent: str, run: str, record: Assignment) -> Assignment:
        with transaction.atomic():
            if queries.insert_run(self._id(agent), run, record):
                queries.count_run(self._id(agent), record.package_digest, "")
                return record
        return self.run(agent, run) or record

    def put_model(self, agent: str, run: str, model: str) -> str:
        row = Run.objects.filter(agent_id=self._id(agent), key=run)
        with transaction.atomic():
            first = row.filter(model="").update(model=model, finished_at=timezone.now())
            package, kept = row.values_list("package_digest", "model").get()
            if first:
                queries.count_run(self._id(agent), package, model)
        return kept

    # Helpers

    @contextmanager
    def _releasing(self) -> Iterator[None]:
        self.actor.require(OrgPermission.RELEASE, self.organization)
        try:
            with writing():
                yield
        except Exception:
            # An agent made in the transaction is gone with it.
            self._ids.clear()
            raise

    def _id(self, agent: str) -> int:
        if not self._ids.get(agent):
            self._ids[agent] = queries.agent_id(self.organization.pk, clean_name(agent, "agent name"))
        return self._ids[agent]

    def _made_id(self, agent: str) -> int:
        name = clean_name(agent, "agent name")
        return self._id(agent) or Agent.objects.create(organization=self.organization, name=name).pk

    def _put_report(self, agent: str, report: Report) -> None:
        where = {"agent_id": self._made_id(agent), "digest": report.report_digest}
        models.Report.objects.get_or_create(**where, defaults={"document": _text(report)})

    def _put_plan(self, agent: str, plan: Plan, candidate: PackageFile) -> Review:
        where = {"organization": self.organization, "digest": plan.plan_digest, "agent_name": agent}
        review = Review.objects.filter(**where).first() or Review(**where)
        if review.document:
            candidate = candidate.with_text_of(review.proposals()[agent].candidate)
        review.document = _text(SubmittedPlan(plan=plan, candidate=candidate))
        review.save()
        return review

    def _mark_submitted(self, review: Review, waiting: dict[str, Plan]) -> None:
        """`waiting` has each agent's plan, if it could be approved. Sending one that waits is harmless."""
        listed = False
        for agent, plan in waiting.items():
            shown = {key: getattr(plan, key) for key in _LISTED}
            pending = PendingApproval.objects
            listed |= pending.get_or_create(shown, agent_id=self._made_id(agent), review=review)[1]
        if listed or not review.submitter:
            review.submitter, review.submitted_at = self.actor.name, timezone.now()
        elif self.actor.identity in review.submitters:
            return
        review.submitted_for = f"{review.submitted_for}\n{self.actor.identity}".strip()
        review.save()
        self._audit(Action.PLAN_SUBMITTED, review.agent_name or "deployment", {"plan_digest": review.digest})

    def _baselines(self, agent: str, report: Report) -> list[PackageFile]:
        """The packages that were stable when this report was approved."""
        steps = pairwise(self.state(agent).history)
        stable = {was.stable for was, then in steps if then.report_digest == report.report_digest}
        return [self.published(agent, digest) for digest in stable]

    def _link(self, review: Review) -> JsonObject:
        written = review_authors(self, review).items()
        authors = [{"pin": pin, "names": names_of(each)} for pin, each in written if each]
        return {"path": review.get_absolute_url(), "authors": authors}

    def _audit(self, action: Action, target: str, detail: JsonObject) -> None:
        audit.record(self.actor, self.organization.pk, action, target, camel_case(detail))


@lru_cache(maxsize=32)
def _checked_package(digest: str, text: str) -> PackageFile:
    package = verify_package(json.loads(text), f"The stored package {digest}")
    check_digest(digest, package.package, f"The stored package {digest}")
    return package


def _text(document: Document) -> str:
    return json.dumps(document.as_json(), ensure_ascii=False, separators=(",", ":"))
