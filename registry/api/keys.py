from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.accounts import keys
from registry.accounts.actors import OrgPermission
from registry.accounts.models import Scope
from registry.api.fields import Shape, Text, Time
from registry.api.legacy import View, whole_list
from registry.api.openapi import list_of, operation
from registry.responses import json_response, no_content


class KeyRequest(Shape):
    name = Text(max_length=100)
    scope = serializers.ChoiceField(Scope.values)
    registries = serializers.ListField(
        child=Text(), required=False, allow_null=True, max_length=100, help_text="Limits the key to these."
    )
    expiresAt = Time(source="expires_at", required=False, allow_null=True)


class KeyAnswer(KeyRequest):
    id = serializers.IntegerField()
    hint = Text(help_text="The key's first characters.")
    createdBy = Text(source="created_by", help_text="A member's address, another key, or the operator.")
    createdAt = Time(source="created_at")
    lastUsedAt = Time(source="last_used_at", allow_null=True)


class NewKey(KeyAnswer):
    key = Text(help_text="Shown this once.")


class Keys(View):
    @operation("listKeys", list_of(KeyAnswer))
    def get(self, request: HttpRequest) -> HttpResponse:
        found = keys.list_keys(self.actor, self.organization(OrgPermission.MANAGE_KEYS))
        return whole_list(KeyAnswer(found, many=True).data)

    @operation("createKey", {201: NewKey}, KeyRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        key, secret = keys.create_key(
            self.actor, self.organization(OrgPermission.MANAGE_KEYS), **self.body(KeyRequest)
        )
        return json_response({**KeyAnswer(key).data, "key": secret}, 201)


class OneKey(View):
    @operation("revokeKey", {204: None})
    def delete(self, request: HttpRequest, id: int) -> HttpResponse:
        keys.revoke_key(self.actor, self.organization(OrgPermission.MANAGE_KEYS), id)
        return no_content()


urlpatterns = [path("keys", Keys.as_view()), path("keys/<int:id>", OneKey.as_view())]
