from rest_framework import ISO_8601, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.accounts import keys
from registry.accounts.actors import OrgPermission
from registry.accounts.models import Scope
from registry.api.base import OrganizationView
from registry.api.openapi import list_of, operation
from registry.api.pagination import list_response
from registry.api.serializers import Serializer, Text, Time, extended


class KeySerializer(Serializer):
    name = Text(max_length=100)
    scope = serializers.ChoiceField(Scope.values)
    registries = serializers.ListField(
        child=Text(), required=False, allow_null=True, max_length=100, help_text="Limits the key to these."
    )
    expiresAt = Time(ISO_8601, source="expires_at", required=False, allow_null=True)
    id = serializers.IntegerField(read_only=True)
    hint = Text(read_only=True, help_text="The key's first characters.")
    createdBy = Text(source="created_by", read_only=True, help_text="An address, a key, or the operator.")
    createdAt = Time(ISO_8601, source="created_at", read_only=True)
    lastUsedAt = Time(ISO_8601, source="last_used_at", read_only=True, allow_null=True)


class NewKeySerializer(KeySerializer):
    key = Text(help_text="Shown this once.")


class KeyListView(OrganizationView):
    permission = OrgPermission.MANAGE_KEYS

    @operation("listKeys", list_of(KeySerializer))
    def get(self, request: Request) -> Response:
        return list_response(keys.list_keys(self.actor, self.organization), KeySerializer)

    @operation("createKey", {201: NewKeySerializer}, KeySerializer)
    def post(self, request: Request) -> Response:
        key, secret = keys.create_key(self.actor, self.organization, **self.body(KeySerializer))
        return Response(NewKeySerializer(extended(key, key=secret)).data, 201)


class KeyView(OrganizationView):
    permission = OrgPermission.MANAGE_KEYS

    @operation("revokeKey", {204: None})
    def delete(self, request: Request, id: int) -> Response:
        keys.revoke_key(self.actor, self.organization, id)
        return Response(status=204)
