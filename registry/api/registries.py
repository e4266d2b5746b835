"""Registries, their entries and their grants."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.accounts.actors import OrgPermission
from registry.api.base import OrganizationView, RegistryView
from registry.api.openapi import list_of, operation
from registry.api.pagination import PageQuerySerializer, list_response
from registry.api.serializers import Flag, Serializer, Text, Time
from registry.catalog import entries, grants, registries
from registry.catalog.access import RegistryPermission, registries_for
from registry.catalog.models import EntryType, Role, Visibility
from registry.decisions.choosing import choose_provider


class RegistryRequestSerializer(Serializer):
    slug = Text()
    visibility = serializers.ChoiceField(Visibility.values, default=Visibility.PRIVATE.value)
    description = Text(default="", allow_blank=True, max_length=1000)


class RegistrySettingsSerializer(Serializer):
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


class RegistrySummarySerializer(Serializer):
    slug = Text()
    organization = Text(source="organization.slug")
    visibility = serializers.ChoiceField(Visibility.values)
    description = Text(allow_blank=True)


class RegistrySerializer(RegistrySummarySerializer, RegistrySettingsSerializer):
    pass


class RegistryListView(OrganizationView):
    # Anybody may list what they can read.
    permission = None
    permission_by_method = {"POST": OrgPermission.CREATE_REGISTRY}

    @operation("listRegistries", list_of(RegistrySummarySerializer), query=[PageQuerySerializer])
    def get(self, request: Request) -> Response:
        found = registries_for(self.actor).select_related("organization")
        return self.paginate(found, "slug", RegistrySummarySerializer)

    @operation("createRegistry", {201: RegistrySerializer}, RegistryRequestSerializer)
    def post(self, request: Request) -> Response:
        data = self.body(RegistryRequestSerializer)
        access = registries.create_registry(self.actor, self.organization, **data)
        return Response(RegistrySerializer(access.registry).data, 201)


class RegistryDetailView(RegistryView):
    permission_by_method = {"PATCH": RegistryPermission.ADMINISTER}

    @operation("getRegistry", RegistrySerializer)
    def get(self, request: Request, registry: str) -> Response:
        """The public is not shown its settings."""
        serializer_class = RegistrySerializer if self.access.insider else RegistrySummarySerializer
        return Response(serializer_class(self.access.registry).data)

    @operation("changeRegistry", RegistrySerializer, RegistrySettingsSerializer)
    def patch(self, request: Request, registry: str) -> Response:
        settings = self.body(RegistrySettingsSerializer)
        if settings.get("provider"):
            choose_provider(self.access.registry, self.access.registry.organization_id, settings["provider"])
        registries.update_registry(self.access, **settings)
        return self.get(request, registry)


class EntrySerializer(Serializer):
    name = Text(read_only=True)
    type = serializers.ChoiceField(EntryType.values, read_only=True)
    title = Text(required=False, allow_blank=True, max_length=200)
    description = Text(required=False, allow_blank=True, max_length=10_000)
    tags = serializers.ListField(child=Text(max_length=100), required=False, max_length=50)
    latest = Text(source="latest.number", read_only=True, allow_null=True)
    publishedAt = Time(source="published_at", read_only=True, allow_null=True)


class EntryQuerySerializer(PageQuerySerializer):
    q = Text(
        default="", allow_blank=True, max_length=500, help_text="Words in the name, tags or latest text."
    )


class EntryListView(RegistryView):
    @operation("listEntries", list_of(EntrySerializer), query=[EntryQuerySerializer])
    def get(self, request: Request, registry: str) -> Response:
        found = entries.list_entries(self.access, self.query(EntryQuerySerializer)["q"])
        return self.paginate(found, "name", EntrySerializer)


class EntryView(RegistryView):
    permission_by_method = {"PATCH": RegistryPermission.EDIT}

    @operation("getEntry", EntrySerializer)
    def get(self, request: Request, registry: str, name: str) -> Response:
        return Response(EntrySerializer(entries.get_entry(self.access, name, drafts=True)).data)

    @operation("describeEntry", EntrySerializer, EntrySerializer)
    def patch(self, request: Request, registry: str, name: str) -> Response:
        entry = entries.describe_entry(self.access, name, **self.body(EntrySerializer))
        return Response(EntrySerializer(entry).data)


class GrantSerializer(Serializer):
    role = serializers.ChoiceField(Role.values)
    grantee = Text(read_only=True, help_text="A member's address or a team's slug.")
    kind = serializers.ChoiceField(["person", "team"], read_only=True)


class GrantListView(RegistryView):
    permission = RegistryPermission.MANAGE_GRANTS

    @operation("listGrants", list_of(GrantSerializer))
    def get(self, request: Request, registry: str) -> Response:
        return list_response(grants.list_grants(self.access), GrantSerializer)


class GrantView(RegistryView):
    permission = RegistryPermission.MANAGE_GRANTS

    @operation("giveGrant", GrantSerializer, GrantSerializer)
    def put(self, request: Request, registry: str, grantee: str) -> Response:
        """`grantee` is a member's address or a team's slug."""
        grant = grants.give_grant(self.access, grantee, self.body(GrantSerializer)["role"])
        return Response(GrantSerializer(grant).data)

    @operation("removeGrant", {204: None})
    def delete(self, request: Request, registry: str, grantee: str) -> Response:
        grants.remove_grant(self.access, grantee)
        return Response(status=204)
