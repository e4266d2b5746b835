"""Try, Examples and Replay: the panels that the editor loads beneath a draft."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from imprint_client.errors import Conflict, Invalid, TooLarge
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.models import Draft
from registry.decisions.providers import choose_provider, providers_for
from registry.evaluations import starting
from registry.evaluations.examples import examples_for
from registry.web.evaluations.examples import add_file
from registry.web.evaluations.trying import tab_context
from registry.web.shortcuts import in_registry

_with_draft = in_registry(RegistryPermission.EDIT, find=get_draft)


def _render(name: str, draft: Draft, **context: Any) -> HttpResponse:
    context |= {"draft": draft, "entry": draft.entry}
    return HttpResponse(render_to_string(f"evaluations/{name}.html", context))


@_with_draft
def overview(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    registry = access.registry
    try:
        default = choose_provider(registry, registry.organization_id).name
    except Conflict as error:
        return _render("parts/no_provider", draft, message=error.message)
    return _render(
        "panel",
        draft,
        access=access,
        providers=list(providers_for(registry.organization)),
        default=default,
        total=draft.entry.examples.count(),
        replayable=len(starting.replayable(access, draft.entry)),
        **tab_context(request, access, draft),
    )


@_with_draft
@require_POST
def upload(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    try:
        said = {"done": add_file(request, examples_for(access, draft))}
    except (Invalid, TooLarge) as error:
        said = {"refused": error.message}
    return _render("parts/upload", draft, total=draft.entry.examples.count(), **said)
