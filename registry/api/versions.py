"""An entry's versions, withdrawals, labels, differences and callers."""

from typing import Any

from rest_framework.fields import ChoiceField, DictField, IntegerField, ListField, SerializerMethodField
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_core.content.cautions import cautions
from registry.api.base import RegistryViewSet
from registry.api.openapi import CONTENT, list_of, operation, page_of
from registry.api.serializers import Flag, Json, Objects, Serializer, Text, Time, extended
from registry.catalog import includes, labels, usage, withdrawals
from registry.catalog.access import RegistryPermission
from registry.catalog.diffs import compare_sides, find_side
from registry.catalog.entries import get_entry
from registry.catalog.models import EntryType, Protocol, Version
from registry.catalog.publishing import Published, publish
from registry.catalog.resolving import list_versions
from registry.responses import RawJSON

MAX_NOTE = 10_000


class CanonicalJson(Json):
    """Goes into the response as the stored bytes, which keeps their order and saves parsing them."""

    def to_representation(self, canonical: Any) -> Any:
        return RawJSON(canonical.encode())


class VersionSerializer(Serializer):
    ref = Text(help_text="registry/name@version")
    type = ChoiceField(EntryType.values, source="entry.type")
    version = Text(source="number")
    contentHash = Text(source="content_hash")
    withdrawn = Flag()
    withdrawalReason = SerializerMethodField()
    author = Text()
    note = Text(allow_blank=True)
    publishedAt = Time(source="published_at")

    def get_withdrawalReason(self, version: Version) -> str | None:
        return version.withdrawal.reason if version.withdrawn else None

    def get_fields(self) -> dict[str, Any]:
        # Last in subclasses too, because it is long.
        return super().get_fields() | {"content": CanonicalJson(CONTENT, source="canonical")}


class ListedVersionSerializer(VersionSerializer):
    labels = SerializerMethodField()

    def get_labels(self, version: Version) -> list[str]:
        return [label.name for label in version.labels.all()]


class PublishedSerializer(VersionSerializer):
    created = Flag(help_text="False when this content was published before.")
    warnings = Objects(required=False, help_text="What is allowed in the content, but probably not meant.")


class AcceptanceSerializer(Serializer):
    acceptBreaking = Flag(source="accept_breaking", default=False)


def renames_field() -> DictField:
    about = "The options or levels that were renamed, from the old name to the new."
    return DictField(child=Text(), default=None, allow_null=True, help_text=about)


class PublishOptionsSerializer(AcceptanceSerializer):
    note = Text(default="", allow_blank=True, max_length=MAX_NOTE)
    acceptLiteral = Flag(source="accept_literal", default=False, help_text="Keeps unrendered tags as text.")
    renames = renames_field()


class PublishRequestSerializer(PublishOptionsSerializer):
    content = Json(CONTENT, allow_null=True, help_text="An optional field that is null or empty is dropped.")
    version = Text(source="number", default=None, allow_null=True)


class WithdrawalRequestSerializer(Serializer):
    reason = Text(max_length=MAX_NOTE)


class WithdrawnVersionSerializer(VersionSerializer):
    changes = Objects(help_text="What may break for the callers who go back to the version beneath it.")
    includedBy = ListField(child=Text(), help_text="The versions that go on serving its text.")


class ExpectedVersionSerializer(Serializer):
    expected = Text(required=False, allow_null=True, help_text="The version that it is on; null for none.")


class LabelRequestSerializer(ExpectedVersionSerializer, AcceptanceSerializer):
    version = Text(source="selector")


class LabelRemovalSerializer(ExpectedVersionSerializer):
    version = Text(required=False, help_text="The same as `expected`.")


class LabelSerializer(Serializer):
    label: Any = Text(source="name")
    version = Text(source="version.number")
    movedAt = Time(source="moved_at")


class MovedLabelSerializer(LabelSerializer):
    changes = Objects(help_text="What may break for those who ask for the label.")


class LabelMoveSerializer(Serializer):
    label: Any = Text(source="detail.label")
    vars()["from"] = Text(source="detail.from", allow_null=True)
    to = Text(source="detail.to", allow_null=True)
    acceptedBreaking = ListField(source="detail.acceptedBreaking", child=Text(), required=False)
    wentBackOver = ListField(source="detail.wentBackOver", child=Text(), required=False)
    by = Text(source="actor_name")
    time = Time()


class SidesSerializer(Serializer):
    to = Text(help_text="A selector, or `draft:ID`.")
    vars()["from"] = Text(help_text="A selector, or `draft:ID`.")


class ComparisonSerializer(SidesSerializer):
    bump = Text(allow_null=True)
    changes = Objects()
    text = Objects()


class CallerSerializer(Serializer):
    key = Text(source="key.name")
    selector = Text()
    protocol = ChoiceField(Protocol.values)
    version = Text(source="version.number")
    count = IntegerField()
    lastSeen = Time(source="last_seen")


PUBLISHED = {200: PublishedSerializer, 201: PublishedSerializer}


def published_response(published: Published) -> Response:
    warnings = {"warnings": found} if (found := cautions(published.version.content)) else {}
    version = extended(published.version, created=published.created, **warnings)
    return Response(PublishedSerializer.dump(version), 201 if published.created else 200)


class VersionViewSet(RegistryViewSet):
    @operation(page_of(ListedVersionSerializer))
    def list_versions(self, request: Request, registry: str, name: str) -> Response:
        """Highest first."""
        return self.paginate(list_versions(self.access, name), "-position")

    @operation(PUBLISHED, PublishRequestSerializer, permission=RegistryPermission.PUBLISH)
    def publish(self, request: Request, registry: str, name: str) -> Response:
        """Publishes content. With no number, it takes the smallest bump that the changes need."""
        return published_response(publish(self.access, name, **self.body))

    @operation(WithdrawnVersionSerializer, WithdrawalRequestSerializer, permission=RegistryPermission.PUBLISH)
    def withdraw(self, request: Request, registry: str, name: str, version: str) -> Response:
        """Takes a version out of ranges and `latest`. It still resolves by number or fingerprint."""
        gone = withdrawals.withdraw(self.access, name, version, self.body["reason"])
        includers = includes.includers(self.access, [gone.pk]).named
        refs = [each.ref for includer in includers for each in includer.versions]
        breaks = withdrawals.withdrawal_breaks(self.access, gone)
        return self.respond(extended(gone, changes=breaks, includedBy=refs))

    @operation(VersionSerializer, AcceptanceSerializer, AcceptanceSerializer, RegistryPermission.PUBLISH)
    def restore(self, request: Request, registry: str, name: str, version: str) -> Response:
        """`acceptBreaking` may be in the query or in a JSON body."""
        accepted = request.query_params.get("acceptBreaking") == "true" or self.body["accept_breaking"]
        return self.respond(withdrawals.restore(self.access, name, version, accepted))

    @operation(ComparisonSerializer, query=SidesSerializer)
    def compare(self, request: Request, registry: str, name: str) -> Response:
        old, new = (find_side(self.access, name, self.query[side]) for side in ("from", "to"))
        return Response(compare_sides(old, new))

    @operation(list_of(CallerSerializer), permission=RegistryPermission.OBSERVE)
    def list_callers(self, request: Request, registry: str, name: str) -> Response:
        """Which keys asked for which selector in the last 30 days, and what they got last."""
        return self.respond_all(usage.callers(self.access, get_entry(self.access, name)))

    @operation(page_of(LabelSerializer))
    def list_labels(self, request: Request, registry: str, name: str) -> Response:
        return self.paginate(labels.list_labels(self.access, name), "name")

    @operation(page_of(LabelMoveSerializer))
    def list_label_moves(self, request: Request, registry: str, name: str) -> Response:
        return self.paginate(labels.label_history(self.access, name), "-id")

    @operation(MovedLabelSerializer, LabelRequestSerializer, permission=RegistryPermission.PUBLISH)
    def move_label(self, request: Request, registry: str, name: str, label: str) -> Response:
        moved = labels.move_label(self.access, name, label, **self.body)
        return self.respond(extended(moved.label, changes=moved.breaks))

    @operation({204: None}, LabelRemovalSerializer, ExpectedVersionSerializer, RegistryPermission.PUBLISH)
    def remove_label(self, request: Request, registry: str, name: str, label: str) -> Response:
        """`expected` may be in the query or in a JSON body."""
        data = self.query | self.body
        labels.remove_label(self.access, name, label, data.get("expected", data.get("version", ...)))
        return Response(status=204)
