"""Evaluations: starting one, following it, and reading its cases."""

from functools import partial
from typing import Any, get_args

from django.db.models.functions import Coalesce, Length
from django.http import HttpResponseBase
from rest_framework.fields import ChoiceField, DictField, FloatField, IntegerField, ListField, empty
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.evaluation.tally import Change, Verdict
from registry.api.base import RegistryViewSet, ViewSet
from registry.api.openapi import DOWNLOADS, operation, page_of
from registry.api.permissions import HasEvaluationPermission
from registry.api.serializers import Flag, Json, Serializer, Text, Time, extended
from registry.catalog.access import Access, RegistryPermission
from registry.evaluations import reports, results, starting
from registry.evaluations.candidates import default_baseline, find_candidate
from registry.evaluations.models import Evaluation, Source, Status
from registry.evaluations.staleness import out_of_date
from registry.evaluations.starting import Choice, Options
from registry.responses import JSON, download

VERDICTS = get_args(Verdict)
CASE_SIZE = (
    Length("cells_text")
    + Length("checks_text")
    + Length("expected")
    + Coalesce(Length("example__inputs_text"), 0)
)


class ChoiceSerializer(Serializer):
    """A side on a provider of its own. A plain text stands for `version`."""

    version = Text(max_length=512, help_text="A selector, or `draft:ID`.")
    provider = Text(default=None, allow_null=True, max_length=100)

    def run_validation(self, data: Any = empty) -> Any:
        return super().run_validation({"version": data} if isinstance(data, str) else data)


class BudgetSerializer(Serializer):
    tokens = IntegerField(default=starting.DEFAULT_TOKENS, min_value=1, max_value=starting.MOST_TOKENS)
    cost = FloatField(default=None, allow_null=True, min_value=0, help_text="Needs the providers' prices.")


class SpentSerializer(Serializer):
    tokens = IntegerField(help_text="Judges included, and reused answers not.")
    cost = FloatField()


class EvaluationRequestSerializer(Serializer):
    candidate = ChoiceSerializer()
    baseline = ChoiceSerializer(
        required=False,
        allow_null=True,
        help_text="By default `production`, or else the version that a draft follows. Null for none.",
    )
    others = ListField(child=ChoiceSerializer(), default=list, max_length=starting.MOST_SIDES - 2)
    provider = Text(default=None, allow_null=True, max_length=100)
    judge = Text(default=None, allow_null=True, max_length=100)
    vars()["source"] = ChoiceField(Source.values, default=Source.EXAMPLES.value)
    budget = BudgetSerializer(default=dict)
    fresh = Flag(default=False, help_text="Ask the model again, even where an earlier answer is kept.")


class DifferenceSerializer(Serializer):
    cases = IntegerField(help_text="Those that count on both sides.")
    better = IntegerField()
    worse = IntegerField()
    change = FloatField(allow_null=True, help_text="Of the share that passes, from -1 to 1.")
    interval = ListField(child=FloatField(), allow_null=True, help_text="Null while the cases are too few.")


class EvaluationSideSerializer(Serializer):
    vars()["label"] = Text()
    selector = Text(source="side.selector")
    version = Text(source="side.number")
    contentHash = Text(source="side.content_hash")
    provider = Text(source="side.provider")
    model = Text(allow_null=True)
    passed = IntegerField()
    total = IntegerField(help_text="The cases that passed or failed. The next three kinds do not count.")
    unchecked = IntegerField(help_text="With a reply, and nothing to hold it to.")
    unanswered = IntegerField(help_text="The provider or the judge failed.")
    skipped = IntegerField(help_text="Their inputs, or what they expect, do not fit this side.")
    reused = IntegerField(source="totals.reused", help_text="Replies that were not paid for again.")
    tokens = IntegerField(source="totals.tokens")
    cost = FloatField(source="totals.cost", allow_null=True)
    latencyMs = IntegerField(source="mean_milliseconds", allow_null=True, help_text="The mean.")
    grades = DictField(source="mean_grades", child=FloatField(), help_text="The mean of each rubric.")
    matrix = DictField(source="totals.matrix", help_text="For each expected decision, those that were given.")
    difference = DifferenceSerializer(allow_null=True)
    verdict = ChoiceField(VERDICTS)
    summary = Text(source="headline")


class EvaluationSerializer(Serializer):
    id = Text()
    entry = Text(source="entry.ref")
    url = Text()
    vars()["source"] = Text()
    status = ChoiceField(Status.values)
    reason = Text(help_text="Why it stopped, or what it is waiting for.")
    cases = IntegerField(source="total")
    finished = IntegerField(source="tally.finished")
    verdict = ChoiceField(VERDICTS, source="report.candidate.verdict")
    candidate = EvaluationSideSerializer(source="report.candidate")
    baseline = EvaluationSideSerializer(source="report.baseline", allow_null=True)
    others = EvaluationSideSerializer(source="report.others", many=True)
    outOfDate = ListField(
        child=Text(),
        required=False,
        help_text="What has changed since. Left out in a list and while it runs.",
    )
    budget = BudgetSerializer()
    spent = SpentSerializer()
    startedBy = Text(source="started_by")
    createdAt = Time(source="created_at")
    endedAt = Time(source="ended_at", allow_null=True)


class CaseQuerySerializer(Serializer):
    show = ChoiceField(list(results.FILTERS), default="all")
    format = ChoiceField(["json", "csv", "jsonl"], default="json")


class EvaluationCaseSerializer(Serializer):
    id = IntegerField()
    example = IntegerField(allow_null=True)
    inputs = Json(allow_null=True)
    expected = Text(allow_null=True)
    expect = DictField()
    change = ChoiceField(get_args(Change), allow_null=True)
    sides = ListField(
        child=DictField(), help_text="The baseline's result first. Empty until the case has run."
    )


def _listed(request: Request, evaluation: Evaluation, **more: Any) -> Any:
    return extended(
        evaluation,
        report=reports.Report(evaluation),
        url=request.build_absolute_uri(evaluation.get_absolute_url()),
        budget={"tokens": evaluation.token_limit, "cost": evaluation.cost_limit},
        spent={"tokens": evaluation.tokens_spent, "cost": round(evaluation.cost_spent, 9)},
        **more,
    )


def _whole(request: Request, access: Access, evaluation: Evaluation) -> Any:
    if evaluation.status == Status.RUNNING:
        # That reads every example, and a run is asked for again and again.
        return _listed(request, evaluation)
    return _listed(request, evaluation, outOfDate=out_of_date(access, evaluation))


class EntryEvaluationViewSet(RegistryViewSet):
    permission = RegistryPermission.EDIT

    @operation({200: EvaluationSerializer, 201: EvaluationSerializer}, EvaluationRequestSerializer)
    def evaluate(self, request: Request, registry: str, name: str) -> Response:
        """Starts a run on the server. The same one that is under way is joined, with status 200."""
        body = self.body
        sides = [side for side in (self._baseline(name), body["candidate"], *body["others"]) if side]
        choices = [Choice(side["version"], side.get("provider") or body["provider"]) for side in sides]
        options = Options(body["source"], body["judge"], fresh=body["fresh"], **body["budget"])
        evaluation, created = starting.start(self.access, name, choices, options)
        return self.respond(_whole(request, self.access, evaluation), 201 if created else 200)

    @operation(page_of(EvaluationSerializer))
    def list_evaluations(self, request: Request, registry: str, name: str) -> Response:
        """Newest first."""
        return self.paginate(
            reports.list_evaluations(self.access, name), "-created_at", partial(_listed, request)
        )

    def _baseline(self, name: str) -> dict[str, Any] | None:
        body = self.body
        if body["source"] == Source.LOG:
            if body.get("baseline"):
                raise Invalid(
                    ErrorCode.INVALID_REQUEST, "A replay takes no baseline: the log is its baseline."
                )
            return None
        if "baseline" not in body:
            source = find_candidate(self.access, name, body["candidate"]["version"]).source
            body["baseline"] = (selector := default_baseline(source)) and {"version": selector}
        if body["others"] and not body["baseline"]:
            raise Invalid(ErrorCode.INVALID_REQUEST, "Give a baseline to compare the other sides with.")
        return body["baseline"]


class EvaluationViewSet(ViewSet):
    permission_classes = [HasEvaluationPermission]
    access: Access
    evaluation: Evaluation

    @operation(EvaluationSerializer)
    def get_evaluation(self, request: Request, id: str) -> Response:
        return self.respond(_whole(request, self.access, self.evaluation))

    @operation({(200, JSON): page_of(EvaluationCaseSerializer), **DOWNLOADS}, query=CaseQuerySerializer)
    def list_evaluation_cases(self, request: Request, id: str) -> HttpResponseBase:
        """`format=csv` or `jsonl` streams every match."""
        found, form = (
            results.list_results(self.access, self.evaluation, self.query["show"]),
            self.query["format"],
        )
        if form != "json":
            return download(results.export(self.evaluation, found, form), "evaluation", form)
        return self.paginate(found, "id", partial(results.result_json, self.evaluation), CASE_SIZE)

    @operation(EvaluationSerializer)
    def stop_evaluation(self, request: Request, id: str) -> Response:
        """What has run is kept, and starting it again pays only for the rest."""
        return self.respond(_whole(request, self.access, starting.stop(self.access, self.evaluation)))
