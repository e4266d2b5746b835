"""Registries, their entries and their grants."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.accounts.actors import OrgPermission
from registry.api.fields import Flag, PageQuery, Shape, Text, Time
from registry.api.legacy import View, whole_list
from registry.api.openapi import list_of, operation
from registry.catalog import entries, grants, registries
from registry.catalog.access import Access, RegistryPermission, registries_for
from registry.catalog.models import Entry, EntryType, Registry, Role, Visibility
from registry.decisions.choosing import choose_provider
from registry.responses import json_response, no_content


class RegistryRequest(Shape):
    slug = Text()
    visibility = serializers.ChoiceField(Visibility.values, default=Visibility.PRIVATE.value)
    description = Text(default="", allow_blank=True, max_length=1000)


class Settings(Shape):
    visibility = serializers.ChoiceField(Visibility.values, required=False)
    description = Text(required=False, allow_blank=True, max_length=1000)
    allowBreaking = Flag(source="allow_breaking", required=False)
    protectedLabels = serializers.ListField(
        source="protected_labels", child=Text(), required=False, max_length=100
    )
    provider = Text(required=False, allow_blank=True, max_length=100)
    keepInputsDays = serializers.IntegerField(
        source="keep_inputs_days", required=False, min_value=0, max_value=3650
    )


class RegistryAnswer(Settings):
    slug = Text()
    organization = Text()


def _registry(registry: Registry) -> dict[str, Any]:
    return {
        "slug": registry.slug,
        "organization": registry.organization.slug,
        "visibility": registry.visibility,
        "description": registry.description,
    }


def _with_settings(access: Access) -> dict[str, Any]:
    return _registry(access.registry) | (Settings(access.registry).data if access.insider else {})


class Registries(View):
    @operation("listRegistries", list_of(RegistryAnswer), query=[PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        return self.page(registries_for(self.actor).select_related("organization"), "slug", _registry)

    @operation("createRegistry", {201: RegistryAnswer}, RegistryRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        organization = self.organization(OrgPermission.CREATE_REGISTRY)
        access = registries.create_registry(self.actor, organization, **self.body(RegistryRequest))
        return json_response(_with_settings(access), 201)


class OneRegistry(View):
    @operation("getRegistry", RegistryAnswer)
    def get(self, request: HttpRequest) -> HttpResponse:
        return json_response(_with_settings(self.access))

    @operation("changeRegistry", RegistryAnswer, Settings)
    def patch(self, request: HttpRequest) -> HttpResponse:
        self.access.require(RegistryPermission.ADMINISTER)
        settings, registry = self.body(Settings), self.access.registry
        if settings.get("provider"):
            choose_provider(registry, registry.organization_id, settings["provider"])
        registries.update_registry(self.access, **settings)
        return json_response(_with_settings(self.access))


class Description(Shape):
    title = Text(required=False, allow_blank=True, max_length=200)
    description = Text(required=False, allow_blank=True, max_length=10_000)
    tags = serializers.ListField(child=Text(max_length=100), required=False, max_length=50)


class EntryAnswer(Description):
    name = Text()
    type = serializers.ChoiceField(EntryType.values)
    latest = Text(allow_null=True)
    publishedAt = Time(allow_null=True)


class Search(PageQuery):
    q = Text(
        default="", allow_blank=True, max_length=500, help_text="Words in the name, tags or latest text."
    )


def _entry(entry: Entry) -> dict[str, Any]:
    return {
        "name": entry.name,
        "type": entry.type,
        "title": entry.title,
        "description": entry.description,
        "tags": entry.tags,
        "latest": entry.latest.number if entry.latest else None,
        "publishedAt": entry.published_at,
    }


class Entries(View):
    @operation("listEntries", list_of(EntryAnswer), query=[Search])
    def get(self, request: HttpRequest) -> HttpResponse:
        return self.page(entries.list_entries(self.access, self.query(Search)["q"]), "name", _entry)


class OneEntry(View):
    @operation("getEntry", EntryAnswer)
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        return json_response(_entry(entries.get_entry(self.access, name, drafts=True)))

    @operation("describeEntry", EntryAnswer, Description)
    def patch(self, request: HttpRequest, name: str) -> HttpResponse:
        self.access.require(RegistryPermission.EDIT)
        return json_response(_entry(entries.describe_entry(self.access, name, **self.body(Description))))


class GrantRequest(Shape):
    role = serializers.ChoiceField(Role.values)


class GrantAnswer(GrantRequest):
    grantee = Text(help_text="A member's address or a team's slug.")
    kind = serializers.ChoiceField(["person", "team"])


class Grants(View):
    permission = RegistryPermission.MANAGE_GRANTS

    @operation("listGrants", list_of(GrantAnswer))
    def get(self, request: HttpRequest) -> HttpResponse:
        return whole_list(GrantAnswer(grants.list_grants(self.access), many=True).data)


class OneGrant(View):
    permission = RegistryPermission.MANAGE_GRANTS

    @operation("giveGrant", GrantAnswer, GrantRequest)
    def put(self, request: HttpRequest, grantee: str) -> HttpResponse:
        """`grantee` is a member's address or a team's slug."""
        grant = grants.give_grant(self.access, grantee, self.body(GrantRequest)["role"])
        return json_response(GrantAnswer(grant).data)

    @operation("removeGrant", {204: None})
    def delete(self, request: HttpRequest, grantee: str) -> HttpResponse:
        grants.remove_grant(self.access, grantee)
        return no_content()


urlpatterns = [
    path("registries", Registries.as_view()),
    path("registries/<registry>", OneRegistry.as_view()),
    path("registries/<registry>/entries", Entries.as_view()),
    path("registries/<registry>/entries/<name>", OneEntry.as_view()),
    path("registries/<registry>/grants", Grants.as_view()),
    path("registries/<registry>/grants/<grantee>", OneGrant.as_view()),
]
