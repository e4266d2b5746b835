"""A server as the store. The rules run there, in the same code."""

from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from msgspec import ValidationError
from msgspec.structs import asdict

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import clean_name
from imprint_client.transport import Server
from releases.camelcase import camel_case, snake_case
from releases.deployments import Deployment
from releases.documents import Document, JsonObject
from releases.evaluation.report import verify_report
from releases.packages import PackageFile, verify_package
from releases.stores.base import Approval, DeployResult, Proposal, Release, Status, Store, identifier

D = TypeVar("D", bound=Document)


class ServerStore(Store):
    def __init__(self, url: str, tenant: str, timeout: float) -> None:
        self.server, self.tenant = Server(url, timeout=timeout), clean_name(tenant, "tenant")

    def publish(self, agent: str, package: PackageFile) -> JsonObject:
        return self._call("POST", f"{_agent(agent)}/packages", package=package.as_json())

    def release(self, agent: str, name: str) -> Release:
        answer, source = self._call("GET", f"{_agent(agent)}/release", name=name), f"The release {name}"
        package, report = verify_package(answer.get("package"), source), answer.get("report")
        return Release(package=package, report=verify_report(report, source) if report else None)

    def status(self, agent: str) -> Status:
        return _as(Status, self._call("GET", _agent(agent)))

    def submit(self, agent: str, candidate: PackageFile, proposal: Proposal) -> JsonObject:
        return self._submit(f"{_agent(agent)}/plans", package=candidate.as_json(), **proposal.as_json())

    def activate(self, agent: str, candidate_digest: str, proposal: Proposal, approval: Approval) -> Status:
        body = {"candidate_digest": candidate_digest} | proposal.as_json() | asdict(approval)
        return self._change(agent, "activate", **body)

    def promote(self, agent: str, expected_generation: int | None = None) -> Status:
        return self._change(agent, "promote", expected_generation=expected_generation)

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Status:
        return self._change(agent, "rollback", expected_generation=expected_generation)

    def submit_deployment(self, deployment: Deployment) -> JsonObject:
        return self._submit("/deployments", plan=deployment.as_json())

    def deploy(self, deployment: Deployment, approver: str | None, authorize: str | None) -> DeployResult:
        body = {"plan": deployment.as_json(), "approver": approver, "authorize": authorize}
        return _as(DeployResult, self._call("POST", "/deployments/apply", **body))

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> JsonObject:
        return self._call("PUT", _run(agent, run), subject=subject, subject_tenant=subject_tenant or None)

    def finish(self, agent: str, run: str, model: str) -> JsonObject:
        return self._call("PATCH", _run(agent, run), model=model)

    def _change(self, agent: str, action: str, **body: Any) -> Status:
        return _as(Status, self._call("POST", f"{_agent(agent)}/{action}", **body))

    def _submit(self, path: str, **body: Any) -> JsonObject:
        answer = self._call("POST", path, **body)
        return {"review_url": f"{self.server.url}{answer.pop('path')}"} | answer

    def _call(self, method: str, path: str, **body: Any) -> JsonObject:
        query, sent = (body, None) if method == "GET" else ({}, camel_case(body))
        path += "?" + urlencode(query | {"organization": self.tenant})
        return snake_case(self.server.request(method, path, sent))


def _as(model: type[D], answer: JsonObject) -> D:
    try:
        return model.from_json(answer)
    except ValidationError as error:
        raise Invalid(ErrorCode.UNEXPECTED_ANSWER, f"The server's answer is unusable: {error}.") from None


def _agent(agent: str) -> str:
    return f"/agents/{clean_name(agent, 'agent name')}"


def _run(agent: str, run: str) -> str:
    # Dots too, or a run called ".." would be read as a step up the path.
    quoted = quote(identifier(run, "run id"), safe="").replace(".", "%2E")
    return f"{_agent(agent)}/runs/{quoted}"
