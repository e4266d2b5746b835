"""The pages above any one registry: home, search and a new registry."""

from django import forms
from django.db.models import Case, Count, F, OuterRef, Q, Subquery, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_core.content.models import Prompt
from registry.accounts.actors import Actor, OrgPermission, access_organization, visitor
from registry.catalog.access import RegistryPermission, registries_for
from registry.catalog.drafts import open_drafts
from registry.catalog.entries import search_entries
from registry.catalog.models import Entry, Version, Visibility
from registry.catalog.registries import create_registry
from registry.catalog.search import closest_first
from registry.web.forms import NAME_RULE, PageForm, name_field
from registry.web.highlighting import excerpt
from registry.web.shortcuts import paginate, render_page, submitted


class RegistryForm(PageForm):
    slug = name_field("support", f"The first part of every reference, as in support/advisor@^1. {NAME_RULE}")
    description = forms.CharField(label="Description (optional)", required=False, max_length=500)
    visibility = forms.ChoiceField(choices=Visibility, initial=Visibility.PRIVATE, widget=forms.RadioSelect)
    error_fields = {ErrorCode.SLUG_TAKEN: "slug", ErrorCode.INVALID_NAME: "slug"}


def home(request: HttpRequest) -> HttpResponse:
    actor = visitor(request)
    published = Entry.objects.filter(registry=OuterRef("pk"), published_at__isnull=False)
    size = Subquery(published.values("registry").annotate(count=Count("pk")).values("count"))
    named = [each for each in actor.organizations if each.slug == request.GET.get("organization")]
    organization = named[0] if named else actor.organization
    elsewhere = Case(When(organization=organization, then=0), default=1)
    readable = registries_for(actor).select_related("organization").annotate(size=size)
    registries = paginate(request, readable.order_by(elsewhere, "slug"), 24)
    if not actor.user and not registries:
        return redirect("account_login")
    lately = _published_lately(actor)
    return render_page(
        request,
        "catalog/home.html",
        organization=organization,
        registries=registries,
        drafts=open_drafts(actor).filter(created_by=actor.user)[:20] if actor.user else [],
        lately=lately,
        start_in=None if lately else registries_for(actor, RegistryPermission.EDIT).first(),
    )


def _published_lately(actor: Actor) -> list[Version]:
    latest = dict(search_entries(actor).order_by("-published_at").values_list("pk", "latest")[:8])
    newest = Version.objects.filter(published_at=F("entry__published_at"))
    # The newest version is usually the latest. Only after a fix to an older line is a history searched.
    usual = dict(newest.filter(pk__in=latest.values()).values_list("entry", "pk"))
    found = newest.filter(Q(pk__in=usual.values()) | Q(entry__in=latest.keys() - usual.keys()))
    found = found.select_related("entry__registry").defer("canonical", "typed")
    return list(found.order_by("-published_at")[:8])


def search(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").strip()[:200]
    found = closest_first(search_entries(visitor(request), query), query)
    # Ids first, so that the database sorts no more than those.
    page = paginate(request, found.values_list("pk", flat=True) if query else [], 20)
    entries = Entry.objects.select_related("registry", "latest").in_bulk(page)
    page.object_list = [entries[pk] for pk in page]
    for entry in page:
        text = _text_of(entry.latest) if entry.latest else ""
        entry.excerpt = excerpt(f"{entry.description} {text}".strip(), query.split())
    return render_page(request, "catalog/search.html", query=query, page=page)


def _text_of(version: Version) -> str:
    if isinstance(content := version.parsed, Prompt):
        return " ".join(text for _, text in templates.texts(version.content))
    answers = content.outcomes.items() if content.kind != "yes_no" else []
    return " ".join([content.instructions, *(text for answer in answers for text in answer if text)])


def new_registry(request: HttpRequest) -> HttpResponse:
    actor = visitor(request)
    # Another tab may switch organizations at any time, so a form that names none is not guessed at.
    named = request.GET.get("organization")
    if named is None and request.method == "POST" and len(actor.organizations) > 1:
        message = "The form does not say which organization it is for. Open it again."
        raise Invalid(ErrorCode.INVALID_REQUEST, message)
    organization = access_organization(actor, OrgPermission.CREATE_REGISTRY, named)
    form = RegistryForm(submitted(request))
    if form.is_valid():
        with form.catch_errors():
            return redirect(create_registry(actor, organization, **form.cleaned_data).registry)
    return render_page(request, "catalog/new_registry.html", form=form, organization=organization)
