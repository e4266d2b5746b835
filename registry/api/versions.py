"""An entry's versions, withdrawals, labels, differences and callers."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_core.content.cautions import cautions
from registry.api.base import RegistryView
from registry.api.openapi import CONTENT, list_of, operation
from registry.api.pagination import PageQuerySerializer, list_response
from registry.api.serializers import Flag, Json, Objects, Serializer, Text, Time, extended
from registry.catalog import inclusions, labels, usage, withdrawals
from registry.catalog.access import RegistryPermission
from registry.catalog.comparing import compare_sides, find_side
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
    type = serializers.ChoiceField(EntryType.values, source="entry.type")
    version = Text(source="number")
    contentHash = Text(source="content_hash")
    withdrawn = Flag()
    withdrawalReason = serializers.SerializerMethodField()
    author = Text()
    note = Text(allow_blank=True)
    publishedAt = Time(source="published_at")

    def get_withdrawalReason(self, version: Version) -> str | None:
        return version.withdrawal.reason if version.withdrawn else None

    def get_fields(self) -> dict[str, Any]:
        # Last in subclasses too, because it is long.
        return super().get_fields() | {"content": CanonicalJson(CONTENT, source="canonical")}


class ListedVersionSerializer(VersionSerializer):
    labels = serializers.SerializerMethodField()

    def get_labels(self, version: Version) -> list[str]:
        return [label.name for label in version.labels.all()]


class PublishedSerializer(VersionSerializer):
    created = Flag(help_text="False when this content was published before.")
    warnings = Objects(required=False, help_text="What is allowed in the content, but probably not meant.")


class AcceptanceSerializer(Serializer):
    acceptBreaking = Flag(default=False)


class PublishOptionsSerializer(AcceptanceSerializer):
    note = Text(default="", allow_blank=True, max_length=MAX_NOTE)


class PublishRequestSerializer(PublishOptionsSerializer):
    content = Json(CONTENT, allow_null=True, help_text="An optional field that is null or empty is dropped.")
    version = Text(default=None, allow_null=True)


def published_response(published: Published) -> Response:
    warnings = {"warnings": found} if (found := cautions(published.version.content)) else {}
    version = extended(published.version, created=published.created, **warnings)
    return Response(PublishedSerializer(version).data, 201 if published.created else 200)


class VersionListView(RegistryView):
    permission_by_method = {"POST": RegistryPermission.PUBLISH}

    @operation("listVersions", list_of(ListedVersionSerializer), query=[PageQuerySerializer])
    def get(self, request: Request, registry: str, name: str) -> Response:
        """Highest first."""
        return self.paginate(list_versions(self.access, name), "-position", ListedVersionSerializer)

    @operation("publish", {200: PublishedSerializer, 201: PublishedSerializer}, PublishRequestSerializer)
    def post(self, request: Request, registry: str, name: str) -> Response:
        """Publishes content. With no number, it takes the smallest bump that the changes need."""
        data = self.body(PublishRequestSerializer)
        return published_response(
            publish(self.access, name, data["content"], data["version"], data["note"], data["acceptBreaking"])
        )


class WithdrawalRequestSerializer(Serializer):
    reason = Text(max_length=MAX_NOTE)


class WithdrawnVersionSerializer(VersionSerializer):
    changes = Objects(help_text="What may break for the callers who go back to the version beneath it.")
    includedBy = serializers.ListField(child=Text(), help_text="The versions that go on serving its text.")


class WithdrawalView(RegistryView):
    permission = RegistryPermission.PUBLISH

    @operation("withdraw", WithdrawnVersionSerializer, WithdrawalRequestSerializer)
    def put(self, request: Request, registry: str, name: str, version: str) -> Response:
        """Takes a version out of ranges and `latest`. It still resolves by number or fingerprint."""
        gone = withdrawals.withdraw(self.access, name, version, **self.body(WithdrawalRequestSerializer))
        includers = inclusions.includers(self.access, [gone.pk]).named
        refs = [each.ref for includer in includers for each in includer.versions]
        breaks = withdrawals.withdrawal_breaks(self.access, gone)
        return Response(WithdrawnVersionSerializer(extended(gone, changes=breaks, includedBy=refs)).data)

    @operation("restore", VersionSerializer, query=[AcceptanceSerializer])
    def delete(self, request: Request, registry: str, name: str, version: str) -> Response:
        """`acceptBreaking` may be in the query or in a JSON body."""
        in_query = request.query_params.get("acceptBreaking") == "true"
        accepted = in_query or self.body(AcceptanceSerializer)["acceptBreaking"]
        return Response(VersionSerializer(withdrawals.restore(self.access, name, version, accepted)).data)


class ExpectedVersionSerializer(Serializer):
    expected = Text(
        required=False, allow_null=True, help_text="The version that it is on now; null for none."
    )


class LabelRequestSerializer(ExpectedVersionSerializer, AcceptanceSerializer):
    version = Text()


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
    acceptedBreaking = serializers.ListField(source="detail.acceptedBreaking", child=Text(), required=False)
    wentBackOver = serializers.ListField(source="detail.wentBackOver", child=Text(), required=False)
    by = Text(source="actor_name")
    time = Time()


class LabelListView(RegistryView):
    @operation("listLabels", list_of(LabelSerializer), query=[PageQuerySerializer])
    def get(self, request: Request, registry: str, name: str) -> Response:
        return self.paginate(labels.list_labels(self.access, name), "name", LabelSerializer)


class LabelHistoryView(RegistryView):
    @operation("listLabelMoves", list_of(LabelMoveSerializer), query=[PageQuerySerializer])
    def get(self, request: Request, registry: str, name: str) -> Response:
        return self.paginate(labels.label_history(self.access, name), "-id", LabelMoveSerializer)


class LabelView(RegistryView):
    permission = RegistryPermission.PUBLISH

    @operation("moveLabel", MovedLabelSerializer, LabelRequestSerializer)
    def put(self, request: Request, registry: str, name: str, label: str) -> Response:
        data = self.body(LabelRequestSerializer)
        expected = data.get("expected", labels.Unchecked.ANYWHERE)
        moved = labels.move_label(self.access, name, label, data["version"], expected, data["acceptBreaking"])
        return Response(MovedLabelSerializer(extended(moved.label, changes=moved.breaks)).data)

    @operation("removeLabel", {204: None}, query=[ExpectedVersionSerializer])
    def delete(self, request: Request, registry: str, name: str, label: str) -> Response:
        """`expected` may be in the query or in a JSON body."""
        data = self.query(ExpectedVersionSerializer) | self.body(LabelRemovalSerializer)
        expected = data.get("expected", data.get("version", labels.Unchecked.ANYWHERE))
        labels.remove_label(self.access, name, label, expected)
        return Response(status=204)


class SidesSerializer(Serializer):
    to = Text(help_text="A selector, or `draft:ID`.")
    vars()["from"] = Text(help_text="A selector, or `draft:ID`.")


class ComparisonSerializer(SidesSerializer):
    bump = Text(allow_null=True)
    changes = Objects()
    text = Objects()


class CompareView(RegistryView):
    @operation("compare", ComparisonSerializer, query=[SidesSerializer])
    def get(self, request: Request, registry: str, name: str) -> Response:
        query = self.query(SidesSerializer)
        old, new = (find_side(self.access, name, query[side]) for side in ("from", "to"))
        return Response(compare_sides(old, new))


class CallerSerializer(Serializer):
    key = Text(source="key.name")
    selector = Text()
    protocol = serializers.ChoiceField(Protocol.values)
    version = Text(source="version.number")
    count = serializers.IntegerField()
    lastSeen = Time(source="last_seen")


class CallerListView(RegistryView):
    permission = RegistryPermission.OBSERVE

    @operation("listCallers", list_of(CallerSerializer))
    def get(self, request: Request, registry: str, name: str) -> Response:
        """Which keys asked for which selector in the last 30 days, and what they got last."""
        return list_response(usage.callers(self.access, get_entry(self.access, name)), CallerSerializer)
