"""Plans under review: finding one, what it would change, and approving it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from imprint_client.errors import Forbidden, ImprintError, NotFound
from registry.accounts.actors import Actor, Duty, access_organization
from registry.catalog.resolving import resolve
from registry.database.transactions import writing
from registry.rollouts.models import Review
from registry.rollouts.store import DatabaseStore
from releases import deployments, rollouts
from releases.documents import Document
from releases.rollouts import Request, State
from releases.stores.base import Proposal


@dataclass
class Step:
    """What a review holds for one agent."""

    agent: str
    plan: Document
    candidate: Document
    report: Document
    state: State


@dataclass
class OpenReview:
    row: Review
    store: DatabaseStore

    @cached_property
    def document(self) -> Document:
        return json.loads(self.row.document)

    @property
    def is_deployment(self) -> bool:
        return not self.row.agent_name

    @cached_property
    def steps(self) -> list[Step]:
        store, document = self.store, self.document
        if self.is_deployment:
            return [
                Step(
                    step["agent"],
                    step["plan"],
                    **document["files"][step["agent"]],
                    state=store.state(step["agent"]),
                )
                for step in document["agents"]
            ]
        agent, plan = self.row.agent_name, document["plan"]
        report = store.report(agent, plan["report_digest"]) or {}
        return [Step(agent, plan, document["candidate"], report, store.state(agent))]

    @property
    def needs_authorization(self) -> list[str]:
        return deployments.authorization_reasons(self.document) if self.is_deployment else []

    @property
    def approval(self) -> Document | None:
        """The last event in which this plan was used."""
        key = "deployment_digest" if self.is_deployment else "plan_digest"
        events = [
            event for step in self.steps for event in step.state.history if event.get(key) == self.row.digest
        ]
        return events[-1] if events else None

    def outdated(self) -> ImprintError | None:
        """Why the store would refuse the plan now, whoever approved it."""
        try:
            for step in self.steps:
                rollouts.activate(step.state, Request(self._generation(step)), step.plan, None)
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
        approver = self.store.actor.name
        if self.is_deployment:
            self.store.deploy(self.document, approver, digest)
            return
        (step,) = self.steps
        # A changed contract was allowed when the plan was submitted, and its digest covers the change.
        proposal = Proposal(step.plan["baseline_digest"], step.report, step.plan["rollout"], True)
        with writing():
            self.store.publish(step.agent, step.candidate)
            self.store.activate(
                step.agent, step.plan["candidate_digest"], proposal, digest, approver, generation
            )

    def _generation(self, step: Step) -> int:
        planned = (
            each["generation"] for each in self.document.get("agents", []) if each["agent"] == step.agent
        )
        return next(planned, step.state.head.generation)

    def _check_actor(self) -> None:
        self.store.actor.require(Duty.RELEASE, self.store.organization)
        if not self.row.submitter:
            raise Forbidden("APPROVER_NOT_ALLOWED", "This plan was never submitted for review.")
        self.store.check_approver(self.row.digest, self.row.agent_name)


def access_review(actor: Actor, digest: str, review_id: str = "") -> OpenReview:
    access_organization(actor, Duty.SEE)
    if re.fullmatch("[0-9a-f]{64}", digest) and re.fullmatch("[0-9]{0,9}", review_id):
        rows = Review.objects.filter(digest=digest, organization__in=actor.organizations)
        rows = rows.filter(pk=int(review_id)) if review_id else rows
        if row := rows.select_related("organization").order_by("pk").first():
            return OpenReview(row, DatabaseStore(actor, row.organization))
    raise NotFound("PLAN_NOT_FOUND", "None of your organizations has a plan with this digest.")


def with_registry_text(actor: Actor, package: Document, names: set[str]) -> Document:
    """Fill in these pins, where they were not installed, by fingerprint and as far as the actor may read."""
    graph = package["dependency_graph"]
    installed = dict(graph["installed"])
    for pin in graph["packages"]:
        if pin["name"] in names and pin["id"] not in installed:
            try:
                installed[pin["id"]] = resolve(
                    actor, f"{pin['name']}@sha256:{pin['archive_sha256']}"
                ).version.content
            except ImprintError:
                continue
    return package | {"dependency_graph": graph | {"installed": installed}}
