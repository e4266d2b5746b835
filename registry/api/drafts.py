"""Drafts, their earlier revisions, and those that were discarded."""

from datetime import datetime
from functools import partial

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_core.compare.contents import compare
from registry.api.base import DraftView, RegistryView
from registry.api.openapi import DRAFT_CONTENT, list_of, operation
from registry.api.pagination import PageQuerySerializer
from registry.api.serializers import Json, Serializer, Text, Time, extended
from registry.api.versions import PublishedSerializer, PublishOptionsSerializer, published_response
from registry.catalog import closed_drafts, drafts, recovery, revisions
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import ClosedDraft, Draft


class DraftTime(Time):
    """Written like a draft's own `savedAt`: to the microsecond, and with +00:00."""

    def to_representation(self, value: datetime) -> str:
        return value.isoformat()


class ProblemSerializer(Serializer):
    path = Text(allow_blank=True)
    message = Text()


class DraftSerializer(Serializer):
    """Takes `draft_json`, which the refusal of a stale revision carries too."""

    id = serializers.UUIDField()
    entry = Text()
    version = Text()
    revision = serializers.IntegerField()
    savedBy = Text()
    savedAt = Time()
    problems = ProblemSerializer(many=True, help_text="What keeps it from being published.")
    warnings = ProblemSerializer(many=True, help_text="What may be published, but is probably not meant.")
    content = Json(DRAFT_CONTENT)


class DraftFieldsSerializer(Serializer):
    version = Text(default=None, allow_null=True)
    content = Json(DRAFT_CONTENT, default=None, allow_null=True)


class OpenRequestSerializer(DraftFieldsSerializer):
    vars()["from"] = Text(
        default=None, allow_null=True, help_text="The version to copy. Default: the latest."
    )


class SaveRequestSerializer(DraftFieldsSerializer):
    revision = serializers.IntegerField(help_text="The revision that this edit started from.")


class DiscardRequestSerializer(Serializer):
    revision = serializers.IntegerField(required=False)


class DraftPublishRequestSerializer(PublishOptionsSerializer):
    revision = serializers.IntegerField(help_text="The revision that was reviewed.")


def _draft_response(access: Access, draft: Draft, status: int = 200) -> Response:
    return Response(DraftSerializer(drafts.draft_json(access, draft)).data, status)


class DraftListView(RegistryView):
    permission = RegistryPermission.EDIT

    @operation("listDrafts", list_of(DraftSerializer), query=[PageQuerySerializer])
    def get(self, request: Request, registry: str, name: str) -> Response:
        found = drafts.list_drafts(self.access, name)
        return self.paginate(found, "number", DraftSerializer, partial(drafts.draft_json, self.access))

    @operation("openDraft", {201: DraftSerializer}, OpenRequestSerializer)
    def post(self, request: Request, registry: str, name: str) -> Response:
        data = self.body(OpenRequestSerializer)
        draft = drafts.open_draft(self.access, name, data["version"], data["from"], data["content"])
        return _draft_response(self.access, draft, 201)


class DraftDetailView(DraftView):
    @operation("getDraft", DraftSerializer)
    def get(self, request: Request, id: str) -> Response:
        return _draft_response(self.access, self.draft)

    @operation("saveDraft", DraftSerializer, SaveRequestSerializer)
    def patch(self, request: Request, id: str) -> Response:
        """Saves even invalid content. A stale revision is refused with the current draft."""
        data = self.body(SaveRequestSerializer)
        draft = drafts.save_draft(self.access, self.draft, data["revision"], data["content"], data["version"])
        return _draft_response(self.access, draft)

    @operation("discardDraft", {204: None}, query=[DiscardRequestSerializer])
    def delete(self, request: Request, id: str) -> Response:
        """`revision` may be in the query or in a JSON body. A discarded draft can be restored."""
        data = self.query(DiscardRequestSerializer) | self.body(DiscardRequestSerializer)
        drafts.discard_draft(self.access, self.draft, data.get("revision"))
        return Response(status=204)


class PublishDraftView(DraftView):
    permission = RegistryPermission.PUBLISH

    @operation("publishDraft", dict.fromkeys((200, 201), PublishedSerializer), DraftPublishRequestSerializer)
    def post(self, request: Request, id: str) -> Response:
        """Publishes exactly the revision that was seen, and closes the draft."""
        data = self.body(DraftPublishRequestSerializer)
        terms = data["revision"], data["note"], data["acceptBreaking"]
        return published_response(drafts.publish_draft(self.access, self.draft, *terms))


class ListedRevisionSerializer(Serializer):
    revision = serializers.IntegerField()
    version = Text(source="number")
    savedBy = Text(source="saved_by")
    savedAt = DraftTime(source="saved_at")
    restoredFrom = serializers.IntegerField(source="restored_from", allow_null=True)


class RevisionSerializer(ListedRevisionSerializer):
    content = Json(DRAFT_CONTENT)
    differences = serializers.DictField(help_text="`bump`, `changes` and `text`, as `compare` gives them.")


class RevisionQuerySerializer(Serializer):
    vars()["from"] = serializers.IntegerField(
        default=None, help_text="The revision to compare with. Default: the one that is kept before it."
    )


class RestoreRevisionRequestSerializer(Serializer):
    revision = serializers.IntegerField(help_text="The draft's current revision, which this replaces.")


class RevisionListView(DraftView):
    finds_closed = True

    @operation("listDraftRevisions", list_of(ListedRevisionSerializer), query=[PageQuerySerializer])
    def get(self, request: Request, id: str) -> Response:
        """Newest first. A draft that was published or discarded has them too."""
        found = revisions.list_revisions(self.access, self.draft)
        return self.paginate(found, "-revision", ListedRevisionSerializer)

    @operation("eraseDraftRevisions", {204: None})
    def delete(self, request: Request, id: str) -> Response:
        """Erases an open draft's earlier revisions, or all of a closed draft. It takes an admin."""
        recovery.erase_history(self.access, self.draft)
        return Response(status=204)


class RevisionView(DraftView):
    finds_closed = True

    @operation("getDraftRevision", RevisionSerializer, query=[RevisionQuerySerializer])
    def get(self, request: Request, id: str, revision: int) -> Response:
        found = revisions.get_revision(self.access, self.draft, revision)
        if (other := self.query(RevisionQuerySerializer)["from"]) is None:
            before = revisions.content_before(self.access, self.draft, revision)
        else:
            before = revisions.get_revision(self.access, self.draft, other).content
        return Response(RevisionSerializer(extended(found, differences=compare(before, found.content))).data)


class RestoreRevisionView(DraftView):
    @operation("restoreDraftRevision", DraftSerializer, RestoreRevisionRequestSerializer)
    def post(self, request: Request, id: str, revision: int) -> Response:
        """Saves that revision's content as a new revision. What it replaces is kept."""
        seen = self.body(RestoreRevisionRequestSerializer)["revision"]
        return _draft_response(self.access, drafts.restore_revision(self.access, self.draft, seen, revision))


class DiscardedDraftSerializer(Serializer):
    id = serializers.UUIDField()
    entry = serializers.SerializerMethodField()
    version = Text(source="number")
    discardedBy = Text(source="closed_by")
    discardedAt = DraftTime(source="closed_at")

    def get_entry(self, closed: ClosedDraft) -> str:
        return f"{closed.registry.slug}/{closed.name}"


class DiscardedQuerySerializer(PageQuerySerializer):
    name = Text(default=None, help_text="Only the drafts of this entry.")


class RestoreDraftRequestSerializer(Serializer):
    name = Text(default=None, help_text="Another name, if the entry went with the draft and lost its own.")


class DiscardedDraftListView(RegistryView):
    permission = RegistryPermission.EDIT

    @operation("listDiscardedDrafts", list_of(DiscardedDraftSerializer), query=[DiscardedQuerySerializer])
    def get(self, request: Request, registry: str) -> Response:
        """Last discarded first."""
        found = closed_drafts.list_discarded(self.access, self.query(DiscardedQuerySerializer)["name"])
        return self.paginate(found, "-closed_at", DiscardedDraftSerializer)


class RestoreDraftView(DraftView):
    finds_closed = True

    @operation("restoreDraft", DraftSerializer, RestoreDraftRequestSerializer)
    def post(self, request: Request, id: str) -> Response:
        """Brings a discarded draft back. If its number was taken meanwhile, it gets the next free one."""
        name = self.body(RestoreDraftRequestSerializer)["name"]
        return _draft_response(self.access, recovery.bring_back(self.access, self.draft, name))
