"""Drafts, their earlier revisions, and those that were discarded."""

from datetime import datetime
from functools import partial

from rest_framework.fields import DictField, IntegerField, SerializerMethodField, UUIDField
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_core.compare.contents import compare
from registry.api.base import DraftViewSet, RegistryViewSet
from registry.api.openapi import DRAFT_CONTENT, operation, page_of
from registry.api.serializers import Json, Serializer, Text, Time, extended
from registry.api.versions import PUBLISHED, PublishOptionsSerializer, published_response, renames_field
from registry.catalog import drafts, recovery, revisions
from registry.catalog.access import RegistryPermission
from registry.catalog.drafts import draft_json
from registry.catalog.models import ClosedDraft


class DraftTime(Time):
    """Written like a draft's own `savedAt`: to the microsecond, and with +00:00."""

    def to_representation(self, value: datetime) -> str:
        return value.isoformat()


class ProblemSerializer(Serializer):
    path = Text(allow_blank=True)
    message = Text()
    line = IntegerField(required=False, help_text="For a fault in a template.")


class TagSerializer(Serializer):
    path = Text()
    line = IntegerField()
    tag = Text()


class DraftSerializer(Serializer):
    """Takes `draft_json`, which the refusal of a stale revision carries too."""

    id = UUIDField()
    entry = Text()
    version = Text()
    revision = IntegerField()
    savedBy = Text()
    savedAt = Time()
    problems = ProblemSerializer(many=True, help_text="What keeps it from being published.")
    unrenderedTags = TagSerializer(many=True, help_text="Logic that publishing would ask about.")
    warnings = ProblemSerializer(many=True, help_text="What may be published, but is probably not meant.")
    content = Json(DRAFT_CONTENT)


class DraftFieldsSerializer(Serializer):
    version = Text(source="number", default=None, allow_null=True)
    content = Json(DRAFT_CONTENT, default=None, allow_null=True)
    renames = renames_field()


class OpenRequestSerializer(DraftFieldsSerializer):
    vars()["from"] = Text(default=None, allow_null=True, help_text="The version to copy; else the latest.")


class SaveRequestSerializer(DraftFieldsSerializer):
    revision = IntegerField(help_text="The revision that this edit started from.")


class DiscardRequestSerializer(Serializer):
    revision = IntegerField(required=False)


class DraftPublishRequestSerializer(PublishOptionsSerializer):
    revision = IntegerField(help_text="The revision that was reviewed.")


class ListedRevisionSerializer(Serializer):
    revision = IntegerField()
    version = Text(source="number")
    savedBy = Text(source="saved_by")
    savedAt = DraftTime(source="saved_at")
    restoredFrom = IntegerField(source="restored_from", allow_null=True)


class RevisionSerializer(ListedRevisionSerializer):
    content = Json(DRAFT_CONTENT)
    differences = DictField(help_text="`bump`, `changes` and `text`, as `compare` gives them.")


class RevisionQuerySerializer(Serializer):
    vars()["from"] = IntegerField(default=None, help_text="To compare with; else the one kept before it.")


class RestoreRevisionRequestSerializer(Serializer):
    revision = IntegerField(help_text="The draft's current revision, which this replaces.")


class DiscardedDraftSerializer(Serializer):
    id = UUIDField()
    entry = SerializerMethodField()
    version = Text(source="number")
    discardedBy = Text(source="closed_by")
    discardedAt = DraftTime(source="closed_at")

    def get_entry(self, closed: ClosedDraft) -> str:
        return f"{closed.registry.slug}/{closed.name}"


class DiscardedQuerySerializer(Serializer):
    name = Text(default=None, help_text="Only the drafts of this entry.")


class RestoreDraftRequestSerializer(Serializer):
    name = Text(default=None, help_text="Another name, if the entry went with the draft and lost its own.")


class DraftListViewSet(RegistryViewSet):
    permission = RegistryPermission.EDIT

    @operation(page_of(DraftSerializer))
    def list_drafts(self, request: Request, registry: str, name: str) -> Response:
        found = drafts.list_drafts(self.access, name)
        return self.paginate(found, "number", partial(draft_json, self.access))

    @operation({201: DraftSerializer}, OpenRequestSerializer)
    def open_draft(self, request: Request, registry: str, name: str) -> Response:
        data = self.body
        draft = drafts.open_draft(
            self.access, name, data["number"], data["from"], data["content"], data["renames"]
        )
        return self.respond(draft_json(self.access, draft), 201)

    @operation(page_of(DiscardedDraftSerializer), query=DiscardedQuerySerializer)
    def list_discarded_drafts(self, request: Request, registry: str) -> Response:
        """Last discarded first."""
        return self.paginate(drafts.list_discarded(self.access, self.query["name"]), "-closed_at")


class OpenDraftViewSet(DraftViewSet):
    @operation(DraftSerializer)
    def get_draft(self, request: Request, id: str) -> Response:
        return self.respond(draft_json(self.access, self.draft))

    @operation(DraftSerializer, SaveRequestSerializer)
    def save_draft(self, request: Request, id: str) -> Response:
        """Saves even invalid content. A stale revision is refused with the current draft."""
        return self.respond(draft_json(self.access, drafts.save_draft(self.access, self.draft, **self.body)))

    @operation({204: None}, DiscardRequestSerializer, DiscardRequestSerializer)
    def discard_draft(self, request: Request, id: str) -> Response:
        """`revision` may be in the query or in a JSON body. A discarded draft can be restored."""
        drafts.discard_draft(self.access, self.draft, (self.query | self.body).get("revision"))
        return Response(status=204)

    @operation(PUBLISHED, DraftPublishRequestSerializer, permission=RegistryPermission.PUBLISH)
    def publish_draft(self, request: Request, id: str) -> Response:
        """Publishes exactly the revision that was seen, and closes the draft."""
        return published_response(drafts.publish_draft(self.access, self.draft, **self.body))

    @operation(DraftSerializer, RestoreRevisionRequestSerializer)
    def restore_draft_revision(self, request: Request, id: str, revision: int) -> Response:
        """Saves that revision's content as a new revision. What it replaces is kept."""
        draft = drafts.restore_revision(self.access, self.draft, self.body["revision"], revision)
        return self.respond(draft_json(self.access, draft))


class HistoryViewSet(DraftViewSet):
    finds_closed = True

    @operation(page_of(ListedRevisionSerializer))
    def list_draft_revisions(self, request: Request, id: str) -> Response:
        """Newest first. A draft that was published or discarded has them too."""
        return self.paginate(revisions.list_revisions(self.access, self.draft), "-revision")

    @operation({204: None})
    def erase_draft_revisions(self, request: Request, id: str) -> Response:
        """Erases an open draft's earlier revisions, or all of a closed draft. It takes an admin."""
        recovery.erase_history(self.access, self.draft)
        return Response(status=204)

    @operation(RevisionSerializer, query=RevisionQuerySerializer)
    def get_draft_revision(self, request: Request, id: str, revision: int) -> Response:
        found = revisions.get_revision(self.access, self.draft, revision)
        earlier = self.query["from"]
        other = None if earlier is None else revisions.get_revision(self.access, self.draft, earlier)
        before, renames = revisions.compared_with(self.access, self.draft, found, other)
        return self.respond(extended(found, differences=compare(before, found.content, renames)))

    @operation(DraftSerializer, RestoreDraftRequestSerializer)
    def restore_draft(self, request: Request, id: str) -> Response:
        """Brings a discarded draft back. If its number was taken meanwhile, it gets the next free one."""
        draft = recovery.bring_back(self.access, self.draft, self.body["name"])
        return self.respond(draft_json(self.access, draft))
