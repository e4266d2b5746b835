"""Pages for agents and for the plans that change them."""

from datetime import datetime
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.accounts.actors import OrgPermission, access_organization, visitor
from registry.rollouts import agents
from registry.rollouts.reviews import OpenReview, access_review
from registry.rollouts.store import DatabaseStore
from registry.web.plan_steps import share_words, step_context
from registry.web.shortcuts import paginate
from releases import rollouts
from releases.rollouts import Event

SHOWN = 20


class ConfirmationForm(forms.Form):
    """What the page showed when the button was pressed."""

    generation = forms.IntegerField(min_value=0)
    digest = forms.CharField(required=False)


@require_safe
def agent_list(request: HttpRequest) -> HttpResponse:
    store = _store(request)
    page = paginate(request, agents.list_agents(store))
    for row in page:
        row.share = row.rollout and share_words(row.rollout["rollout"])
    command = f"imprint deploy plan --store {request.build_absolute_uri('/')[:-1]} --tenant {store.tenant}"
    context = {"page": page, "organization": store.organization, "first_command": command}
    return render(request, "rollouts/agents.html", context)


@require_safe
def agent_page(request: HttpRequest, name: str) -> HttpResponse:
    store = _store(request)
    agent = agents.get_agent(store, name)
    state = store.state(agent.name)
    head, history = state.head, state.history[::-1]
    candidate = head.rollout.candidate if head.rollout else None
    recent = dict.fromkeys([candidate, head.stable, *(event.package_digest for event in history)])
    versions = agents.runs_by_version(agent, [digest for digest in recent if digest][:SHOWN])
    page = paginate(request, history, SHOWN)
    page.object_list = [_event(event) for event in page]
    context = {
        "organization": store.organization,
        "agent": agent,
        "head": head,
        "candidate": candidate,
        "share": head.rollout and share_words(head.rollout.rollout),
        "versions": versions,
        "rolled_back": rollouts.rolled_back(state),
        "target": rollouts.rollback_target(state, partial(store.compatible, agent.name)),
        "waiting": [(plan, share_words(plan.rollout)) for plan in agents.waiting_plans(agent)[:SHOWN]],
        "page": page,
        "may_release": store.may_release,
    }
    return render(request, "rollouts/agent.html", context)


@require_POST
def change_agent(request: HttpRequest, name: str, promoting: bool) -> HttpResponse:
    store = _store(request, OrgPermission.RELEASE)
    agent = agents.get_agent(store, name)
    change = store.promote if promoting else store.roll_back
    try:
        status = change(agent.name, _confirmed(request)["generation"])
    except Conflict as error:
        messages.error(request, f"Nothing was changed. {error.message}")
    else:
        done = "Promoted" if promoting else "Rolled back"
        messages.success(request, f"{done}. New runs get {str(status.stable)[:12]}.")
    return redirect(reverse("agent", args=[agent.name], query={"organization": store.tenant}))


@require_safe
def plan_page(request: HttpRequest, digest: str) -> HttpResponse:
    review = _review(request, digest)
    approval = review.approval
    steps = [step_context(review.store, step) for step in review.steps]
    context = {
        "review": review,
        "organization": review.store.organization,
        "steps": steps,
        "waiting": review.waiting,
        "approval": approval and _event(approval),
        "rolled_back": approval and not review.in_force and any(step["was_rolled_back"] for step in steps),
        "outdated": review.outdated(),
        "forbidden": review.forbidden(),
        "generation": max((step.state.head.generation for step in review.steps), default=0),
    }
    return render(request, "rollouts/plan.html", context)


@require_POST
def approve(request: HttpRequest, digest: str) -> HttpResponse:
    review, confirmed = _review(request, digest), _confirmed(request)
    query = {"organization": review.store.tenant}
    try:
        review.approve(confirmed["digest"], confirmed["generation"])
    except (Conflict, Invalid) as error:
        messages.error(request, f"Nothing was changed. {error.message}")
        return redirect(reverse("plan", args=[digest], query=query | {"review": str(review.row.pk)}))
    messages.success(request, "Approved. New runs follow the plan.")
    if len(review.steps) == 1:
        return redirect(reverse("agent", args=[review.steps[0].agent], query=query))
    return redirect(reverse("agents", query=query))


def _store(request: HttpRequest, permission: OrgPermission = OrgPermission.SEE) -> DatabaseStore:
    actor = visitor(request)
    return DatabaseStore(actor, access_organization(actor, permission, request.GET.get("organization")))


def _confirmed(request: HttpRequest) -> dict[str, Any]:
    form = ConfirmationForm(request.POST)
    if not form.is_valid():
        raise Invalid(ErrorCode.INVALID_REQUEST, "The form is incomplete. Reload the page and try again.")
    return form.cleaned_data


def _review(request: HttpRequest, digest: str) -> OpenReview:
    asked = request.GET.get
    return access_review(visitor(request), digest, asked("organization"), asked("review", ""), asked("agent"))


def _event(event: Event) -> dict[str, Any]:
    share = share_words(event.rollout) if event.rollout else ""
    return event.as_json() | {"at": datetime.fromisoformat(str(event.at)), "share": share}
