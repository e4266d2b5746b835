"""Deciding, the decision log, reports from gateways, and statistics."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from rest_framework.fields import BooleanField, ChoiceField, DictField, FloatField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from imprint_client.errors import ErrorCode, Invalid
from registry.api.base import OpenViewSet, RegistryViewSet
from registry.api.openapi import DOWNLOADS, operation, page_of
from registry.api.pagination import PageQuerySerializer
from registry.api.serializers import Json, Serializer, Text, Time
from registry.decisions import deciding, log, reports, statistics
from registry.responses import JSON, deferred_json, download


class DecideRequestSerializer(Serializer):
    schema = Text(help_text="A reference, such as support/route@^1.")
    inputs = Json(default=dict)
    provider = Text(default=None, allow_null=True, max_length=100)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data.get("schema"), dict):
            message = "A schema cannot be sent inline. Publish it, and send its reference."
            raise Invalid(ErrorCode.INLINE_SCHEMA, message)
        return super().to_internal_value(data)


class DecidedWithSerializer(Serializer):
    ref = Text()
    version = Text()
    contentHash = Text()
    requested = Text()


class DecisionSerializer(Serializer):
    id = Text()
    kind = ChoiceField(["yes_no", "choice", "score"])
    decision = Json(allow_null=True, help_text="true or false, an option's value or a level's label.")
    score = FloatField(required=False, allow_null=True)
    probabilities = DictField(child=FloatField(), allow_null=True)
    confidence = FloatField(allow_null=True)
    schema = DecidedWithSerializer()
    provider = Text(allow_null=True)
    model = Text(allow_null=True)
    latencyMs = IntegerField(allow_null=True)
    time = Time()


class LoggedDecisionSerializer(DecisionSerializer):
    failure = Text(allow_null=True, help_text="The error's code, when there is no decision.")
    vars()["source"] = ChoiceField(["decided", "reported"])
    caller = Text()
    inputs = Json(allow_null=True)


class PeriodSerializer(Serializer):
    since = Time(default=None)
    until = Time(default=None, help_text="Not included.")

    def to_internal_value(self, data: Any) -> Any:
        # A filter that is left blank filters nothing.
        return super().to_internal_value({name: value for name, value in data.items() if value != ""})


class LogQuerySerializer(PeriodSerializer):
    schema = Text(default=None, max_length=512, help_text="A reference, or a registry's slug.")
    version = Text(default=None, max_length=512)
    decision = Text(default=None, max_length=1000)
    failed = BooleanField(default=None, allow_null=True)
    format = ChoiceField(["json", "csv", "jsonl"], default=None)


class ReportedSchemaSerializer(Serializer):
    ref = Text(max_length=512)
    contentHash = Text(max_length=100)
    version = Text(required=False, help_text="Ignored, so that an answer's `schema` can be passed on whole.")
    requested = Text(required=False, max_length=512)


class ReportedDecisionSerializer(Serializer):
    id = Text(max_length=200)
    schema = ReportedSchemaSerializer()
    decision = Json()
    time = Time(required=False, allow_null=True)
    confidence = FloatField(required=False, allow_null=True, min_value=0, max_value=1)
    model = Text(required=False, allow_null=True, max_length=200)
    latencyMs = IntegerField(required=False, allow_null=True, min_value=0, max_value=86_400_000)


class ReportRequestSerializer(Serializer):
    decisions = ListField(child=ReportedDecisionSerializer(), min_length=1, max_length=reports.MAX_REPORTS)


class ReportResultSerializer(Serializer):
    accepted = IntegerField()
    duplicates = IntegerField()


class StatisticsQuerySerializer(PeriodSerializer):
    interval = ChoiceField(list(statistics.INTERVALS), default=None)


class DecisionCountsSerializer(Serializer):
    total = IntegerField(help_text="Decisions and failures together.")
    failures = IntegerField()
    decisions = DictField(child=IntegerField())


class SeriesPointSerializer(DecisionCountsSerializer):
    time = Time()


class VersionStatisticsSerializer(DecisionCountsSerializer):
    version = Text()
    contentHash = Text()
    latencyMs = DictField(child=FloatField(), allow_null=True, help_text="mean and max.")
    series = SeriesPointSerializer(many=True)


class StatisticsSerializer(Serializer):
    interval = Text()
    versions = VersionStatisticsSerializer(many=True)


LOG_FORMATS = {"text/csv": "csv", "application/x-ndjson": "jsonl", "application/jsonl": "jsonl"}


class DecisionViewSet(OpenViewSet):
    @operation(DecisionSerializer, DecideRequestSerializer, max_body=2**20)
    def decide(self, request: Request) -> HttpResponse:
        """With an `Idempotency-Key` header, a retry returns the first answer."""
        data, retry_key = self.body, request.META.get("HTTP_IDEMPOTENCY_KEY")
        call = deciding.prepare(self.actor, data["schema"], data["inputs"], data["provider"], retry_key)
        return Response(call) if isinstance(call, dict) else deferred_json(deciding.decide, call)

    @operation({(200, JSON): page_of(LoggedDecisionSerializer), **DOWNLOADS}, query=LogQuerySerializer)
    def list_decisions(self, request: Request) -> HttpResponseBase:
        """Newest first. `format=csv` or `jsonl`, or their `Accept` header, streams every match."""
        form = self.query.pop("format") or LOG_FORMATS.get(request.headers.get("Accept", ""), "json")
        schema, organization = self.query.pop("schema"), request.query_params.get("organization")
        records = log.search(self.actor, schema, log.Filters(**self.query), organization)
        if form != "json":
            return download(log.export(records, form), "decisions", form)
        # Many decisions may share a time, so the log has a cursor of its own, on the time and the id.
        paging = PageQuerySerializer.parse(request.query_params)
        found, cursor = log.page(records, paging.get("cursor"), paging["limit"])
        link = cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor)
        return Response({"results": found, "next": link})

    @operation(ReportResultSerializer, ReportRequestSerializer)
    def report_decisions(self, request: Request) -> Response:
        """Logs decisions that the caller made itself, all or none. An id sent twice counts once."""
        return self.respond(reports.report(self.actor, self.body["decisions"]))


class StatisticsViewSet(RegistryViewSet):
    @operation(StatisticsSerializer, query=StatisticsQuerySerializer)
    def get_statistics(self, request: Request, registry: str, name: str) -> Response:
        since, until = self.query["since"], self.query["until"]
        interval = self.query["interval"] or statistics.default_interval(since, until)
        counted = statistics.count_decisions(self.access, name, since, until, interval)
        return Response({"interval": interval, "versions": [counts.as_json() for counts in counted]})
