"""Keeping the inputs that Try ran as an example.

The page holds the inputs and what to expect as JSON, because a form's field would change their line endings.
"""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST

from imprint_core import jsontext
from imprint_core.providers.answers import outcome_text
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.models import Draft
from registry.evaluations.examples import NewExample, examples_for
from registry.evaluations.trying import Attempt
from registry.web.shortcuts import in_registry


def render_offer(draft: Draft, attempts: list[Attempt]) -> str:
    """Holds the inputs of each side that ran, and offers the draft's answer as the one to expect."""
    own = attempts[0]
    inputs = {name: value for each in reversed(attempts) for name, value in (each.inputs or {}).items()}
    if not inputs:
        return ""
    context: dict[str, Any] = {"url": _url(draft), "inputs": json.dumps(inputs)}
    if schema := own.side.schema:
        context["kind"] = schema.kind
        context["outcomes"] = [(each, json.dumps(each)) for each in schema.outcomes]
        context["decided"] = own.decision and outcome_text(own.decision.decision)
    elif (reply := own.reply) and reply.whole_text and not (reply.calls or reply.cut_short or own.misfit):
        context["reply"] = json.dumps(reply.text)
    return render_to_string("evaluations/parts/keep.html", context)


@in_registry(RegistryPermission.EDIT, find=get_draft)
@require_POST
def keep(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    sent = {name: request.POST.get(name) or "null" for name in ("inputs", "expected")}
    example = NewExample(jsontext.loads(sent["inputs"]), jsontext.loads(sent["expected"]))
    kept = examples_for(access, draft).keep(example, request.POST.get("replacing", ""))
    page = render_to_string("evaluations/parts/kept.html", {"url": _url(draft), "kept": kept, **sent})
    return HttpResponse(page, headers={"HX-Trigger": "examples:changed"})


def _url(draft: Draft) -> str:
    return reverse("draft_try_keep", args=[draft.entry.registry.slug, draft.entry.name, draft.pk])
