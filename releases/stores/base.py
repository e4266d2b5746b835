"""What the commands ask of a store, and what it answers. Packages and reports come in verified."""

from typing import Protocol

from msgspec import Struct
from msgspec.structs import asdict

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from releases.deployments import Deployment
from releases.documents import FORMAT, Document, JsonObject
from releases.evaluation.report import Report
from releases.packages import PackageFile
from releases.rollouts import Event, Rollout

MAX_IDENTIFIER = 256


class Proposal(Struct):
    """What a store needs, beside the candidate, to build a plan for itself."""

    baseline_digest: str | None
    report: Report
    rollout: str
    allow_contract_change: bool = False

    def as_json(self) -> JsonObject:
        return asdict(self) | {"report": self.report.as_json()}


class Approval(Struct):
    # The digest that was approved.
    approve: str
    approver: str
    expected_generation: int | None = None


class Release(Document):
    package: PackageFile
    # None if it was never activated, or if it may quote a prompt that the caller cannot read.
    report: Report | None

    def as_json(self) -> JsonObject:
        return {"package": self.package.as_json(), "report": self.report and self.report.as_json()}


class Status(Document, forbid_unknown_fields=False):
    format: int = FORMAT
    tenant: str
    agent: str
    generation: int
    stable: str | None
    rollout: Rollout | None
    history: list[Event]


class DeployResult(Document, forbid_unknown_fields=False):
    plan_digest: str
    agents: list[Status]


class Store(Protocol):
    """The agents of one tenant."""

    tenant: str

    def publish(self, agent: str, package: PackageFile) -> JsonObject: ...

    def release(self, agent: str, name: str) -> Release:
        """`name` is stable, candidate, a digest or its start, or a source revision."""

    def find_release(self, agent: str, name: str) -> Release | None:
        try:
            return self.release(agent, name)
        except ImprintError as error:
            if error.code != ErrorCode.RELEASE_NOT_FOUND:
                raise
            return None

    def status(self, agent: str) -> Status: ...

    def activate(self, agent: str, candidate_digest: str, proposal: Proposal, approval: Approval) -> Status:
        """Build the plan again, and start its rollout if it has the approved digest."""

    def promote(self, agent: str, expected_generation: int | None = None) -> Status: ...

    def roll_back(self, agent: str, expected_generation: int | None = None) -> Status: ...

    def deploy(self, deployment: Deployment, approver: str | None, authorize: str | None) -> DeployResult: ...

    def admit(self, agent: str, run: str, subject: str, subject_tenant: str | None = None) -> JsonObject: ...

    def finish(self, agent: str, run: str, model: str) -> JsonObject: ...

    def submit(self, agent: str, candidate: PackageFile, proposal: Proposal) -> JsonObject:
        """Put a plan up for review, if the store has pages. Gives its link, and who wrote its pins."""
        return {}

    def submit_deployment(self, deployment: Deployment) -> JsonObject:
        return {}


def identifier(text: str, what: str) -> str:
    if not text.strip() or len(text) > MAX_IDENTIFIER or not text.isprintable():
        message = f"The {what} must be 1 to {MAX_IDENTIFIER} printable characters."
        raise Invalid(ErrorCode.IDENTIFIER_INVALID, message)
    return text
