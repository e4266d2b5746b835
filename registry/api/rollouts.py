"""The server as a store. Every package and report is verified again, and every plan is built again."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from imprint_client.references import clean_name
from registry.accounts.actors import OrgPermission
from registry.api.base import View
from registry.api.fields import Flag, Json, PageQuery, Shape, Text
from registry.api.openapi import list_of, operation
from registry.responses import json_response
from registry.rollouts.agents import list_agents
from registry.rollouts.store import DatabaseStore
from releases.casing import camel_case
from releases.deployments import verify_deployment
from releases.evaluation.report import verify
from releases.packages import verify_package
from releases.stores.base import Proposal


def _optional(**options: Any) -> Text:
    return Text(default=None, allow_null=True, **options)


class AgentSummary(Shape):
    agent = Text()
    generation = serializers.IntegerField()
    stable = Text(allow_null=True)
    rollout = serializers.DictField(allow_null=True, help_text="candidate, rollout, planDigest and approver.")


class AgentStatus(AgentSummary):
    format = serializers.IntegerField()
    tenant = Text()
    history = serializers.ListField(child=serializers.DictField(), help_text="Oldest first.")


class PackageRequest(Shape):
    package = Json(help_text="What prompt-package printed.")


class PublishedPackage(Shape):
    packageDigest = Text()
    lock = Text(allow_null=True)
    pins = serializers.IntegerField()
    created = Flag()


class ReleaseQuery(Shape):
    name = Text(default="stable", help_text="stable, candidate, a digest or its start, or a source revision.")


class KeptRelease(PackageRequest):
    report = Json(allow_null=True, help_text="Null if it was never activated, or pins what you may not read.")


class PlanTerms(Shape):
    baselineDigest = Text(allow_null=True, max_length=64, help_text="Null for a first release.")
    report = Json(help_text="What eval wrote.")
    rollout = Text(default="full", max_length=100_000)
    allowContractChange = Flag(default=False)


class PlanRequest(PackageRequest, PlanTerms):
    pass


class PinAuthors(Shape):
    pin = Text()
    names = serializers.ListField(child=Text())


class ReviewLink(Shape):
    path = Text(help_text="The plan's page on this server.")
    authors = PinAuthors(many=True, help_text="Who wrote each pinned version that the plan brings in.")


class AtGeneration(Shape):
    expectedGeneration = serializers.IntegerField(default=None, allow_null=True)


class ActivationRequest(PlanTerms, AtGeneration):
    candidateDigest = Text(max_length=64)
    approve = Text(max_length=200, help_text="The plan's digest.")
    approver = Text()


class DeploymentRequest(Shape):
    plan = Json(help_text="What deploy plan saved.")


class ApplyRequest(DeploymentRequest):
    approver = _optional()
    authorize = _optional(help_text="The plan's digest.")


class AppliedDeployment(Shape):
    planDigest = Text()
    agents = AgentStatus(many=True)


class RunRequest(Shape):
    subject = Text()
    subjectTenant = _optional()


class AdmittedRun(Shape):
    run = Text()
    generation = serializers.IntegerField()
    format = serializers.IntegerField()
    packageDigest = Text()
    behaviourSha256 = Text()
    package = Json()
    dependencyGraph = Json(
        help_text="packages, the content of those installed that you may read, and notInstalled."
    )


class FinishRequest(Shape):
    model = Text(help_text="The model identity that the provider returned.")


class FinishedRun(FinishRequest):
    run = Text()
    packageDigest = Text()


class StoreView(View):
    """Access is decided before the agent's name or the body is looked at."""

    def store(self, permission: OrgPermission) -> DatabaseStore:
        return DatabaseStore(self.actor, self.organization(permission))

    def store_and(self, agent: str, permission: OrgPermission) -> tuple[DatabaseStore, str]:
        return self.store(permission), clean_name(agent, "agent name")


def _answer(value: Any) -> HttpResponse:
    return json_response(camel_case(value))


def _proposal(asked: dict[str, Any]) -> Proposal:
    report = verify(asked["report"], "The report")
    return Proposal(asked["baselineDigest"], report, asked["rollout"], asked["allowContractChange"])


class Agents(StoreView):
    @operation("listAgents", list_of(AgentSummary), query=[PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        def show(agent: Any) -> Any:
            head = {"generation": agent.generation, "stable": agent.stable or None, "rollout": agent.rollout}
            return camel_case({"agent": agent.name, **head})

        return self.page(list_agents(self.store(OrgPermission.SEE)), "name", show)


class Status(StoreView):
    @operation("getAgent", AgentStatus)
    def get(self, request: HttpRequest, agent: str) -> HttpResponse:
        """An agent that has no release yet is at generation 0."""
        store, agent = self.store_and(agent, OrgPermission.SEE)
        return _answer(store.status(agent))


class Release(StoreView):
    @operation("getRelease", KeptRelease, query=[ReleaseQuery])
    def get(self, request: HttpRequest, agent: str) -> HttpResponse:
        store, agent = self.store_and(agent, OrgPermission.SEE)
        return _answer(store.release(agent, self.query(ReleaseQuery)["name"]))


class Packages(StoreView):
    @operation("publishPackage", PublishedPackage, PackageRequest)
    def post(self, request: HttpRequest, agent: str) -> HttpResponse:
        """Stores a package by its content. Nothing active changes."""
        store, agent = self.store_and(agent, OrgPermission.RELEASE)
        return _answer(
            store.publish(agent, verify_package(self.body(PackageRequest)["package"], "The package"))
        )


class Plans(StoreView):
    @operation("submitPlan", ReviewLink, PlanRequest)
    def post(self, request: HttpRequest, agent: str) -> HttpResponse:
        """Builds the plan and puts it up for review."""
        store, agent = self.store_and(agent, OrgPermission.RELEASE)
        asked = self.body(PlanRequest)
        candidate = verify_package(asked["package"], "The package")
        return _answer(store.submit(agent, candidate, _proposal(asked)))


class Activate(StoreView):
    @operation("activate", AgentStatus, ActivationRequest)
    def post(self, request: HttpRequest, agent: str) -> HttpResponse:
        """Builds the plan from the stored packages, and starts its rollout if it has the approved digest."""
        store, agent = self.store_and(agent, OrgPermission.RELEASE)
        asked = self.body(ActivationRequest)
        approval = asked["approve"], asked["approver"], asked["expectedGeneration"]
        return _answer(store.activate(agent, asked["candidateDigest"], _proposal(asked), *approval))


class Promote(StoreView):
    @operation("promote", AgentStatus, AtGeneration)
    def post(self, request: HttpRequest, agent: str) -> HttpResponse:
        store, agent = self.store_and(agent, OrgPermission.RELEASE)
        return _answer(store.promote(agent, self.body(AtGeneration)["expectedGeneration"]))


class RollBack(StoreView):
    @operation("rollBack", AgentStatus, AtGeneration)
    def post(self, request: HttpRequest, agent: str) -> HttpResponse:
        store, agent = self.store_and(agent, OrgPermission.RELEASE)
        return _answer(store.roll_back(agent, self.body(AtGeneration)["expectedGeneration"]))


class Runs(StoreView):
    @operation("admitRun", AdmittedRun, RunRequest)
    def put(self, request: HttpRequest, agent: str, run: str) -> HttpResponse:
        """Gives the run its package. The same id gets the same package for good."""
        store, agent = self.store_and(agent, OrgPermission.ADMIT_RUNS)
        asked = self.body(RunRequest)
        return _answer(store.admit(agent, run, asked["subject"], asked["subjectTenant"]))

    @operation("finishRun", FinishedRun, FinishRequest)
    def patch(self, request: HttpRequest, agent: str, run: str) -> HttpResponse:
        store, agent = self.store_and(agent, OrgPermission.ADMIT_RUNS)
        return _answer(store.finish(agent, run, self.body(FinishRequest)["model"]))


class Deployments(StoreView):
    @operation("submitDeployment", ReviewLink, DeploymentRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        store = self.store(OrgPermission.RELEASE)
        deployment = verify_deployment(self.body(DeploymentRequest)["plan"], "The plan")
        return _answer(store.submit_deployment(deployment))


class Apply(StoreView):
    @operation("applyDeployment", AppliedDeployment, ApplyRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        """Switches every agent of the plan, or none."""
        store, asked = self.store(OrgPermission.RELEASE), self.body(ApplyRequest)
        deployment = verify_deployment(asked["plan"], "The plan")
        return _answer(store.deploy(deployment, asked["approver"], asked["authorize"]))


urlpatterns = [
    path("agents/<str:agent>/runs/<path:run>", Runs.as_view()),
    path("agents", Agents.as_view()),
    path("agents/<str:agent>", Status.as_view()),
    path("agents/<str:agent>/release", Release.as_view()),
    path("agents/<str:agent>/packages", Packages.as_view()),
    path("agents/<str:agent>/plans", Plans.as_view()),
    path("agents/<str:agent>/activate", Activate.as_view()),
    path("agents/<str:agent>/promote", Promote.as_view()),
    path("agents/<str:agent>/rollback", RollBack.as_view()),
    path("deployments", Deployments.as_view()),
    path("deployments/apply", Apply.as_view()),
]
