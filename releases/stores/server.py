"""A server as the store. The rules run there, in the same code."""

from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from msgspec import ValidationError

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import clean_name
from imprint_client.transport import Server
from releases.camelcase import camel_case, snake_case
from releases.deployments import Deployment
from releases.documents import JsonObject
from releases.evaluation.report import verify_report
from releases.packages import PackageFile, verify_package
from releases.stores.base import (
    AdmittedRun,
    AppliedDeployment,
    FinishedRun,
    Proposal,
    Publication,
    Release,
    Result,
    ReviewLink,
    Status,
    Store,
    identifier,
)

R = TypeVar("R", bound=Result)


class ServerStore(Store):
    def __init__(self, url: str, tenant: str, timeout: float) -> None:
        self.server, self.tenant = Server(url, timeout=timeout), clean_name(tenant, "tenant")

    def publish(self, agent: str, package: PackageFile) -> Publication:
        return self._call(Publication, "POST", f"{_agent(agent)}/packages", package=package.as_json())

    def release(self, agent: str, name: str) -> Release:
        answer, source = (
            self._request("GET", f"{_agent(agent)}/release", {"name": name}),
            f"The release {name}",
        )
        package, report = verify_package(answer.get("package"), source), answer.get("report")
        return Release(package=package, report=verify_report(report, source) if report else None)

    def status(self, agent: str) -> Status:
        return self._call(Status, "GET", _agent(agent))

    def submit(self, agent: str, candidate: PackageFile, proposal: Proposal) -> ReviewLink:
        return self._submit(f"{_agent(agent)}/plans", package=candidate.as_json(), **proposal.as_json())

    def activate(
        self,
        agent: str,
        candidate_digest: str,
        proposal: Proposal,
        approve: str,
        approver: str,
        expected_generation: int | None = None,
    ) -> Status:
        body = {"candidate_digest": candidate_digest} | proposal.as_json()
        body |= {"approve": approve, "approver": approver, "expected_generation": expected_generation}
        return self._call(Status, "POST", f"{_agent(agent)}/activate", **body)

    def promote(self, agent: str, expected_generation: int | None = None) -> Status:
        return self._call(Status, "POST", f"{_agent(agent)}/promote", expected_generation=expected_generation)

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Status:
        return self._call(
            Status, "POST", f"{_agent(agent)}/rollback", expected_generation=expected_generation
        )

    def submit_deployment(self, deployment: Deployment) -> ReviewLink:
        return self._submit("/deployments", plan=deployment.as_json())

    def deploy(
        self, deployment: Deployment, approver: str | None, authorize: str | None
    ) -> AppliedDeployment:
        body = {"plan": deployment.as_json(), "approver": approver, "authorize": authorize}
        return self._call(AppliedDeployment, "POST", "/deployments/apply", **body)

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> AdmittedRun:
        path = _run(agent, run)
        return self._call(AdmittedRun, "PUT", path, subject=subject, subject_tenant=subject_tenant or None)

    def finish(self, agent: str, run: str, model: str) -> FinishedRun:
        return self._call(FinishedRun, "PATCH", _run(agent, run), model=model)

    def _submit(self, path: str, **body: Any) -> ReviewLink:
        link = self._call(ReviewLink, "POST", path, **body)
        return ReviewLink(review_url=f"{self.server.url}{link.path}", authors=link.authors)

    def _call(self, result: type[R], method: str, path: str, **body: Any) -> R:
        try:
            return result.from_json(self._request(method, path, body))
        except ValidationError as error:
            raise Invalid(ErrorCode.UNEXPECTED_ANSWER, f"The server's answer is unusable: {error}.") from None

    def _request(self, method: str, path: str, body: JsonObject) -> JsonObject:
        query, sent = (body, None) if method == "GET" else ({}, camel_case(body))
        path += "?" + urlencode(query | {"organization": self.tenant})
        return snake_case(self.server.request(method, path, sent))


def _agent(agent: str) -> str:
    return f"/agents/{clean_name(agent, 'agent name')}"


def _run(agent: str, run: str) -> str:
    # Dots too, or a run called ".." would be read as a step up the path.
    quoted = quote(identifier(run, "run id"), safe="").replace(".", "%2E")
    return f"{_agent(agent)}/runs/{quoted}"
