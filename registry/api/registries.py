"""Registries, their entries and their grants."""

from rest_framework.fields import ChoiceField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from registry.accounts.actors import OrgPermission
from registry.api.base import OrganizationViewSet, RegistryViewSet
from registry.api.openapi import list_of, operation, page_of
from registry.api.pagination import PageQuerySerializer
from registry.api.serializers import Flag, Serializer, Text, Time
from registry.catalog import entries, grants, registries
from registry.catalog.access import RegistryPermission, registries_for
from registry.catalog.models import EntryType, Role, Visibility
from registry.decisions.providers import choose_provider


class RegistryRequestSerializer(Serializer):
    slug = Text()
    visibility = ChoiceField(Visibility.values, default=Visibility.PRIVATE.value)
    description = Text(default="", allow_blank=True, max_length=1000)


class RegistrySettingsSerializer(Serializer):
    visibility = ChoiceField(Visibility.values, required=False)
    description = Text(required=False, allow_blank=True, max_length=1000)
    allowBreaking = Flag(source="allow_breaking", required=False)
    protectedLabels = ListField(source="protected_labels", child=Text(), required=False, max_length=100)
    provider = Text(required=False, allow_blank=True, max_length=100)
    keepInputsDays = IntegerField(source="keep_inputs_days", required=False, min_value=0, max_value=3650)


class RegistrySummarySerializer(Serializer):
    slug = Text()
    organization = Text(source="organization.slug")
    visibility = ChoiceField(Visibility.values)
    description = Text(allow_blank=True)


class RegistrySerializer(RegistrySummarySerializer, RegistrySettingsSerializer):
    pass


class EntrySerializer(Serializer):
    name = Text(read_only=True)
    type = ChoiceField(EntryType.values, read_only=True)
    title = Text(required=False, allow_blank=True, max_length=200)
    description = Text(required=False, allow_blank=True, max_length=10_000)
    tags = ListField(child=Text(max_length=100), required=False, max_length=50)
    latest = Text(source="latest.number", read_only=True, allow_null=True)
    publishedAt = Time(source="published_at", read_only=True, allow_null=True)


class EntryQuerySerializer(PageQuerySerializer):
    q = Text(default="", allow_blank=True, max_length=500, help_text="Words in a name, tags or latest text.")


class GrantSerializer(Serializer):
    role = ChoiceField(Role.values)
    grantee = Text(read_only=True, help_text="A member's address or a team's slug.")
    kind = ChoiceField(["person", "team"], read_only=True)


class RegistryListViewSet(OrganizationViewSet):
    # Anybody may list what they can read.
    permission = None

    @operation(page_of(RegistrySummarySerializer))
    def list_registries(self, request: Request) -> Response:
        return self.paginate(registries_for(self.actor).select_related("organization"), "slug")

    @operation({201: RegistrySerializer}, RegistryRequestSerializer, permission=OrgPermission.CREATE_REGISTRY)
    def create_registry(self, request: Request) -> Response:
        access = registries.create_registry(self.actor, self.organization, **self.body)
        return self.respond(access.registry, 201)


class CatalogViewSet(RegistryViewSet):
    @operation(RegistrySerializer)
    def get_registry(self, request: Request, registry: str) -> Response:
        """The public is not shown its settings."""
        serializer_class = RegistrySerializer if self.access.insider else RegistrySummarySerializer
        return Response(serializer_class.dump(self.access.registry))

    @operation(RegistrySerializer, RegistrySettingsSerializer, permission=RegistryPermission.ADMINISTER)
    def change_registry(self, request: Request, registry: str) -> Response:
        if provider := self.body.get("provider"):
            choose_provider(self.access.registry, self.access.registry.organization_id, provider)
        registries.update_registry(self.access, **self.body)
        return self.respond(self.access.registry)

    @operation(page_of(EntrySerializer), query=EntryQuerySerializer)
    def list_entries(self, request: Request, registry: str) -> Response:
        return self.paginate(entries.list_entries(self.access, self.query["q"]), "name")

    @operation(EntrySerializer)
    def get_entry(self, request: Request, registry: str, name: str) -> Response:
        return self.respond(entries.get_entry(self.access, name, drafts=True))

    @operation(EntrySerializer, EntrySerializer, permission=RegistryPermission.EDIT)
    def describe_entry(self, request: Request, registry: str, name: str) -> Response:
        return self.respond(entries.describe_entry(self.access, name, **self.body))

    @operation(list_of(GrantSerializer), permission=RegistryPermission.MANAGE_GRANTS)
    def list_grants(self, request: Request, registry: str) -> Response:
        return self.respond_all(grants.list_grants(self.access))

    @operation(GrantSerializer, GrantSerializer, permission=RegistryPermission.MANAGE_GRANTS)
    def give_grant(self, request: Request, registry: str, grantee: str) -> Response:
        """`grantee` is a member's address or a team's slug."""
        return self.respond(grants.give_grant(self.access, grantee, self.body["role"]))

    @operation({204: None}, permission=RegistryPermission.MANAGE_GRANTS)
    def remove_grant(self, request: Request, registry: str, grantee: str) -> Response:
        grants.remove_grant(self.access, grantee)
        return Response(status=204)
