"""An entry's versions, withdrawals, labels, differences and callers."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from imprint_core.content.cautions import cautions
from registry.api.answers import VersionAnswer, list_bytes, version_bytes
from registry.api.fields import Flag, Json, PageQuery, Shape, Text, Time
from registry.api.legacy import View, whole_list
from registry.api.openapi import list_of, operation
from registry.catalog import inclusions, labels, usage, withdrawals
from registry.catalog.access import RegistryPermission
from registry.catalog.comparing import compare_sides, find_side
from registry.catalog.entries import get_entry
from registry.catalog.models import Label, Protocol
from registry.catalog.publishing import Published, publish
from registry.catalog.resolving import list_versions
from registry.responses import json_response, no_content

MAX_NOTE = 10_000


def _objects(meaning: str, required: bool = True) -> serializers.ListField:
    return serializers.ListField(child=serializers.DictField(), help_text=meaning, required=required)


class Acceptance(Shape):
    acceptBreaking = Flag(default=False)


class PublishOptions(Acceptance):
    note = Text(default="", allow_blank=True, max_length=MAX_NOTE)


class PublishRequest(PublishOptions):
    content = Json(allow_null=True)
    version = Text(default=None, allow_null=True)


class PublishAnswer(VersionAnswer):
    created = Flag(help_text="False when this content was published before.")
    warnings = _objects("What is allowed in the content, but probably not meant.", required=False)


class ListedVersion(VersionAnswer):
    labels = serializers.ListField(child=Text())


def published_response(published: Published) -> HttpResponse:
    version = published.version
    warnings = {"warnings": found} if (found := cautions(version.content)) else {}
    body = version_bytes(version, created=published.created, **warnings)
    return json_response(body, 201 if published.created else 200)


class Versions(View):
    @operation("listVersions", list_of(ListedVersion), query=[PageQuery])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        """Highest first."""
        versions, following = self.page_of(list_versions(self.access, name), "-position")
        items = [version_bytes(each, labels=[label.name for label in each.labels.all()]) for each in versions]
        return json_response(list_bytes(items, next=following))

    @operation("publish", {200: PublishAnswer, 201: PublishAnswer}, PublishRequest)
    def post(self, request: HttpRequest, name: str) -> HttpResponse:
        """Publishes content. With no number, it takes the smallest bump that the changes need."""
        self.access.require(RegistryPermission.PUBLISH)
        asked = self.body(PublishRequest)
        return published_response(
            publish(
                self.access, name, asked["content"], asked["version"], asked["note"], asked["acceptBreaking"]
            )
        )


class WithdrawalRequest(Shape):
    reason = Text(max_length=MAX_NOTE)


class WithdrawalAnswer(VersionAnswer):
    changes = _objects("What may break for the callers who go back to the version beneath it.")
    includedBy = serializers.ListField(child=Text(), help_text="The versions that go on serving its text.")


class Withdrawal(View):
    permission = RegistryPermission.PUBLISH

    @operation("withdraw", WithdrawalAnswer, WithdrawalRequest)
    def put(self, request: HttpRequest, name: str, version: str) -> HttpResponse:
        """Takes a version out of ranges and `latest`. It still resolves by number or fingerprint."""
        gone = withdrawals.withdraw(self.access, name, version, self.body(WithdrawalRequest)["reason"])
        includers = inclusions.includers(self.access, [gone.pk]).named
        references = [each.ref for includer in includers for each in includer.versions]
        breaks = withdrawals.withdrawal_breaks(self.access, gone)
        return json_response(version_bytes(gone, changes=breaks, includedBy=references))

    @operation("restore", VersionAnswer, query=[Acceptance])
    def delete(self, request: HttpRequest, name: str, version: str) -> HttpResponse:
        """`acceptBreaking` may be in the query or in a JSON body."""
        accepted = request.GET.get("acceptBreaking") == "true" or self.body(Acceptance)["acceptBreaking"]
        return json_response(version_bytes(withdrawals.restore(self.access, name, version, accepted)))


class Expectation(Shape):
    expected = Text(
        required=False, allow_null=True, help_text="The version that it is on now; null for none."
    )


class LabelRequest(Expectation, Acceptance):
    version = Text()


class LabelRemoval(Expectation):
    version = Text(required=False, help_text="The same as `expected`.")


class LabelAnswer(Shape):
    label = Text()  # type: ignore[assignment]
    version = Text()
    movedAt = Time()


class MovedLabel(LabelAnswer):
    changes = _objects("What may break for those who ask for the label.")


class LabelMove(Shape):
    label = Text()  # type: ignore[assignment]
    to = Text(allow_null=True)
    by = Text()
    time = Time()
    vars()["from"] = Text(allow_null=True)


def _label(label: Label) -> dict[str, Any]:
    return {"label": label.name, "version": label.version.number, "movedAt": label.moved_at}


class Labels(View):
    @operation("listLabels", list_of(LabelAnswer), query=[PageQuery])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        return self.page(labels.list_labels(self.access, name), "name", _label)


class LabelHistory(View):
    @operation("listLabelMoves", list_of(LabelMove), query=[PageQuery])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        moves = labels.label_history(self.access, name)
        return self.page(moves, "-id", lambda move: {**move.detail, "by": move.actor_name, "time": move.time})


class OneLabel(View):
    permission = RegistryPermission.PUBLISH

    @operation("moveLabel", MovedLabel, LabelRequest)
    def put(self, request: HttpRequest, name: str, label: str) -> HttpResponse:
        asked = self.body(LabelRequest)
        expected = asked.get("expected", labels.Unchecked.ANYWHERE)
        moved = labels.move_label(
            self.access, name, label, asked["version"], expected, asked["acceptBreaking"]
        )
        return json_response({**_label(moved.label), "changes": moved.breaks})

    @operation("removeLabel", {204: None}, query=[Expectation])
    def delete(self, request: HttpRequest, name: str, label: str) -> HttpResponse:
        """`expected` may be in the query or in a JSON body."""
        asked = self.query(Expectation) | self.body(LabelRemoval)
        expected = asked.get("expected", asked.get("version", labels.Unchecked.ANYWHERE))
        labels.remove_label(self.access, name, label, expected)
        return no_content()


class Sides(Shape):
    to = Text(help_text="A selector, or `draft:ID`.")
    vars()["from"] = Text(help_text="A selector, or `draft:ID`.")


class Comparison(Sides):
    bump = Text(allow_null=True)
    changes = serializers.ListField(child=serializers.DictField())
    text = serializers.ListField(child=serializers.DictField())


class Compare(View):
    @operation("compare", Comparison, query=[Sides])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        asked = self.query(Sides)
        old, new = (find_side(self.access, name, asked[side]) for side in ("from", "to"))
        return json_response(compare_sides(old, new))


class Caller(Shape):
    key = Text()
    selector = Text()
    protocol = serializers.ChoiceField(Protocol.values)
    version = Text()
    count = serializers.IntegerField()
    lastSeen = Time()


class Callers(View):
    permission = RegistryPermission.OBSERVE

    @operation("listCallers", list_of(Caller))
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        """Which keys asked for which selector in the last 30 days, and what they got last."""
        return whole_list(
            {
                "key": each.key.name,
                "selector": each.selector,
                "protocol": each.protocol,
                "version": each.version.number,
                "count": each.count,
                "lastSeen": each.last_seen,
            }
            for each in usage.callers(self.access, get_entry(self.access, name))
        )


ENTRY = "registries/<registry>/entries/<name>"

urlpatterns = [
    path(f"{ENTRY}/versions", Versions.as_view()),
    path(f"{ENTRY}/versions/<version>/withdrawal", Withdrawal.as_view()),
    path(f"{ENTRY}/labels", Labels.as_view()),
    path(f"{ENTRY}/labels/<label>", OneLabel.as_view()),
    path(f"{ENTRY}/label-history", LabelHistory.as_view()),
    path(f"{ENTRY}/compare", Compare.as_view()),
    path(f"{ENTRY}/callers", Callers.as_view()),
]
