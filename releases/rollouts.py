"""The rules of a rollout: pure functions from an agent's state and a request to its next state."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from imprint_client.errors import Conflict, ErrorCode, Invalid, NotFound
from releases.documents import Document, sha256

FULL = "full"


@dataclass(frozen=True)
class Head:
    """All that admitting a run needs. Its size does not grow with the history."""

    generation: int = 0
    stable: str | None = None
    # candidate, rollout, plan_digest and approver
    rollout: Document | None = None

    @classmethod
    def after(cls, event: Document) -> "Head":
        return cls(event["generation"], event["stable"], event["under_way"])


@dataclass(frozen=True)
class State:
    """One event a generation, oldest first. Each holds the head that it left behind."""

    history: tuple[Document, ...] = ()

    @property
    def head(self) -> Head:
        return Head.after(self.history[-1]) if self.history else Head()


@dataclass(frozen=True)
class Request:
    expected_generation: int | None = None
    # Who and when, for the history.
    signature: Document = field(default_factory=dict)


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
    raise Invalid(
        ErrorCode.ROLLOUT_INVALID, f"{text!r} is no rollout: write full, percent:N (1 to 100) or tenants:A,B."
    )


def activate(
    state: State, request: Request, plan: Document, approver: str | None, action: str = "activate"
) -> State:
    """Start a rollout, or change its share. A first release and a full deployment are stable at once."""
    head = _checked_head(state, request)
    candidate = plan["candidate_digest"]
    spent = any(event.get("plan_digest") == plan["plan_digest"] for event in state.history)
    if spent and request.expected_generation is None:
        raise conflict(head, f"This approval has been used. To use it again, {_name_generation(head)}.")
    if plan["baseline_digest"] != head.stable:
        raise conflict(head, "The plan's baseline is not the stable version. Plan again against stable.")
    if head.rollout and head.rollout["candidate"] != candidate:
        raise conflict(head, "Another candidate is under way. Promote it or roll it back first.")
    approval = {"rollout": plan["rollout"], "plan_digest": plan["plan_digest"], "approver": approver}
    facts = approval | {"report_digest": plan["report_digest"]}
    if head.stable is None or (action == "deploy" and plan["rollout"] == FULL):
        return _next(state, request, action, candidate, candidate, None, facts)
    return _next(state, request, action, candidate, head.stable, {"candidate": candidate} | approval, facts)


def promote(state: State, request: Request) -> State:
    head = _checked_head(state, request)
    if not head.rollout:
        raise Conflict(
            ErrorCode.NOTHING_TO_PROMOTE, "No rollout is under way.", {"generation": head.generation}
        )
    return _next(state, request, "promote", head.rollout["candidate"], head.rollout["candidate"], None, {})


def roll_back(state: State, request: Request, compatible: Callable[[str, str], bool]) -> State:
    """`compatible(current, earlier)` says whether the earlier package may stand in for the current one."""
    head = _checked_head(state, request)
    target = rollback_target(state, compatible)
    if not head.stable or not target:
        raise Conflict(
            ErrorCode.NOTHING_TO_ROLL_BACK,
            "No earlier stable version is compatible and was never rolled back. The way on is deploy."
            if head.stable
            else "This store has no release of the agent. Check --store, --tenant and --agent.",
            {"generation": head.generation},
        )
    if state.history[-1]["action"] == "rollback" and request.expected_generation is None:
        raise conflict(head, f"The last change was a rollback. To go back further, {_name_generation(head)}.")
    withdrawn = head.rollout["candidate"] if head.rollout else head.stable
    return _next(state, request, "rollback", withdrawn, target, None, {})


def rollback_target(state: State, compatible: Callable[[str, str], bool]) -> str | None:
    """The package that every new run would get after a rollback."""
    head = state.head
    if head.rollout or not head.stable:
        return head.stable
    line: list[str] = []
    for event in state.history:
        if event["action"] == "rollback":
            while line and line[-1] != event["stable"]:
                line.pop()
        elif not line or line[-1] != event["stable"]:
            line.append(event["stable"])
    barred = rolled_back(state) | {head.stable}
    return next((old for old in reversed(line) if old not in barred and compatible(head.stable, old)), None)


def rolled_back(state: State) -> set[str]:
    """The packages that were rolled back, and not approved and made stable again since."""
    packages = set()
    for event in state.history:
        if event["action"] == "rollback":
            packages.add(event["package_digest"])
        else:
            packages.discard(event["stable"])
    return packages


def package_for(head: Head, subject: str, subject_tenant: str | None) -> str:
    """The package that a new run gets."""
    if head.stable is None:
        raise NotFound(
            ErrorCode.NO_STABLE_RELEASE, "This agent has no release yet. Activate or deploy one first."
        )
    if head.rollout is None:
        return head.stable
    candidate = head.rollout["candidate"]
    kind, _, share = head.rollout["rollout"].partition(":")
    if kind == "percent":
        # The candidate salts the hash, so that the same subjects are not first to get every change.
        chosen = int(sha256(f"{candidate}:{subject}".encode()), 16) % 100 < int(share)
    else:
        chosen = kind == FULL or subject_tenant in share.split(",")
    return candidate if chosen else head.stable


def conflict(head: Head, message: str) -> Conflict:
    return Conflict(ErrorCode.STORE_CONFLICT, message, vars(head).copy())


def _checked_head(state: State, request: Request) -> Head:
    head, expected = state.head, request.expected_generation
    if expected not in (None, head.generation):
        raise conflict(head, f"The agent has changed: it is at generation {head.generation}, not {expected}.")
    return head


def _name_generation(head: Head) -> str:
    return f"pass --expect-generation {head.generation}"


def _next(
    state: State,
    request: Request,
    action: str,
    package: str,
    stable: str,
    under_way: Document | None,
    facts: Document,
) -> State:
    event = {"generation": len(state.history) + 1, "action": action, "package_digest": package}
    return State(
        (*state.history, event | facts | request.signature | {"stable": stable, "under_way": under_way})
    )
