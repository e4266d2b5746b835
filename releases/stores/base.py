"""What the commands ask of a store, and what it answers. Packages and reports come in verified."""

from abc import ABC, abstractmethod
from typing import Any, Self

from msgspec import UNSET, UnsetType

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core.models import Model
from releases.deployments import Deployment
from releases.documents import FORMAT, Document, JsonObject
from releases.evaluation.report import Report
from releases.packages import PackageFile
from releases.rollouts import Event, Rollout

MAX_IDENTIFIER = 256


class Proposal(Document):
    """What a store needs, beside the candidate, to build a plan for itself."""

    baseline_digest: str | None
    report: Report
    rollout: str
    allow_contract_change: bool = False

    def as_json(self) -> JsonObject:
        return super().as_json() | {"report": self.report.as_json()}


class Result(Document, forbid_unknown_fields=False):
    """A store's answer. A server of a later release may add fields to it."""


class Publication(Result):
    package_digest: str
    lock: str | None
    pins: int
    created: bool


class Release(Result):
    package: PackageFile
    # None if it was never activated, or if it may quote a prompt that the caller cannot read.
    report: Report | None

    def as_json(self) -> JsonObject:
        return {"package": self.package.as_json(), "report": self.report and self.report.as_json()}


class Status(Result):
    format: int = FORMAT
    tenant: str
    agent: str
    generation: int
    stable: str | None
    rollout: Rollout | None
    history: list[Event]


class PinAuthors(Model):
    pin: str
    names: list[str]


class ReviewLink(Result):
    # The plan's page: a path in the server's answer, and a whole URL for the commands.
    path: str | UnsetType = UNSET
    review_url: str | UnsetType = UNSET
    authors: list[PinAuthors]


class AppliedDeployment(Result):
    plan_digest: str
    agents: list[Status]


class AdmittedRun(Result):
    """As JSON, the fields of the package file stand beside the run's own."""

    run: str
    generation: int
    file: PackageFile

    @classmethod
    def from_json(cls, document: Any) -> Self:
        file = {key: document[key] for key in PackageFile.__struct_fields__ if key in document}
        return super().from_json(document | {"file": file})

    def as_json(self) -> JsonObject:
        return {"run": self.run, "generation": self.generation} | self.file.as_json()


class FinishedRun(Result):
    run: str
    package_digest: str
    model: str


class Store(ABC):
    """The agents of one tenant."""

    tenant: str

    @abstractmethod
    def publish(self, agent: str, package: PackageFile) -> Publication: ...

    @abstractmethod
    def release(self, agent: str, name: str) -> Release:
        """`name` is stable, candidate, a digest or its start, or a source revision."""

    def find_release(self, agent: str, name: str) -> Release | None:
        try:
            return self.release(agent, name)
        except ImprintError as error:
            if error.code != ErrorCode.RELEASE_NOT_FOUND:
                raise
            return None

    @abstractmethod
    def status(self, agent: str) -> Status: ...

    @abstractmethod
    def activate(
        self,
        agent: str,
        candidate_digest: str,
        proposal: Proposal,
        approve: str,
        approver: str,
        expected_generation: int | None = None,
    ) -> Status: ...

    @abstractmethod
    def promote(self, agent: str, expected_generation: int | None = None) -> Status: ...

    @abstractmethod
    def roll_back(self, agent: str, expected_generation: int | None = None) -> Status: ...

    @abstractmethod
    def deploy(
        self, deployment: Deployment, approver: str | None, authorize: str | None
    ) -> AppliedDeployment: ...

    @abstractmethod
    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> AdmittedRun: ...

    @abstractmethod
    def finish(self, agent: str, run: str, model: str) -> FinishedRun: ...

    def submit(self, agent: str, candidate: PackageFile, proposal: Proposal) -> ReviewLink | None:
        """Put a plan up for review, if the store has pages."""
        return None

    def submit_deployment(self, deployment: Deployment) -> ReviewLink | None:
        return None


def identifier(text: str, what: str) -> str:
    if not text.strip() or len(text) > MAX_IDENTIFIER or not text.isprintable():
        message = f"The {what} must be 1 to {MAX_IDENTIFIER} printable characters."
        raise Invalid(ErrorCode.IDENTIFIER_INVALID, message)
    return text
