"""The database as a store, for one actor: the folder's rules, with access and the audit trail added."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from imprint_client.errors import ErrorCode, Forbidden, Invalid
from imprint_client.references import clean_name
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization
from registry.database import sql
from registry.database.transactions import writing
from registry.events import audit
from registry.rollouts.approvers import check_approver, review_authors
from registry.rollouts.authors import names_of
from registry.rollouts.models import Agent, Event, Package, Report, Review, Run, Tally, Waiting
from registry.rollouts.pins import PinAccess
from releases import deployments
from releases.casing import camel_case
from releases.documents import Document, check_digest
from releases.packages import verify_package, with_text_of
from releases.rollouts import Head, State
from releases.stores.base import Proposal
from releases.stores.keeper import Keeper

_AUDITED = (
    "generation",
    "package_digest",
    "stable",
    "rollout",
    "plan_digest",
    "deployment_digest",
    "approver",
)
_AUDITED_AS = {
    "activate": "agent.activated",
    "deploy": "agent.deployed",
    "promote": "agent.promoted",
    "rollback": "agent.rolled_back",
}


class DatabaseStore(Keeper):
    def __init__(self, actor: Actor, organization: Organization) -> None:
        self.actor, self.organization = actor, actor.require(OrgPermission.SEE, organization)
        self.tenant = organization.slug
        self.pins = PinAccess(actor, organization)
        self._ids: dict[str, int] = {}

    @property
    def may_release(self) -> bool:
        return self.actor.may(OrgPermission.RELEASE, self.organization.pk)

    # Operations

    def publish(self, agent: str, package: Document) -> Document:
        with self._releasing():
            return super().publish(agent, package)

    def submit(self, agent: str, candidate: Document, proposal: Proposal) -> Document:
        with self._releasing():
            plan = self.rebuild_plan(agent, candidate, proposal)
            self._put_report(agent, proposal.report)
            review = self._put_plan(agent, plan, candidate)
            head = self.head(agent)
            in_force = head.rollout and head.rollout["plan_digest"] == review.digest
            approvable = plan["baseline_digest"] == head.stable and not in_force
            self._mark_submitted(review, {agent: plan} if approvable else {})
        return self._link(review)

    def submit_deployment(self, deployment: Document) -> Document:
        with self._releasing():
            switches = self.prepare_deployment(deployment, None)
            review, _ = self._reviews().get_or_create(
                organization=self.organization,
                digest=deployment["plan_digest"],
                agent_name="",
                defaults={"document": _text(deployment)},
            )
            self._mark_submitted(review, {agent: plan for agent, (plan, _) in switches.items()})
        return self._link(review)

    def rebuild_plan(self, agent: str, candidate: Document, proposal: Proposal) -> Document:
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

    def release(self, agent: str, name: str) -> Document:
        release = super().release(agent, name)
        package, report = release["package"], release["report"]
        # A report also holds the answers of the release before it, where they changed.
        quoted = self._baselines(agent, report) if report and report["changed_answers"] else []
        hidden = self.pins.hides_any(package, *quoted)
        return {"package": self.pins.readable(package), "report": None if hidden else report}

    def activate(
        self,
        agent: str,
        candidate_digest: str,
        proposal: Proposal,
        approve: str,
        approver: str,
        expected_generation: int | None = None,
    ) -> Document:
        with self._releasing():
            check_approver(self, approve.strip().lower(), agent)
            return super().activate(agent, candidate_digest, proposal, approve, approver, expected_generation)

    def promote(self, agent: str, expected_generation: int | None = None) -> Document:
        with self._releasing():
            return super().promote(agent, expected_generation)

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Document:
        with self._releasing():
            return super().roll_back(agent, expected_generation)

    def deploy(self, deployment: Document, approver: str | None, authorize: str | None) -> Document:
        with self._releasing():
            if deployment["agents"]:
                check_approver(self, deployment["plan_digest"], "")
            return super().deploy(deployment, approver, authorize)

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> Document:
        self.actor.require(OrgPermission.ADMIT_RUNS, self.organization)
        return self.pins.readable(super().admit(agent, run, subject, subject_tenant))

    def finish(self, agent: str, run: str, model: str) -> Document:
        self.actor.require(OrgPermission.ADMIT_RUNS, self.organization)
        return super().finish(agent, run, model)

    def check_authorization(self, deployment: Document, authorize: str | None) -> None:
        super().check_authorization(deployment, authorize)
        reasons = deployments.authorization_reasons(deployment)
        if reasons and not self.actor.may(OrgPermission.AUTHORIZE_DEPLOYMENT, self.organization.pk):
            message = f"{'; '.join(reasons)}. Authorizing that takes a key of scope admin."
            raise Forbidden(ErrorCode.AUTHORIZATION_REQUIRED, message, {"reasons": reasons})

    def signature(self) -> Document:
        key = {"key_id": self.actor.key.pk} if self.actor.key else {}
        return super().signature() | {"by": self.actor.name} | key

    # State

    def head(self, agent: str) -> Head:
        found = sql.rows(
            f"SELECT {sql.columns(Agent, 'a')} FROM {Agent._meta.db_table} a WHERE id = %s", self._id(agent)
        )
        row = sql.load(Agent, found[0]) if found else Agent()
        return Head(row.generation, row.stable or None, row.rollout)

    def state(self, agent: str) -> State:
        events = Event.objects.filter(agent_id=self._id(agent)).order_by("generation")
        return State(tuple(map(json.loads, events.values_list("document", flat=True))))

    def append(self, agent: str, event: Document) -> bool:
        before, after = self.head(agent), Head.after(event)
        row = Agent.objects.filter(pk=self._id(agent), generation=after.generation - 1)
        if not row.update(**vars(after), changed_at=timezone.now()):
            return False
        Event.objects.create(agent_id=self._id(agent), generation=after.generation, document=_text(event))
        outdated = Waiting.objects.filter(agent_id=self._id(agent))
        if before.stable == after.stable:
            outdated = outdated.filter(Q(plan_digest=event.get("plan_digest")) | Q(review__agent_name=""))
        # A deployment that is outdated for one of its agents stops waiting for the others too.
        Waiting.objects.filter(review__in=outdated.values("review")).delete()
        self._audit(
            _AUDITED_AS[event["action"]], agent, {key: event[key] for key in event if key in _AUDITED}
        )
        return True

    def package(self, agent: str, digest: str) -> Document | None:
        found = self._select(Package, "document", agent, "digest", digest)
        return _checked_package(digest, found[0]) if found else None

    def put_package(self, agent: str, package: Document) -> None:
        fields = {"document": _text(package), "source_revision": package["package"]["source_revision"] or ""}
        _, created = Package.objects.update_or_create(
            agent_id=self._made_id(agent), digest=package["package_digest"], defaults=fields
        )
        if created:
            self._audit("package.published", agent, {"package_digest": package["package_digest"]})

    def find_packages(self, agent: str, prefix: str | None, source_revision: str) -> list[str]:
        wanted = Q(source_revision=source_revision) | (Q(digest__startswith=prefix) if prefix else Q())
        return list(Package.objects.filter(wanted, agent_id=self._id(agent)).values_list("digest", flat=True))

    def report(self, agent: str, digest: str) -> Document | None:
        found = self._select(Report, "document", agent, "digest", digest)
        return json.loads(found[0]) if found else None

    def put_evidence(self, agent: str, plan: Document, report: Document) -> None:
        self._put_report(agent, report)
        self._put_plan(agent, plan, self.published(agent, plan["candidate_digest"]))

    def run(self, agent: str, run: str) -> Document | None:
        found = self._select(Run, "package_digest, generation, model", agent, '"key"', run)
        return dict(zip(("package_digest", "generation", "model"), found, strict=True)) if found else None

    def put_run(self, agent: str, run: str, record: Document) -> Document:
        now = transaction.get_connection().ops.adapt_datetimefield_value(timezone.now())
        with transaction.atomic():
            if sql.rows(
                f"INSERT INTO {Run._meta.db_table} "
                '(agent_id, "key", package_digest, generation, admitted_at, model) '
                "VALUES (%s, %s, %s, %s, %s, '') ON CONFLICT DO NOTHING RETURNING id",
                *(self._id(agent), run, record["package_digest"], record["generation"], now),
            ):
                self._count(agent, record["package_digest"], "")
                return record
        return self.run(agent, run) or record

    def put_model(self, agent: str, run: str, model: str) -> str:
        row = Run.objects.filter(agent_id=self._id(agent), key=run)
        with transaction.atomic():
            first = row.filter(model="").update(model=model, finished_at=timezone.now())
            package, kept = row.values_list("package_digest", "model").get()
            if first:
                self._count(agent, package, model)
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
        """0 for an agent that has nothing yet, which no row matches."""
        if not self._ids.get(agent):
            statement = f"SELECT id FROM {Agent._meta.db_table} WHERE organization_id = %s AND name = %s"
            found = sql.rows(statement, self.organization.pk, clean_name(agent, "agent name"))
            self._ids[agent] = found[0][0] if found else 0
        return self._ids[agent]

    def _made_id(self, agent: str) -> int:
        name = clean_name(agent, "agent name")
        return self._id(agent) or Agent.objects.create(organization=self.organization, name=name).pk

    def _select(self, model: Any, columns: str, agent: str, column: str, value: str) -> Any:
        statement = f"SELECT {columns} FROM {model._meta.db_table} WHERE agent_id = %s AND {column} = %s"
        return next(iter(sql.rows(statement, self._id(agent), value)), None)

    def _count(self, agent: str, package: str, model: str) -> None:
        table = Tally._meta.db_table
        sql.rows(
            f"INSERT INTO {table} (agent_id, package_digest, model, runs) VALUES (%s, %s, %s, 1) "
            f"ON CONFLICT (agent_id, package_digest, model) DO UPDATE SET runs = {table}.runs + 1",
            *(self._id(agent), package, model),
        )

    def _reviews(self) -> QuerySet[Review]:
        return Review.objects.filter(organization=self.organization)

    def _put_report(self, agent: str, report: Document) -> None:
        Report.objects.get_or_create(
            agent_id=self._made_id(agent),
            digest=report["report_digest"],
            defaults={"document": _text(report)},
        )

    def _put_plan(self, agent: str, plan: Document, candidate: Document) -> Review:
        where = {"organization": self.organization, "digest": plan["plan_digest"], "agent_name": agent}
        review = Review.objects.filter(**where).first() or Review(**where)
        if review.document:
            candidate = with_text_of(candidate, json.loads(review.document)["candidate"])
        review.document = _text({"plan": plan, "candidate": candidate})
        review.save()
        return review

    def _mark_submitted(self, review: Review, waiting: dict[str, Document]) -> None:
        """`waiting` has each agent's plan, if it could be approved. Sending one that waits is harmless."""
        listed = False
        for agent, plan in waiting.items():
            shown = {key: plan[key] for key in ("plan_digest", "candidate_digest", "rollout", "changes")}
            _, created = Waiting.objects.get_or_create(
                agent_id=self._made_id(agent), review=review, defaults=shown
            )
            listed |= created
        if listed or not review.submitter:
            review.submitter, review.submitted_at = self.actor.name, timezone.now()
        elif self.actor.identity in review.submitters:
            return
        review.submitted_for = f"{review.submitted_for}\n{self.actor.identity}".strip()
        review.save()
        self._audit("plan.submitted", review.agent_name or "deployment", {"plan_digest": review.digest})

    def _baselines(self, agent: str, report: Document) -> list[Document]:
        """The packages that were stable when this report was approved."""
        steps = pairwise(self.state(agent).history)
        stable = {
            was["stable"] for was, then in steps if then.get("report_digest") == report["report_digest"]
        }
        return [self.published(agent, digest) for digest in stable]

    def _link(self, review: Review) -> Document:
        written = review_authors(self, review).items()
        authors = [{"pin": pin, "names": names_of(each)} for pin, each in written if each]
        return {"path": review.get_absolute_url(), "authors": authors}

    def _audit(self, action: str, target: str, detail: Document) -> None:
        audit.record(self.actor, self.organization.pk, action, target, camel_case(detail))


@lru_cache(maxsize=32)
def _checked_package(digest: str, text: str) -> Document:
    package = verify_package(json.loads(text), f"The stored package {digest}")
    check_digest(digest, package["package"], f"The stored package {digest}")
    return package


def _text(document: Document) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
