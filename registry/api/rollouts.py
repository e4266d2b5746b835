"""The server as a store. Every package and report is verified again, and every plan is built again."""

from typing import Any

from rest_framework.fields import DictField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.references import clean_name
from registry.accounts.actors import OrgPermission
from registry.api.base import OrganizationViewSet
from registry.api.openapi import operation, page_of
from registry.api.serializers import Flag, Json, Serializer, Text
from registry.rollouts.agents import list_agents
from registry.rollouts.store import DatabaseStore
from releases.camelcase import camel_case
from releases.deployments import Deployment, verify_deployment
from releases.documents import Document, JsonObject, as_json
from releases.evaluation.report import Report, verify_report
from releases.packages import Package, PackageFile, verify_package
from releases.stores.base import Approval, Proposal


class AgentSummarySerializer(Serializer):
    agent = Text()
    generation = IntegerField()
    stable = Text(allow_null=True)
    rollout = DictField(allow_null=True, help_text="candidate, rollout, planDigest and approver.")


class ListedAgentSerializer(AgentSummarySerializer):
    def to_representation(self, agent: Any) -> Any:
        head = {"generation": agent.generation, "stable": agent.stable or None, "rollout": agent.rollout}
        return camel_case({"agent": agent.name, **head})


class AgentStatusSerializer(AgentSummarySerializer):
    format = IntegerField()
    tenant = Text()
    history = ListField(child=DictField(), help_text="Oldest first.")


class PackageRequestSerializer(Serializer):
    package = Json(PackageFile, help_text="What prompt-package printed.")


class PublishedPackageSerializer(Serializer):
    packageDigest = Text()
    lock = Text(allow_null=True)
    pins = IntegerField()
    created = Flag()


class ReleaseQuerySerializer(Serializer):
    name = Text(default="stable", help_text="stable, candidate, a digest or its start, or a source revision.")


class KeptReleaseSerializer(PackageRequestSerializer):
    report = Json(Report, allow_null=True, help_text="Null if never activated, or if you may not read a pin.")


class PlanTermsSerializer(Serializer):
    baselineDigest = Text(allow_null=True, max_length=64, help_text="Null for a first release.")
    report = Json(Report, help_text="What eval wrote.")
    rollout = Text(default="full", max_length=100_000)
    allowContractChange = Flag(default=False)


class PlanRequestSerializer(PackageRequestSerializer, PlanTermsSerializer):
    pass


class PinAuthorsSerializer(Serializer):
    pin = Text()
    names = ListField(child=Text())


class ReviewLinkSerializer(Serializer):
    path = Text(help_text="The plan's page on this server.")
    authors = PinAuthorsSerializer(many=True, help_text="Who wrote each pin that the plan brings in.")


class AtGenerationSerializer(Serializer):
    expectedGeneration = IntegerField(default=None, allow_null=True)


class ActivationRequestSerializer(PlanTermsSerializer, AtGenerationSerializer):
    candidateDigest = Text(max_length=64)
    approve = Text(max_length=200, help_text="The plan's digest.")
    approver = Text()


class DeploymentRequestSerializer(Serializer):
    plan = Json(Deployment, help_text="What deploy plan saved.")


class ApplyRequestSerializer(DeploymentRequestSerializer):
    approver = Text(default=None, allow_null=True)
    authorize = Text(default=None, allow_null=True, help_text="The plan's digest.")


class AppliedDeploymentSerializer(Serializer):
    planDigest = Text()
    agents = AgentStatusSerializer(many=True)


class RunRequestSerializer(Serializer):
    subject = Text()
    subjectTenant = Text(source="subject_tenant", default=None, allow_null=True)


class AdmittedRunSerializer(Serializer):
    run = Text()
    generation = IntegerField()
    format = IntegerField()
    packageDigest = Text()
    behaviourSha256 = Text()
    package = Json(Package)
    dependencyGraph = Json(help_text="packages, the content of those that you may read, and notInstalled.")


class FinishRequestSerializer(Serializer):
    model = Text(help_text="The model identity that the provider returned.")


class FinishedRunSerializer(FinishRequestSerializer):
    run = Text()
    packageDigest = Text()


def _agent(name: str) -> str:
    return clean_name(name, "agent name")


def _response(result: Document | JsonObject) -> Response:
    return Response(camel_case(as_json(result)))


def _proposal(data: dict[str, Any]) -> Proposal:
    report = verify_report(data["report"], "The report")
    return Proposal(data["baselineDigest"], report, data["rollout"], data["allowContractChange"])


class AgentViewSet(OrganizationViewSet):
    permission = OrgPermission.RELEASE

    @property
    def store(self) -> DatabaseStore:
        return DatabaseStore(self.actor, self.organization)

    @operation(page_of(ListedAgentSerializer), permission=OrgPermission.SEE)
    def list_agents(self, request: Request) -> Response:
        return self.paginate(list_agents(self.store), "name")

    @operation(AgentStatusSerializer, permission=OrgPermission.SEE)
    def get_agent(self, request: Request, agent: str) -> Response:
        """An agent that has no release yet is at generation 0."""
        return _response(self.store.status(_agent(agent)))

    @operation(KeptReleaseSerializer, query=ReleaseQuerySerializer, permission=OrgPermission.SEE)
    def get_release(self, request: Request, agent: str) -> Response:
        return _response(self.store.release(_agent(agent), self.query["name"]))

    @operation(PublishedPackageSerializer, PackageRequestSerializer)
    def publish_package(self, request: Request, agent: str) -> Response:
        """Stores a package by its content. Nothing active changes."""
        agent, package = _agent(agent), verify_package(self.body["package"], "The package")
        return _response(self.store.publish(agent, package))

    @operation(ReviewLinkSerializer, PlanRequestSerializer)
    def submit_plan(self, request: Request, agent: str) -> Response:
        """Builds the plan and puts it up for review."""
        agent, package = _agent(agent), verify_package(self.body["package"], "The package")
        return _response(self.store.submit(agent, package, _proposal(self.body)))

    @operation(AgentStatusSerializer, ActivationRequestSerializer)
    def activate(self, request: Request, agent: str) -> Response:
        """Builds the plan from the stored packages, and starts its rollout if it has the approved digest."""
        agent, data = _agent(agent), self.body
        approval = Approval(data["approve"], data["approver"], data["expectedGeneration"])
        return _response(self.store.activate(agent, data["candidateDigest"], _proposal(data), approval))

    @operation(AgentStatusSerializer, AtGenerationSerializer)
    def promote(self, request: Request, agent: str) -> Response:
        return _response(self.store.promote(_agent(agent), self.body["expectedGeneration"]))

    @operation(AgentStatusSerializer, AtGenerationSerializer)
    def roll_back(self, request: Request, agent: str) -> Response:
        return _response(self.store.roll_back(_agent(agent), self.body["expectedGeneration"]))

    @operation(AdmittedRunSerializer, RunRequestSerializer, permission=OrgPermission.ADMIT_RUNS)
    def admit_run(self, request: Request, agent: str, run: str) -> Response:
        """Gives the run its package. The same id gets the same package for good."""
        return _response(self.store.admit(_agent(agent), run, **self.body))

    @operation(FinishedRunSerializer, FinishRequestSerializer, permission=OrgPermission.ADMIT_RUNS)
    def finish_run(self, request: Request, agent: str, run: str) -> Response:
        return _response(self.store.finish(_agent(agent), run, self.body["model"]))

    @operation(ReviewLinkSerializer, DeploymentRequestSerializer)
    def submit_deployment(self, request: Request) -> Response:
        return _response(self.store.submit_deployment(verify_deployment(self.body["plan"], "The plan")))

    @operation(AppliedDeploymentSerializer, ApplyRequestSerializer)
    def apply_deployment(self, request: Request) -> Response:
        """Switches every agent of the plan, or none."""
        deployment = verify_deployment(self.body["plan"], "The plan")
        return _response(self.store.deploy(deployment, self.body["approver"], self.body["authorize"]))
