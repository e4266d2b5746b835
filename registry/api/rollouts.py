"""The server as a store. Every package and report is verified again, and every plan is built again."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.references import clean_name
from registry.accounts.actors import OrgPermission
from registry.api.base import OrganizationView
from registry.api.openapi import list_of, operation
from registry.api.pagination import PageQuerySerializer
from registry.api.serializers import Flag, Json, Serializer, Text
from registry.rollouts.agents import list_agents
from registry.rollouts.store import DatabaseStore
from releases.camelcase import camel_case
from releases.deployments import Deployment, verify_deployment
from releases.documents import Document
from releases.evaluation.report import Report, verify_report
from releases.packages import Package, PackageFile, verify_package
from releases.stores.base import Proposal


def _optional(**options: Any) -> Text:
    return Text(default=None, allow_null=True, **options)


class AgentSummarySerializer(Serializer):
    agent = Text()
    generation = serializers.IntegerField()
    stable = Text(allow_null=True)
    rollout = serializers.DictField(allow_null=True, help_text="candidate, rollout, planDigest and approver.")


class ListedAgentSerializer(AgentSummarySerializer):
    def to_representation(self, agent: Any) -> Any:
        head = {"generation": agent.generation, "stable": agent.stable or None, "rollout": agent.rollout}
        return camel_case({"agent": agent.name, **head})


class AgentStatusSerializer(AgentSummarySerializer):
    format = serializers.IntegerField()
    tenant = Text()
    history = serializers.ListField(child=serializers.DictField(), help_text="Oldest first.")


class PackageRequestSerializer(Serializer):
    package = Json(schema=PackageFile, help_text="What prompt-package printed.")


class PublishedPackageSerializer(Serializer):
    packageDigest = Text()
    lock = Text(allow_null=True)
    pins = serializers.IntegerField()
    created = Flag()


class ReleaseQuerySerializer(Serializer):
    name = Text(default="stable", help_text="stable, candidate, a digest or its start, or a source revision.")


class KeptReleaseSerializer(PackageRequestSerializer):
    report = Json(
        schema=Report,
        allow_null=True,
        help_text="Null if it was never activated, or pins what you may not read.",
    )


class PlanTermsSerializer(Serializer):
    baselineDigest = Text(allow_null=True, max_length=64, help_text="Null for a first release.")
    report = Json(schema=Report, help_text="What eval wrote.")
    rollout = Text(default="full", max_length=100_000)
    allowContractChange = Flag(default=False)


class PlanRequestSerializer(PackageRequestSerializer, PlanTermsSerializer):
    pass


class PinAuthorsSerializer(Serializer):
    pin = Text()
    names = serializers.ListField(child=Text())


class ReviewLinkSerializer(Serializer):
    path = Text(help_text="The plan's page on this server.")
    authors = PinAuthorsSerializer(many=True, help_text="Who wrote each pin that the plan brings in.")


class AtGenerationSerializer(Serializer):
    expectedGeneration = serializers.IntegerField(default=None, allow_null=True)


class ActivationRequestSerializer(PlanTermsSerializer, AtGenerationSerializer):
    candidateDigest = Text(max_length=64)
    approve = Text(max_length=200, help_text="The plan's digest.")
    approver = Text()


class DeploymentRequestSerializer(Serializer):
    plan = Json(schema=Deployment, help_text="What deploy plan saved.")


class ApplyRequestSerializer(DeploymentRequestSerializer):
    approver = _optional()
    authorize = _optional(help_text="The plan's digest.")


class AppliedDeploymentSerializer(Serializer):
    planDigest = Text()
    agents = AgentStatusSerializer(many=True)


class RunRequestSerializer(Serializer):
    subject = Text()
    subjectTenant = _optional()


class AdmittedRunSerializer(Serializer):
    run = Text()
    generation = serializers.IntegerField()
    format = serializers.IntegerField()
    packageDigest = Text()
    behaviourSha256 = Text()
    package = Json(schema=Package)
    dependencyGraph = Json(
        help_text="packages, the content of those installed that you may read, and notInstalled."
    )


class FinishRequestSerializer(Serializer):
    model = Text(help_text="The model identity that the provider returned.")


class FinishedRunSerializer(FinishRequestSerializer):
    run = Text()
    packageDigest = Text()


class StoreView(OrganizationView):
    permission = OrgPermission.RELEASE

    @property
    def store(self) -> DatabaseStore:
        return DatabaseStore(self.actor, self.organization)


def _agent(name: str) -> str:
    return clean_name(name, "agent name")


def _response(result: Document) -> Response:
    return Response(camel_case(result.as_json()))


def _proposal(data: dict[str, Any]) -> Proposal:
    return Proposal(
        baseline_digest=data["baselineDigest"],
        report=verify_report(data["report"], "The report"),
        rollout=data["rollout"],
        allow_contract_change=data["allowContractChange"],
    )


class AgentListView(StoreView):
    permission = OrgPermission.SEE

    @operation("listAgents", list_of(ListedAgentSerializer), query=[PageQuerySerializer])
    def get(self, request: Request) -> Response:
        return self.paginate(list_agents(self.store), "name", ListedAgentSerializer)


class AgentView(StoreView):
    permission = OrgPermission.SEE

    @operation("getAgent", AgentStatusSerializer)
    def get(self, request: Request, agent: str) -> Response:
        """An agent that has no release yet is at generation 0."""
        return _response(self.store.status(_agent(agent)))


class ReleaseView(StoreView):
    permission = OrgPermission.SEE

    @operation("getRelease", KeptReleaseSerializer, query=[ReleaseQuerySerializer])
    def get(self, request: Request, agent: str) -> Response:
        return _response(self.store.release(_agent(agent), self.query(ReleaseQuerySerializer)["name"]))


class PackageView(StoreView):
    @operation("publishPackage", PublishedPackageSerializer, PackageRequestSerializer)
    def post(self, request: Request, agent: str) -> Response:
        """Stores a package by its content. Nothing active changes."""
        agent, data = _agent(agent), self.body(PackageRequestSerializer)
        return _response(self.store.publish(agent, verify_package(data["package"], "The package")))


class PlanView(StoreView):
    @operation("submitPlan", ReviewLinkSerializer, PlanRequestSerializer)
    def post(self, request: Request, agent: str) -> Response:
        """Builds the plan and puts it up for review."""
        agent, data = _agent(agent), self.body(PlanRequestSerializer)
        candidate = verify_package(data["package"], "The package")
        return _response(self.store.submit(agent, candidate, _proposal(data)))


class ActivateView(StoreView):
    @operation("activate", AgentStatusSerializer, ActivationRequestSerializer)
    def post(self, request: Request, agent: str) -> Response:
        """Builds the plan from the stored packages, and starts its rollout if it has the approved digest."""
        agent, data = _agent(agent), self.body(ActivationRequestSerializer)
        approval = data["approve"], data["approver"], data["expectedGeneration"]
        return _response(self.store.activate(agent, data["candidateDigest"], _proposal(data), *approval))


class PromoteView(StoreView):
    @operation("promote", AgentStatusSerializer, AtGenerationSerializer)
    def post(self, request: Request, agent: str) -> Response:
        agent, data = _agent(agent), self.body(AtGenerationSerializer)
        return _response(self.store.promote(agent, data["expectedGeneration"]))


class RollBackView(StoreView):
    @operation("rollBack", AgentStatusSerializer, AtGenerationSerializer)
    def post(self, request: Request, agent: str) -> Response:
        agent, data = _agent(agent), self.body(AtGenerationSerializer)
        return _response(self.store.roll_back(agent, data["expectedGeneration"]))


class RunView(StoreView):
    permission = OrgPermission.ADMIT_RUNS

    @operation("admitRun", AdmittedRunSerializer, RunRequestSerializer)
    def put(self, request: Request, agent: str, run: str) -> Response:
        """Gives the run its package. The same id gets the same package for good."""
        agent, data = _agent(agent), self.body(RunRequestSerializer)
        return _response(self.store.admit(agent, run, data["subject"], data["subjectTenant"]))

    @operation("finishRun", FinishedRunSerializer, FinishRequestSerializer)
    def patch(self, request: Request, agent: str, run: str) -> Response:
        return _response(self.store.finish(_agent(agent), run, self.body(FinishRequestSerializer)["model"]))


class DeploymentView(StoreView):
    @operation("submitDeployment", ReviewLinkSerializer, DeploymentRequestSerializer)
    def post(self, request: Request) -> Response:
        deployment = verify_deployment(self.body(DeploymentRequestSerializer)["plan"], "The plan")
        return _response(self.store.submit_deployment(deployment))


class ApplyDeploymentView(StoreView):
    @operation("applyDeployment", AppliedDeploymentSerializer, ApplyRequestSerializer)
    def post(self, request: Request) -> Response:
        """Switches every agent of the plan, or none."""
        data = self.body(ApplyRequestSerializer)
        deployment = verify_deployment(data["plan"], "The plan")
        return _response(self.store.deploy(deployment, data["approver"], data["authorize"]))
