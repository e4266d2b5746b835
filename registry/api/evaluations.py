"""Before publishing: trying a draft, an entry's examples, and trials over many cases."""

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.api.fields import Json, PageQuery, Shape, Text
from registry.api.legacy import View
from registry.api.openapi import list_of, operation
from registry.api.versions import ENTRY
from registry.catalog.access import RegistryPermission
from registry.catalog.drafts import access_draft
from registry.database.threads import in_thread
from registry.decisions.models import Source
from registry.evaluations import side_by_side, trial_reports, trials
from registry.evaluations.examples import MAX_EXAMPLES, Case, examples_of
from registry.responses import Deferred, json_response, no_content


class Expectation(Shape):
    expected = Json(default=None, allow_null=True)


class NewExample(Expectation):
    inputs = serializers.DictField()


class ExampleAnswer(NewExample):
    id = serializers.IntegerField()


class AddExamples(Shape):
    examples = serializers.ListField(child=NewExample(), max_length=MAX_EXAMPLES)


class ExamplesAdded(Shape):
    added = serializers.IntegerField()
    known = serializers.IntegerField(help_text="Cases whose inputs were there already.")
    changed = serializers.IntegerField(help_text="Of those, how many expected something else.")


class OnProvider(Shape):
    provider = Text(default=None, allow_null=True, max_length=100)


class TryRequest(OnProvider):
    inputs = Json(default=dict)


class TryAnswer(Shape):
    provider = Text()
    draft = serializers.DictField(help_text="A decision, a prompt's reply, or `error`.")
    published = serializers.DictField(allow_null=True)


class TrialRequest(OnProvider):
    vars()["source"] = serializers.ChoiceField(Source.values, default=Source.EXAMPLES.value)


class TrialAnswer(Shape):
    id = serializers.IntegerField()
    vars()["source"] = Text()
    revision = serializers.IntegerField()
    provider = Text()
    published = Text(allow_null=True)
    done = serializers.IntegerField()
    total = serializers.IntegerField()
    result = serializers.DictField(allow_null=True)


class Examples(View):
    permission = RegistryPermission.EDIT

    @operation("listExamples", list_of(ExampleAnswer), query=[PageQuery])
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        examples = examples_of(self.access, name)
        return self.page(examples.rows, "id", examples.as_json)

    @operation("addExamples", ExamplesAdded, AddExamples)
    def post(self, request: HttpRequest, name: str) -> HttpResponse:
        """All or none. A case whose inputs are there already only changes what is expected."""
        examples = examples_of(self.access, name)
        given = enumerate(self.body(AddExamples)["examples"])
        return json_response(
            examples.add([Case(**case, place=f"examples[{place}]") for place, case in given])
        )


class OneExample(View):
    permission = RegistryPermission.EDIT

    @operation("changeExample", ExampleAnswer, Expectation)
    def patch(self, request: HttpRequest, name: str, id: int) -> HttpResponse:
        examples = examples_of(self.access, name)
        return json_response(examples.as_json(examples.expect(id, self.body(Expectation)["expected"])))

    @operation("removeExample", {204: None})
    def delete(self, request: HttpRequest, name: str, id: int) -> HttpResponse:
        examples_of(self.access, name).remove(id)
        return no_content()


class Try(View):
    @operation("tryDraft", TryAnswer, TryRequest)
    def post(self, request: HttpRequest, id: str) -> HttpResponse:
        """Runs the draft and the published version on the same inputs. Nothing is logged."""
        access, draft = access_draft(self.actor, id)
        asked = self.body(TryRequest)
        runner = side_by_side.set_up(access, draft, asked["provider"])

        async def finish() -> HttpResponse:
            return json_response(await side_by_side.try_inputs(runner, asked["inputs"]))

        return Deferred(finish)


class Trials(View):
    @operation("startTrial", {200: TrialAnswer, 201: TrialAnswer}, TrialRequest)
    def post(self, request: HttpRequest, id: str) -> HttpResponse:
        """Lines up the examples, or the latest logged decisions. Nothing runs until the trial is advanced.

        If the same trial is under way, the answer is that one, with status 200.
        """
        access, draft = access_draft(self.actor, id)
        trial, created = trials.start(access, draft, **self.body(TrialRequest))
        return json_response(trial_reports.report(access, trial), 201 if created else 200)


class OneTrial(View):
    @operation("advanceTrial", TrialAnswer)
    def post(self, request: HttpRequest, id: str, trial: int) -> HttpResponse:
        """Runs the next cases. Call it until `result` is there."""
        access, draft = access_draft(self.actor, id)
        step = trials.next_step(access, trials.find_trial(access, draft, trial))

        async def finish() -> HttpResponse:
            await trials.advance(step)
            return json_response(await in_thread(trial_reports.report, access, step.trial))

        return Deferred(finish)


urlpatterns = [
    path(f"{ENTRY}/examples", Examples.as_view()),
    path(f"{ENTRY}/examples/<int:id>", OneExample.as_view()),
    path("drafts/<id>/try", Try.as_view()),
    path("drafts/<id>/trials", Trials.as_view()),
    path("drafts/<id>/trials/<int:trial>", OneTrial.as_view()),
]
