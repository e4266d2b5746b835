"""A server as the store. The rules run there, in the same code."""

from typing import Any
from urllib.parse import quote, urlencode

from imprint_client.references import clean_name
from imprint_client.transport import Server
from releases.casing import camel_case, snake_case
from releases.documents import Document
from releases.packages import verify_package
from releases.stores.base import Proposal, Store
from releases.stores.keeper import identifier


class ServerStore(Store):
    def __init__(self, url: str, tenant: str, timeout: float) -> None:
        self.server, self.tenant = Server(url, timeout=timeout), clean_name(tenant, "tenant")

    def publish(self, agent: str, package: Document) -> Document:
        return self._call("POST", agent, "/packages", package=package)

    def release(self, agent: str, name: str) -> Document:
        release = self._call("GET", agent, "/release", name=name)
        return release | {"package": verify_package(release.get("package"), f"The release {name}")}

    def status(self, agent: str) -> Document:
        return self._call("GET", agent, "")

    def submit(self, agent: str, candidate: Document, proposal: Proposal) -> Document:
        return self._link(self._call("POST", agent, "/plans", package=candidate, **vars(proposal)))

    def activate(
        self,
        agent: str,
        candidate_digest: str,
        proposal: Proposal,
        approve: str,
        approver: str,
        expected_generation: int | None = None,
    ) -> Document:
        approval = {"approve": approve, "approver": approver, "expected_generation": expected_generation}
        return self._call(
            "POST", agent, "/activate", candidate_digest=candidate_digest, **vars(proposal), **approval
        )

    def promote(self, agent: str, expected_generation: int | None = None) -> Document:
        return self._call("POST", agent, "/promote", expected_generation=expected_generation)

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Document:
        return self._call("POST", agent, "/rollback", expected_generation=expected_generation)

    def submit_deployment(self, deployment: Document) -> Document:
        return self._link(self._call("POST", None, "/deployments", plan=deployment))

    def deploy(self, deployment: Document, approver: str | None, authorize: str | None) -> Document:
        return self._call(
            "POST", None, "/deployments/apply", plan=deployment, approver=approver, authorize=authorize
        )

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> Document:
        return self._call(
            "PUT", agent, _run_path(run), subject=subject, subject_tenant=subject_tenant or None
        )

    def finish(self, agent: str, run: str, model: str) -> Document:
        return self._call("PATCH", agent, _run_path(run), model=model)

    def _link(self, answer: Document) -> Document:
        return {"review_url": f"{self.server.url}{answer.pop('path')}"} | answer

    def _call(self, method: str, agent: str | None, path: str, **body: Any) -> Document:
        query, sent = (body, None) if method == "GET" else ({}, camel_case(body))
        path += "?" + urlencode(query | {"organization": self.tenant})
        return snake_case(self.server.request(method, _path(agent, path), sent))


def _path(agent: str | None, rest: str) -> str:
    return rest if agent is None else f"/agents/{clean_name(agent, 'agent name')}{rest}"


def _run_path(run: str) -> str:
    # Dots too, or a run called ".." would be read as a step up the path.
    return "/runs/" + quote(identifier(run, "run id"), safe="").replace(".", "%2E")
