"""The rules of a rollout: pure functions from an agent's state and a request to its next state."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, Struct, UnsetType

from imprint_client.errors import Conflict, ErrorCode, Invalid, NotFound
from imprint_core.models import Model, to_json
from releases.documents import Document, JsonObject, sha256

if TYPE_CHECKING:
    from releases.plans import Plan

FULL = "full"


class Rollout(Model, forbid_unknown_fields=False):
    """A candidate that is on its way to stable."""

    candidate: str
    # Its share of new runs: full, percent:N or tenants:A,B.
    rollout: str
    plan_digest: str
    approver: str | None


class Head(Struct):
    """All that admitting a run needs. Its size does not grow with the history."""

    generation: int = 0
    stable: str | None = None
    rollout: Rollout | None = None

    def is_rolling_out(self, plan_digest: str) -> bool:
        return self.rollout is not None and self.rollout.plan_digest == plan_digest

    def conflict(self, message: str) -> Conflict:
        return Conflict(ErrorCode.STORE_CONFLICT, message, to_json(self))


class Event(Document, forbid_unknown_fields=False):
    """One change to an agent, and the head that it left behind."""

    generation: int
    action: str
    package_digest: str
    # The approval, for an activation or a deployment.
    rollout: str | UnsetType = UNSET
    plan_digest: str | UnsetType = UNSET
    approver: str | UnsetType | None = UNSET
    report_digest: str | UnsetType = UNSET
    at: str | UnsetType = UNSET
    by: str | UnsetType = UNSET
    key_id: int | UnsetType = UNSET
    deployment_digest: str | UnsetType = UNSET
    stable: str
    under_way: Rollout | None

    @property
    def head(self) -> Head:
        return Head(self.generation, self.stable, self.under_way)


class State(Struct):
    # One event a generation, oldest first.
    history: list[Event]

    @property
    def head(self) -> Head:
        return self.history[-1].head if self.history else Head()


class Request(Struct):
    expected_generation: int | None = None
    # Who and when, as fields of the event.
    signature: JsonObject = {}


def clean_rollout(text: str) -> str:
    """The one spelling of a rollout, so that equal rollouts give equal plans."""
    kind, colon, rest = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    tenants = sorted({tenant.strip() for tenant in rest.split(",")} - {""})
    if kind == FULL and not colon:
        return FULL
    if kind == "percent" and re.fullmatch(r"[0-9]{1,3}%?", rest) and 1 <= int(rest.rstrip("%")) <= 100:
        return f"percent:{int(rest.rstrip('%'))}"
    if kind == "tenants" and tenants and rest.isprintable():
        return f"tenants:{','.join(tenants)}"
    message = f"{text!r} is no rollout: write full, percent:N (1 to 100) or tenants:A,B."
    raise Invalid(ErrorCode.ROLLOUT_INVALID, message)


def activate(
    state: State, request: Request, plan: "Plan", approver: str | None, action: str = "activate"
) -> State:
    """Start a rollout, or change its share. A first release and a full deployment are stable at once."""
    head = _checked_head(state, request)
    candidate = plan.candidate_digest
    spent = any(event.plan_digest == plan.plan_digest for event in state.history)
    if spent and request.expected_generation is None:
        advice = f"To use it again, pass --expect-generation {head.generation}."
        raise head.conflict(f"This approval has been used. {advice}")
    if plan.baseline_digest != head.stable:
        raise head.conflict("The plan's baseline is not the stable version. Plan again against stable.")
    if head.rollout and head.rollout.candidate != candidate:
        raise head.conflict("Another candidate is under way. Promote it or roll it back first.")
    approval: JsonObject = {"rollout": plan.rollout, "plan_digest": plan.plan_digest, "approver": approver}
    facts = approval | {"report_digest": plan.report_digest}
    if head.stable is None or (action == "deploy" and plan.rollout == FULL):
        return _next(state, request, action, candidate, stable=candidate, **facts)
    under_way = Rollout(candidate=candidate, **approval)
    return _next(state, request, action, candidate, stable=head.stable, under_way=under_way, **facts)


def promote(state: State, request: Request) -> State:
    head = _checked_head(state, request)
    if not head.rollout:
        message = "No rollout is under way."
        raise Conflict(ErrorCode.NOTHING_TO_PROMOTE, message, {"generation": head.generation})
    return _next(state, request, "promote", head.rollout.candidate, stable=head.rollout.candidate)


def roll_back(state: State, request: Request, compatible: Callable[[str, str], bool]) -> State:
    """`compatible(current, earlier)` says whether the earlier package may stand in for the current one."""
    head = _checked_head(state, request)
    target = rollback_target(state, compatible)
    if not head.stable or not target:
        message = "No earlier stable version is compatible and was never rolled back. The way on is deploy."
        if not head.stable:
            message = "This store has no release of the agent. Check --store, --tenant and --agent."
        raise Conflict(ErrorCode.NOTHING_TO_ROLL_BACK, message, {"generation": head.generation})
    if state.history[-1].action == "rollback" and request.expected_generation is None:
        advice = f"To go back further, pass --expect-generation {head.generation}."
        raise head.conflict(f"The last change was a rollback. {advice}")
    withdrawn = head.rollout.candidate if head.rollout else head.stable
    return _next(state, request, "rollback", withdrawn, stable=target)


def rollback_target(state: State, compatible: Callable[[str, str], bool]) -> str | None:
    """The package that every new run would get after a rollback."""
    head = state.head
    if head.rollout or not head.stable:
        return head.stable
    line: list[str] = []
    for event in state.history:
        if event.action == "rollback":
            while line and line[-1] != event.stable:
                line.pop()
        elif not line or line[-1] != event.stable:
            line.append(event.stable)
    barred = rolled_back(state) | {head.stable}
    return next((old for old in reversed(line) if old not in barred and compatible(head.stable, old)), None)


def rolled_back(state: State) -> set[str]:
    """The packages that were rolled back, and not approved and made stable again since."""
    packages = set()
    for event in state.history:
        if event.action == "rollback":
            packages.add(event.package_digest)
        else:
            packages.discard(event.stable)
    return packages


def package_for(head: Head, subject: str, subject_tenant: str | None) -> str:
    """The package that a new run gets."""
    if head.stable is None:
        message = "This agent has no release yet. Activate or deploy one first."
        raise NotFound(ErrorCode.NO_STABLE_RELEASE, message)
    if head.rollout is None:
        return head.stable
    candidate = head.rollout.candidate
    kind, _, share = head.rollout.rollout.partition(":")
    if kind == "percent":
        # The candidate salts the hash, so that the same subjects are not first to get every change.
        chosen = int(sha256(f"{candidate}:{subject}".encode()), 16) % 100 < int(share)
    else:
        chosen = kind == FULL or subject_tenant in share.split(",")
    return candidate if chosen else head.stable


def _checked_head(state: State, request: Request) -> Head:
    head, expected = state.head, request.expected_generation
    if expected not in (None, head.generation):
        raise head.conflict(f"The agent has changed: it is at generation {head.generation}, not {expected}.")
    return head


def _next(state: State, request: Request, action: str, package: str, **facts: Any) -> State:
    facts = {"under_way": None} | facts | request.signature
    event = Event(generation=len(state.history) + 1, action=action, package_digest=package, **facts)
    return State([*state.history, event])
