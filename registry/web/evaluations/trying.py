"""The editor's Try tab."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.models import Draft
from registry.evaluations import trying
from registry.evaluations.examples import written_out
from registry.responses import Deferred
from registry.web.evaluations.inputs import input_fields, posted_inputs
from registry.web.shortcuts import in_registry

_with_draft = in_registry(RegistryPermission.EDIT, find=get_draft)


def _render(name: str, draft: Draft, **context: Any) -> HttpResponse:
    context |= {"draft": draft, "entry": draft.entry}
    return HttpResponse(render_to_string(f"evaluations/parts/{name}.html", context))


@_with_draft
@require_POST
def fields(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    """Called after each save. Answers 204 unless the draft's inputs changed, so typed values stay."""
    context = tab_context(request, access, draft)
    if context["shape"] == request.POST.get("shape"):
        return HttpResponse(status=204)
    return _render("fields", draft, **context)


def tab_context(request: HttpRequest, access: Access, draft: Draft) -> dict[str, Any]:
    inputs = input_fields(written_out(access, draft), request.POST)
    return {"inputs": inputs, "shape": json.dumps([each | {"value": ""} for each in inputs])}


@_with_draft
@require_POST
def try_once(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    runner = trying.set_up(access, draft, request.POST.get("provider"))
    inputs = posted_inputs(runner.content, request.POST)

    async def finish() -> HttpResponse:
        tried = await trying.try_inputs(runner, inputs)
        sides = [(f"Draft {draft.number}", tried["draft"], runner.content.get("kind"))]
        if runner.published:
            kind = runner.published.content.get("kind")
            sides.append((f"Published {runner.published.number}", tried["published"], kind))
        return _render("tried", draft, sides=sides)

    return Deferred(finish)
