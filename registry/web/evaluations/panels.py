"""Try, Examples and Replay: the panels that the editor loads beneath a draft."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from imprint_client.errors import Conflict, Invalid, TooLarge
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.models import Draft
from registry.decisions.providers import choose_provider, providers_for
from registry.evaluations import starting, trying
from registry.evaluations.examples import examples_for, written_out
from registry.responses import Deferred
from registry.web.evaluations.examples import add_file
from registry.web.evaluations.inputs import input_fields, posted_inputs
from registry.web.shortcuts import in_registry

_with_draft = in_registry(RegistryPermission.EDIT, find=get_draft)


def _render(name: str, draft: Draft, **context: Any) -> HttpResponse:
    context |= {"draft": draft, "entry": draft.entry}
    return HttpResponse(render_to_string(f"decisions/parts/{name}.html", context))


@_with_draft
def overview(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    registry = access.registry
    try:
        default = choose_provider(registry, registry.organization_id).name
    except Conflict as error:
        return _render("no_provider", draft, message=error.message)
    return _render(
        "panels",
        draft,
        access=access,
        providers=list(providers_for(registry.organization)),
        default=default,
        total=draft.entry.examples.count(),
        replayable=len(starting.replayable(access, draft.entry)),
        **_fields(request, access, draft),
    )


@_with_draft
@require_POST
def fields(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    """Called after each save. Answers 204 unless the draft's inputs changed, so typed values stay."""
    context = _fields(request, access, draft)
    if context["shape"] == request.POST.get("shape"):
        return HttpResponse(status=204)
    return _render("fields", draft, **context)


def _fields(request: HttpRequest, access: Access, draft: Draft) -> dict[str, Any]:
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


@_with_draft
@require_POST
def upload(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    try:
        said = {"done": add_file(request, examples_for(access, draft))}
    except (Invalid, TooLarge) as error:
        said = {"refused": error.message}
    return _render("examples", draft, total=draft.entry.examples.count(), **said)
