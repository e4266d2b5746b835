"""A draft's earlier revisions, and discarded drafts."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from imprint_core.compare.contents import compare
from registry.api.drafts import DraftAnswer
from registry.api.fields import Json, PageQuery, Shape, Text, Time
from registry.api.legacy import View
from registry.api.openapi import list_of, operation
from registry.catalog import closed_drafts, drafts, recovery, revisions
from registry.catalog.access import RegistryPermission
from registry.catalog.models import ClosedDraft, DraftRevision
from registry.responses import json_response, no_content


class ListedRevision(Shape):
    revision = serializers.IntegerField()
    version = Text()
    savedBy = Text()
    savedAt = Time()
    restoredFrom = serializers.IntegerField(allow_null=True)


class RevisionAnswer(ListedRevision):
    content = Json()
    differences = serializers.DictField(
        help_text="The `bump`, `changes` and `text`, as `compare` gives them."
    )


class RevisionQuery(Shape):
    vars()["from"] = serializers.IntegerField(
        required=False, help_text="The revision to compare with. Default: the one that is kept before it."
    )


class RestoreRevisionRequest(Shape):
    revision = serializers.IntegerField(help_text="The draft's current revision, which this replaces.")


class DiscardedAnswer(Shape):
    id = serializers.UUIDField()
    entry = Text()
    version = Text()
    discardedBy = Text()
    discardedAt = Time()


class DiscardedQuery(Shape):
    name = Text(required=False, help_text="Only the drafts of this entry.")


class RestoreDraftRequest(Shape):
    name = Text(required=False, help_text="Another name, if the entry went with the draft and lost its own.")


class Revisions(View):
    @operation("listDraftRevisions", list_of(ListedRevision), query=[PageQuery])
    def get(self, request: HttpRequest, id: str) -> HttpResponse:
        """Newest first. A draft that was published or discarded has them too."""
        found = revisions.list_revisions(*drafts.access_any_draft(self.actor, id))
        return self.page(found, "-revision", _revision_json)

    @operation("eraseDraftRevisions", {204: None})
    def delete(self, request: HttpRequest, id: str) -> HttpResponse:
        """Erases an open draft's earlier revisions, or all of a closed draft. It takes an admin."""
        recovery.erase_history(*drafts.access_any_draft(self.actor, id))
        return no_content()


class OneRevision(View):
    @operation("getDraftRevision", RevisionAnswer, query=[RevisionQuery])
    def get(self, request: HttpRequest, id: str, revision: int) -> HttpResponse:
        access, draft = drafts.access_any_draft(self.actor, id)
        found = revisions.get_revision(access, draft, revision)
        asked = self.query(RevisionQuery)
        before = (
            revisions.get_revision(access, draft, asked["from"]).content
            if "from" in asked
            else revisions.content_before(access, draft, revision)
        )
        content = found.content
        return json_response(
            {**_revision_json(found), "content": content, "differences": compare(before, content)}
        )


class RestoreRevision(View):
    @operation("restoreDraftRevision", DraftAnswer, RestoreRevisionRequest)
    def post(self, request: HttpRequest, id: str, revision: int) -> HttpResponse:
        """Saves that revision's content as a new revision. What it replaces is kept."""
        access, draft = drafts.access_draft(self.actor, id)
        draft = drafts.restore_revision(
            access, draft, self.body(RestoreRevisionRequest)["revision"], revision
        )
        return json_response(drafts.draft_json(access, draft))


class DiscardedDrafts(View):
    permission = RegistryPermission.EDIT

    @operation("listDiscardedDrafts", list_of(DiscardedAnswer), query=[DiscardedQuery, PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        """Last discarded first."""
        found = closed_drafts.list_discarded(self.access, self.query(DiscardedQuery).get("name"))
        return self.page(found, "-closed_at", _discarded_json)


class RestoreDraft(View):
    @operation("restoreDraft", DraftAnswer, RestoreDraftRequest)
    def post(self, request: HttpRequest, id: str) -> HttpResponse:
        """Brings a discarded draft back. If its number was taken meanwhile, it gets the next free one."""
        access, closed = drafts.access_any_draft(self.actor, id)
        draft = recovery.bring_back(access, closed, self.body(RestoreDraftRequest).get("name"))
        return json_response(drafts.draft_json(access, draft))


def _revision_json(kept: DraftRevision) -> dict[str, Any]:
    return {
        "revision": kept.revision,
        "version": kept.number,
        "savedBy": kept.saved_by,
        "savedAt": kept.saved_at.isoformat(),
        "restoredFrom": kept.restored_from,
    }


def _discarded_json(closed: ClosedDraft) -> dict[str, Any]:
    return {
        "id": str(closed.pk),
        "entry": f"{closed.registry.slug}/{closed.name}",
        "version": closed.number,
        "discardedBy": closed.closed_by,
        "discardedAt": closed.closed_at.isoformat(),
    }


urlpatterns = [
    path("registries/<registry>/discarded-drafts", DiscardedDrafts.as_view()),
    path("drafts/<id>/restore", RestoreDraft.as_view()),
    path("drafts/<id>/revisions", Revisions.as_view()),
    path("drafts/<id>/revisions/<int:revision>", OneRevision.as_view()),
    path("drafts/<id>/revisions/<int:revision>/restore", RestoreRevision.as_view()),
]
