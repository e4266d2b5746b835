"""Before publishing: the panel that the editor loads beneath a draft."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from imprint_client.errors import Invalid, TooLarge
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.models import Draft, EntryType
from registry.evaluations import starting
from registry.evaluations.examples import examples_for
from registry.evaluations.models import Source
from registry.evaluations.readiness import provider_choice, readiness
from registry.web.evaluations.cards import Card
from registry.web.evaluations.examples import add_file
from registry.web.evaluations.trying import tab_context
from registry.web.shortcuts import in_registry, render_page, require_form_methods

_with_draft = in_registry(RegistryPermission.EDIT, find=get_draft)


@_with_draft
def overview(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    providers = provider_choice(access)
    if providers.problem:
        return render_page(request, "evaluations/parts/no_provider.html", message=providers.problem)
    context = _toolbar_context(access, draft) | tab_context(request, access, draft)
    if draft.entry.type == EntryType.DECISION:
        context["replay"] = Card(access, draft, Source.LOG)
        context["replayable"] = len(starting.replayable(access, draft.entry))
    return render_page(request, "evaluations/panel.html", providers=providers, **context)


@_with_draft
@require_form_methods
def examples(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    """The row of buttons on the Examples tab. A POST uploads a file, and says how that went."""
    if request.method != "POST":
        return render_page(request, "evaluations/parts/toolbar.html", **_toolbar_context(access, draft))
    try:
        said = {"done": add_file(request, examples_for(access, draft))}
    except (Invalid, TooLarge) as error:
        said = {"refused": error.message}
    response = render(
        request, "evaluations/parts/uploaded.html", {"draft": draft, "entry": draft.entry, **said}
    )
    response["HX-Trigger"] = "examples:changed"
    return response


def _toolbar_context(access: Access, draft: Draft) -> dict[str, Any]:
    ready = readiness(access, draft.entry, draft.content)
    return {"draft": draft, "entry": draft.entry, "card": Card(access, draft), "ready": ready}
