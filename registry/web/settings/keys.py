import shlex
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from registry.accounts import keys
from registry.accounts.actors import visitor
from registry.accounts.models import Organization, Scope
from registry.catalog.access import registries_for
from registry.catalog.models import Entry
from registry.web.forms import PageForm
from registry.web.settings import shown_once
from registry.web.settings.base import ButtonForm, OrganizationView, role_field
from registry.web.shortcuts import paginate

SCOPES = {
    Scope.READ: "Resolves and renders published versions.",
    Scope.DECIDE: "Also runs decisions, reads their log and admits runs.",
    Scope.PUBLISH: "Also drafts, publishes, moves labels and releases.",
    Scope.ADMIN: "Also manages registries, access, members and keys.",
}


class KeyForm(PageForm):
    name = forms.CharField(max_length=100, help_text="What will use it, such as “production gateway”.")
    scope = role_field("Scope", SCOPES)
    registries = forms.MultipleChoiceField(
        label="Limit to registries",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked it reaches them all, and those made later. "
        "A limited key cannot release, create registries or manage members.",
    )
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[("", "Never"), (7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year")],
        coerce=int,
        required=False,
    )


class RevokeForm(ButtonForm):
    key = forms.IntegerField()


class Keys(OrganizationView):
    template_name = "settings/keys.html"
    form_classes = {"create": KeyForm, "revoke": RevokeForm}

    def choices(self, action: str) -> dict[str, Any]:
        slugs = self.organization.registries.order_by("slug").values_list("slug", "slug")
        return {"registries": list(slugs)} if action == "create" else {}

    def context(self) -> dict[str, Any]:
        listed = keys.list_keys(self.actor, self.organization)
        page, left_by = paginate(self.request, listed), keys.left_behind(self.organization)
        context: dict[str, Any] = {"page": page, "keys": [(key, left_by.get(key.pk)) for key in page]}
        new_key = shown_once.read(self.request)
        if key := next((each for each in listed if each.pk == new_key.get("id")), None):
            call = first_call(self.request, self.organization, new_key["secret"], key.registries)
            context |= {"new": key, "secret": new_key["secret"], **call}
        return context

    def create(self, name: str, scope: str, registries: list[str], days: int | str) -> HttpResponse:
        expiry = timezone.now() + timedelta(days=int(days)) if days else None
        key, secret = keys.create_key(self.actor, self.organization, name, scope, registries or None, expiry)
        return shown_once.store(self.request, self.done(), {"id": key.pk, "secret": secret})

    def revoke(self, key: int) -> HttpResponse:
        revoked = keys.revoke_key(self.actor, self.organization, key)
        others = keys.list_keys(self.actor, self.organization)
        made = [each for each in others if each.created_by == revoked.identity and not each.expired]
        rest = f" Keys made with it still work: {keys.key_names(made)}." if made else ""
        return self.done(f"The key “{revoked.name}” is revoked.{rest}")


def first_call(
    request: HttpRequest, organization: Organization, secret: str, limit: list[str] | None = None
) -> dict[str, Any]:
    """A curl line that works with a new key: it resolves the entry published last, if there is one."""
    readable = registries_for(visitor(request)).filter(organization=organization)
    entries = Entry.objects.filter(registry__in=readable.filter(slug__in=limit) if limit else readable)
    entry = entries.exclude(latest=None).select_related("registry").order_by("-published_at", "-pk").first()
    path = reverse("api:registries")
    if entry:
        label = "@production" if entry.labels.filter(name="production").exists() else ""
        path = reverse("api:resolve", args=[entry.ref + label])
    url = shlex.quote(request.build_absolute_uri(path))
    return {"entry": entry, "curl": f'curl -H "Authorization: Bearer {secret}" \\\n  {url}'}
