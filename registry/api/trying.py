"""Trying a draft on one set of inputs."""

from rest_framework.fields import DictField
from rest_framework.request import Request

from registry.api.base import DraftViewSet
from registry.api.openapi import operation
from registry.api.serializers import Json, Serializer, Text
from registry.evaluations import trying
from registry.responses import Deferred, deferred_json


class TryRequestSerializer(Serializer):
    provider = Text(default=None, allow_null=True, max_length=100)
    inputs = Json(default=dict)


class TryResultSerializer(Serializer):
    provider = Text()
    draft = DictField(help_text="A decision, a prompt's `messages` and reply, or `error`.")
    published = DictField(allow_null=True)


class TryViewSet(DraftViewSet):
    @operation(TryResultSerializer, TryRequestSerializer)
    def try_draft(self, request: Request, id: str) -> Deferred:
        """Runs the draft and the published version on the same inputs. Nothing is logged."""
        runner = trying.set_up(self.access, self.draft, self.body["provider"])
        return deferred_json(trying.try_inputs, runner, self.body["inputs"])
