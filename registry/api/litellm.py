"""LiteLLM's generic prompt API."""

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request

from registry.api.base import OpenView
from registry.api.caching import reusable
from registry.api.serializers import Serializer, Text
from registry.catalog.models import Protocol
from registry.protocols import litellm
from registry.responses import json_bytes


class PromptQuerySerializer(Serializer):
    prompt_id = Text()
    role = serializers.ChoiceField(("user", "system", "developer"), default="user")


class PromptView(OpenView):
    def get(self, request: Request) -> HttpResponse:
        query = self.query(PromptQuerySerializer)
        resolved = litellm.find(self.actor, query["prompt_id"])
        body = json_bytes(litellm.as_json(resolved.version, query["role"]))
        return reusable(request, resolved, body, Protocol.LITELLM)
