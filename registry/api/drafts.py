from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.api.fields import Json, PageQuery, Shape, Text, Time
from registry.api.legacy import View
from registry.api.openapi import list_of, operation
from registry.api.versions import ENTRY, PublishAnswer, PublishOptions, published_response
from registry.catalog import drafts
from registry.catalog.access import RegistryPermission
from registry.responses import json_response, no_content


class Problem(Shape):
    path = Text(allow_blank=True)
    message = Text()


class DraftAnswer(Shape):
    id = serializers.UUIDField()
    entry = Text()
    version = Text()
    revision = serializers.IntegerField()
    savedBy = Text()
    savedAt = Time()
    problems = Problem(many=True, help_text="What keeps it from being published.")
    warnings = Problem(many=True, help_text="What may be published, but is probably not meant.")
    content = Json()


class DraftFields(Shape):
    version = Text(default=None, allow_null=True)
    content = Json(default=None, allow_null=True)


class OpenRequest(DraftFields):
    vars()["from"] = Text(
        default=None, allow_null=True, help_text="The version to copy. Default: the latest."
    )


class SaveRequest(DraftFields):
    revision = serializers.IntegerField(help_text="The revision that this edit started from.")


class DiscardRequest(Shape):
    revision = serializers.IntegerField(required=False)


class DraftPublishRequest(PublishOptions):
    revision = serializers.IntegerField(help_text="The revision that was reviewed.")


class Drafts(View):
    permission = RegistryPermission.EDIT

    @operation("listDrafts", list_of(DraftAnswer), query=[PageQuery])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        found = drafts.list_drafts(self.access, name)
        return self.page(found, "number", lambda draft: drafts.draft_json(self.access, draft))

    @operation("openDraft", {201: DraftAnswer}, OpenRequest)
    def post(self, request: HttpRequest, name: str) -> HttpResponse:
        asked = self.body(OpenRequest)
        draft = drafts.open_draft(self.access, name, asked["version"], asked["from"], asked["content"])
        return json_response(drafts.draft_json(self.access, draft), 201)


class OneDraft(View):
    @operation("getDraft", DraftAnswer)
    def get(self, request: HttpRequest, id: str) -> HttpResponse:
        return json_response(drafts.draft_json(*drafts.access_draft(self.actor, id)))

    @operation("saveDraft", DraftAnswer, SaveRequest)
    def patch(self, request: HttpRequest, id: str) -> HttpResponse:
        """Saves even invalid content. A stale revision is refused with the current draft."""
        access, draft = drafts.access_draft(self.actor, id)
        asked = self.body(SaveRequest)
        draft = drafts.save_draft(access, draft, asked["revision"], asked["content"], asked["version"])
        return json_response(drafts.draft_json(access, draft))

    @operation("discardDraft", {204: None}, query=[DiscardRequest])
    def delete(self, request: HttpRequest, id: str) -> HttpResponse:
        """`revision` may be in the query or in a JSON body. A discarded draft can be restored."""
        access, draft = drafts.access_draft(self.actor, id)
        asked = self.query(DiscardRequest) | self.body(DiscardRequest)
        drafts.discard_draft(access, draft, asked.get("revision"))
        return no_content()


class PublishDraft(View):
    @operation("publishDraft", {200: PublishAnswer, 201: PublishAnswer}, DraftPublishRequest)
    def post(self, request: HttpRequest, id: str) -> HttpResponse:
        """Publishes exactly the revision that was seen, and closes the draft."""
        access, draft = drafts.access_draft(self.actor, id, RegistryPermission.PUBLISH)
        asked = self.body(DraftPublishRequest)
        return published_response(
            drafts.publish_draft(access, draft, asked["revision"], asked["note"], asked["acceptBreaking"])
        )


urlpatterns = [
    path(f"{ENTRY}/drafts", Drafts.as_view()),
    path("drafts/<id>", OneDraft.as_view()),
    path("drafts/<id>/publish", PublishDraft.as_view()),
]
