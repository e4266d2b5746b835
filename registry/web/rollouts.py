"""Pages for agents and for the plans that change them."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from imprint_client.errors import Conflict, Invalid
from registry.accounts.actors import Duty, access_organization, visitor
from registry.content.compare import text_section
from registry.rollouts import agents
from registry.rollouts.reviews import Step, access_review, with_registry_text
from registry.rollouts.store import DatabaseStore
from registry.web.paging import paginate
from releases import differences, rollouts
from releases.documents import Document
from releases.evaluation.report import changed_answers
from releases.packages import nodes_of
from releases.summaries import as_text, brief, transition

SHOWN = 20
FIELD_WORDS = {
    "builders_sha256": "builders",
    "configuration_sha256": "configuration",
    "context_policy": "context policy",
    "source_revision": "source revision",
}


class Seen(forms.Form):
    """What the page showed when the button was pressed."""

    generation = forms.IntegerField(min_value=0)
    digest = forms.CharField(required=False)


@require_safe
def agent_list(request: HttpRequest) -> HttpResponse:
    store = _store(request)
    page = paginate(request, agents.list_agents(store))
    for row in page.items:
        row.share = row.rollout and _share(row.rollout["rollout"])
    command = f"imprint deploy plan --store {request.build_absolute_uri('/')[:-1]} --tenant {store.tenant}"
    context = {"page": page, "organization": store.organization, "first_command": command}
    return render(request, "rollouts/agents.html", context)


@require_safe
def agent_page(request: HttpRequest, name: str) -> HttpResponse:
    store = _store(request)
    agent = agents.get_agent(store, name)
    state = store.state(agent.name)
    head, history = state.head, state.history[::-1]
    candidate = head.rollout and head.rollout["candidate"]
    recent: dict[Any, None] = dict.fromkeys(
        [candidate, head.stable, *(event["package_digest"] for event in history)]
    )
    versions = agents.runs_by_version(agent, [digest for digest in recent if digest][:SHOWN])
    page = paginate(request, history, SHOWN)
    page.items = [_event(event) for event in page.items]
    context = {
        "organization": store.organization,
        "agent": agent,
        "head": head,
        "candidate": candidate,
        "share": head.rollout and _share(head.rollout["rollout"]),
        "versions": versions,
        "rolled_back": rollouts.rolled_back(state),
        "target": rollouts.rollback_target(state, store.compatibility(agent.name)),
        "waiting": [(plan, _share(plan.rollout)) for plan in agents.waiting_plans(agent)[:SHOWN]],
        "page": page,
        "may_release": store.actor.may(Duty.RELEASE, store.organization.pk),
    }
    return render(request, "rollouts/agent.html", context)


@require_POST
def change_agent(request: HttpRequest, name: str, promoting: bool) -> HttpResponse:
    store = _store(request, Duty.RELEASE)
    agent = agents.get_agent(store, name)
    try:
        status = (store.promote if promoting else store.roll_back)(agent.name, _seen(request)["generation"])
    except Conflict as error:
        messages.error(request, f"Nothing was changed. {error.message}")
    else:
        done = "Promoted" if promoting else "Rolled back"
        messages.success(request, f"{done}. New runs get {status['stable'][:12]}.")
    return redirect(_agent_path(store, agent.name))


@require_safe
def plan_page(request: HttpRequest, digest: str) -> HttpResponse:
    review = access_review(visitor(request), digest, request.GET.get("review", ""))
    approval = review.approval
    context = {
        "review": review,
        "organization": review.store.organization,
        "steps": [_step(review.store, step) for step in review.steps],
        "approval": approval and _event(approval),
        "in_force": any(
            (step.state.head.rollout or {}).get("plan_digest") == digest for step in review.steps
        ),
        "outdated": review.outdated(),
        "forbidden": review.forbidden(),
        "generation": max((step.state.head.generation for step in review.steps), default=0),
    }
    return render(request, "rollouts/plan.html", context)


@require_POST
def approve(request: HttpRequest, digest: str) -> HttpResponse:
    review, seen = access_review(visitor(request), digest, request.GET.get("review", "")), _seen(request)
    try:
        review.approve(seen["digest"], seen["generation"])
    except (Conflict, Invalid) as error:
        messages.error(request, f"Nothing was changed. {error.message}")
        return redirect(f"/plans/{digest}?review={review.row.pk}")
    messages.success(request, "Approved. New runs follow the plan.")
    return redirect(_agent_path(review.store, review.steps[0].agent if len(review.steps) == 1 else ""))


def _store(request: HttpRequest, duty: Duty = Duty.SEE) -> DatabaseStore:
    actor = visitor(request)
    return DatabaseStore(actor, access_organization(actor, duty, request.GET.get("organization")))


def _seen(request: HttpRequest) -> dict[str, Any]:
    form = Seen(request.POST)
    if not form.is_valid():
        raise Invalid("invalid_request", "The form is incomplete. Reload the page and try again.")
    return form.cleaned_data


def _agent_path(store: DatabaseStore, agent: str) -> str:
    elsewhere = "" if store.actor.organization == store.organization else f"?organization={store.tenant}"
    return f"/agents/{agent}".rstrip("/") + elsewhere


def _share(rollout: str) -> str:
    kind, _, rest = rollout.partition(":")
    if kind == "tenants":
        return f"tenant{'s' * (',' in rest)} {rest.replace(',', ', ')}"
    return f"{rest}% of subjects" if rest else "all new runs"


def _event(event: Document) -> Document:
    share = _share(event["rollout"]) if "rollout" in event else ""
    return event | {"at": datetime.fromisoformat(event["at"]), "share": share}


def _step(store: DatabaseStore, step: Step) -> Document:
    plan, report = step.plan, step.report
    before = store.release(step.agent, plan["baseline_digest"]) if plan["baseline_digest"] else {}
    moved = plan["dependencies"]["moved"]
    names = {move["name"] for move in moved}
    arrived = {f"{move['name']}@{move['to']['version']}": move for move in moved if move["to"]}
    sides = (
        side and with_registry_text(store.actor, side, names)
        for side in (before.get("package"), step.candidate)
    )
    pins = differences.pin_differences(*sides)
    sections = [_prompt_section(prompt) for prompt in plan["text_differences"]]
    sections += [
        _section(_pin_title(pin), pin["before"], pin["after"]) for pin in pins if not pin["not_installed"]
    ]
    # Where the store has the baseline's report, answers are compared here, not taken from the submitter.
    answers = (
        changed_answers(before["report"], report)
        if before.get("report")
        else plan["evidence"]["changed_answers"]
    )
    large = [
        detail
        for detail in plan["details"]
        if any(len(brief(detail[side])) > 60 for side in ("before", "after"))
    ]
    return {
        "agent": step.agent,
        "path": _agent_path(store, step.agent),
        "plan": plan,
        "share": _share(plan["rollout"]),
        "kinds": [kind.replace("_", " ") for kind in plan["changes"]],
        "package": step.candidate["package"],
        "nodes": nodes_of(step.candidate["package"]).values(),
        "was_rolled_back": plan["candidate_digest"] in rollouts.rolled_back(step.state),
        "text": {"text": sections},
        "unreadable_pins": [name for pin in pins for name in pin["not_installed"]],
        "details": [
            detail | {side: brief(detail[side]) for side in ("before", "after")} | {"field": _field(detail)}
            for detail in plan["details"]
            if detail not in large
        ],
        "large_details": {
            "text": [
                _section(f"{item['node']}: {_field(item)}", item["before"], item["after"]) for item in large
            ]
        },
        "answers": {
            "text": [
                _section(f"Answer to {item['case']}", item["before"], item["after"])
                for item in answers[:SHOWN]
            ]
        },
        "more_answers": len(answers[SHOWN:]),
        "report": report,
        "pins": [pin | {"move": arrived.get(pin["id"])} for pin in plan["dependencies"]["pins"]],
        "dropped": [move for move in moved if move["change"] == "dropped"],
    }


def _field(detail: Document) -> str:
    return FIELD_WORDS.get(detail["field"]) or detail["field"]


def _prompt_section(prompt: Document) -> Document:
    about = [transition(prompt["role"]), transition(prompt["origin"])]
    about += [prompt["change"]] if prompt["change"] != "changed" else []
    title = f"{prompt['node']}: prompt {prompt['prompt']} ({', '.join(about)})"
    # A prompt from the environment, the configuration or a pin has no text here: its origin stands for it.
    sides = (prompt["origin"][side] if prompt[side] is None else prompt[side] for side in ("before", "after"))
    return _section(title.replace("->", "→"), *sides)


def _pin_title(pin: Document) -> str:
    versions = " → ".join(side["version"] for side in (pin["from"], pin["to"]) if side)
    return f"Dependency {pin['name']} {versions}" + (
        "" if pin["change"] == "changed" else f" ({pin['change']})"
    )


def _section(title: str, before: Any, after: Any) -> Document:
    old, new = ("" if side is None else as_text(side) for side in (before, after))
    return text_section("", title, old, new)


urlpatterns = [
    path("agents", agent_list),
    path("agents/<name>", agent_page),
    path("agents/<name>/promote", change_agent, {"promoting": True}),
    path("agents/<name>/rollback", change_agent, {"promoting": False}),
    path("plans/<digest>", plan_page),
    path("plans/<digest>/approve", approve),
]
