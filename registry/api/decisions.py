"""Deciding, the decision log, reports from gateways, and statistics."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from rest_framework import serializers

from imprint_client.errors import ErrorCode, Invalid
from registry.api import evaluations
from registry.api.fields import Json, PageQuery, Shape, Text, Time, validated
from registry.api.legacy import View
from registry.api.openapi import list_of, operation
from registry.api.versions import ENTRY
from registry.decisions import deciding, log, reports, statistics
from registry.decisions.downloads import log_download
from registry.responses import Deferred, json_response


class DecideRequest(Shape):
    schema = Text(help_text="A reference, such as support/route@^1.")
    inputs = Json(default=dict)
    provider = Text(default=None, allow_null=True, max_length=100)


class DecidedWith(Shape):
    ref = Text()
    version = Text()
    contentHash = Text()
    requested = Text()


class Decision(Shape):
    id = Text()
    kind = serializers.ChoiceField(["yes_no", "choice", "score"])
    decision = Json(allow_null=True, help_text="true or false, an option's value or a level's label.")
    score = serializers.FloatField(required=False, allow_null=True)
    probabilities = serializers.DictField(child=serializers.FloatField(), allow_null=True)
    confidence = serializers.FloatField(allow_null=True)
    schema = DecidedWith()
    provider = Text(allow_null=True)
    model = Text(allow_null=True)
    latencyMs = serializers.IntegerField(allow_null=True)
    time = Time()


class LoggedDecision(Decision):
    failure = Text(allow_null=True, help_text="The error's code, when there is no decision.")
    vars()["source"] = serializers.ChoiceField(["decided", "reported"])
    caller = Text()
    inputs = Json(allow_null=True)


class Period(Shape):
    since = Time(default=None)
    until = Time(default=None, help_text="Not included.")

    def to_internal_value(self, data: Any) -> Any:
        # A filter that is left blank filters nothing.
        return super().to_internal_value({name: value for name, value in data.items() if value != ""})


class LogQuery(Period):
    schema = Text(default=None, max_length=512, help_text="A reference, or a registry's slug.")
    version = Text(default=None, max_length=512)
    decision = Text(default=None, max_length=1000)
    failed = serializers.BooleanField(default=None, allow_null=True)
    format = serializers.ChoiceField(["json", "csv", "jsonl"], default=None)


class ReportedSchema(Shape):
    ref = Text(max_length=512)
    contentHash = Text(max_length=100)
    version = Text(required=False, help_text="Ignored, so that an answer's `schema` can be passed on whole.")
    requested = Text(required=False, max_length=512)


class ReportedDecision(Shape):
    id = Text(max_length=200)
    schema = ReportedSchema()
    decision = Json()
    time = Time(required=False, allow_null=True)
    confidence = serializers.FloatField(required=False, allow_null=True, min_value=0, max_value=1)
    model = Text(required=False, allow_null=True, max_length=200)
    latencyMs = serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=86_400_000)


class ReportRequest(Shape):
    decisions = serializers.ListField(child=ReportedDecision(), min_length=1, max_length=reports.MAX_REPORTS)


class ReportAnswer(Shape):
    accepted = serializers.IntegerField()
    duplicates = serializers.IntegerField()


class StatisticsQuery(Period):
    interval = serializers.ChoiceField(list(statistics.INTERVALS), default=None)


class DecisionCounts(Shape):
    total = serializers.IntegerField(help_text="Decisions and failures together.")
    failures = serializers.IntegerField()
    decisions = serializers.DictField(child=serializers.IntegerField())


class SeriesPoint(DecisionCounts):
    time = Time()


class VersionStatistics(DecisionCounts):
    version = Text()
    contentHash = Text()
    latencyMs = serializers.DictField(
        child=serializers.FloatField(), allow_null=True, help_text="mean and max."
    )
    series = SeriesPoint(many=True)


class StatisticsAnswer(Shape):
    interval = Text()
    versions = VersionStatistics(many=True)


class Decisions(View):
    max_body = 2**20

    @operation("decide", Decision, DecideRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        """With an `Idempotency-Key` header, a retry returns the first answer."""
        body = self.json()
        if isinstance(body, dict) and isinstance(body.get("schema"), dict):
            message = "A schema cannot be sent inline. Publish it, and send its reference."
            raise Invalid(ErrorCode.INLINE_SCHEMA, message)
        asked = validated(DecideRequest, body)
        retry_key = request.META.get("HTTP_IDEMPOTENCY_KEY")
        call = deciding.prepare(self.actor, asked["schema"], asked["inputs"], asked["provider"], retry_key)
        if isinstance(call, dict):
            return json_response(call)

        async def finish() -> HttpResponse:
            return json_response(await deciding.decide(call))

        return Deferred(finish)

    @operation(
        "listDecisions",
        {
            (200, "application/json"): list_of(LoggedDecision),
            (200, "text/csv"): str,
            (200, "application/x-ndjson"): str,
        },
        query=[LogQuery, PageQuery],
    )
    def get(self, request: HttpRequest) -> HttpResponseBase:
        """Newest first. `format=csv` or `jsonl`, or their `Accept` header, streams every match."""
        asked = self.query(LogQuery)
        accepted = {"text/csv": "csv", "application/x-ndjson": "jsonl", "application/jsonl": "jsonl"}
        form = asked.pop("format") or accepted.get(request.headers.get("Accept", ""), "json")
        schema = asked.pop("schema")
        records = log.search(self.actor, schema, log.Filters(**asked), request.GET.get("organization"))
        if form != "json":
            return log_download(records, form)
        paging = self.query(PageQuery)
        found, cursor = log.page(records, paging.get("cursor"), paging["limit"])
        following = request.GET.copy()
        following["cursor"] = cursor or ""
        link = cursor and request.build_absolute_uri(f"?{following.urlencode()}")
        return json_response({"results": found, "next": link})


class DecisionLog(View):
    @operation("reportDecisions", ReportAnswer, ReportRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        """Logs decisions that the caller made itself, all or none. An id sent twice counts once."""
        return json_response(reports.report(self.actor, self.body(ReportRequest)["decisions"]))


class Statistics(View):
    @operation("getStatistics", StatisticsAnswer, query=[StatisticsQuery])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        asked = self.query(StatisticsQuery)
        interval = asked["interval"] or statistics.default_interval(asked["since"], asked["until"])
        counted = statistics.count_decisions(self.access, name, asked["since"], asked["until"], interval)
        return json_response({"interval": interval, "versions": [counts.as_json() for counts in counted]})


urlpatterns = [
    path("decisions", Decisions.as_view()),
    path("decision-log", DecisionLog.as_view()),
    path(f"{ENTRY}/statistics", Statistics.as_view()),
    *evaluations.urlpatterns,
]
