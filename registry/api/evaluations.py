"""Before publishing: trying a draft, an entry's examples, and trials over many cases."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.base import DraftView, RegistryView
from registry.api.openapi import list_of, operation
from registry.api.pagination import PageQuerySerializer
from registry.api.serializers import Json, Serializer, Text
from registry.catalog.access import RegistryPermission
from registry.database.threads import in_thread
from registry.evaluations import side_by_side, trial_reports, trials
from registry.evaluations.examples import MAX_EXAMPLES, Case, examples_of
from registry.evaluations.models import Source
from registry.responses import Deferred, deferred_json


class ExpectationSerializer(Serializer):
    expected = Json(default=None, allow_null=True)


class NewExampleSerializer(ExpectationSerializer):
    inputs = serializers.DictField()


class ExampleSerializer(Serializer):
    id = serializers.IntegerField()
    inputs = serializers.DictField()
    expected = Json(allow_null=True)


class AddExamplesSerializer(Serializer):
    examples = serializers.ListField(child=NewExampleSerializer(), max_length=MAX_EXAMPLES)


class ExamplesAddedSerializer(Serializer):
    added = serializers.IntegerField()
    known = serializers.IntegerField(help_text="Cases whose inputs were there already.")
    changed = serializers.IntegerField(help_text="Of those, how many expected something else.")


class OnProviderSerializer(Serializer):
    provider = Text(default=None, allow_null=True, max_length=100)


class TryRequestSerializer(OnProviderSerializer):
    inputs = Json(default=dict)


class TryResultSerializer(Serializer):
    provider = Text()
    draft = serializers.DictField(help_text="A decision, a prompt's reply, or `error`.")
    published = serializers.DictField(allow_null=True)


class TrialRequestSerializer(OnProviderSerializer):
    vars()["source"] = serializers.ChoiceField(Source.values, default=Source.EXAMPLES.value)


class TrialSerializer(Serializer):
    id = serializers.IntegerField()
    vars()["source"] = Text()
    revision = serializers.IntegerField()
    provider = Text()
    published = Text(allow_null=True)
    done = serializers.IntegerField()
    total = serializers.IntegerField()
    result = serializers.DictField(allow_null=True)


class ExampleListView(RegistryView):
    permission = RegistryPermission.EDIT

    @operation("listExamples", list_of(ExampleSerializer), query=[PageQuerySerializer])
    def get(self, request: Request, registry: str, name: str) -> Response:
        examples = examples_of(self.access, name)
        return self.paginate(examples.rows, "id", ExampleSerializer, examples.as_json)

    @operation("addExamples", ExamplesAddedSerializer, AddExamplesSerializer)
    def post(self, request: Request, registry: str, name: str) -> Response:
        """All or none. A case whose inputs are there already only changes what is expected."""
        examples = examples_of(self.access, name)
        given = enumerate(self.body(AddExamplesSerializer)["examples"])
        return Response(examples.add([Case(**case, place=f"examples[{place}]") for place, case in given]))


class ExampleView(RegistryView):
    permission = RegistryPermission.EDIT

    @operation("changeExample", ExampleSerializer, ExpectationSerializer)
    def patch(self, request: Request, registry: str, name: str, id: int) -> Response:
        examples = examples_of(self.access, name)
        example = examples.expect(id, self.body(ExpectationSerializer)["expected"])
        return Response(ExampleSerializer(examples.as_json(example)).data)

    @operation("removeExample", {204: None})
    def delete(self, request: Request, registry: str, name: str, id: int) -> Response:
        examples_of(self.access, name).remove(id)
        return Response(status=204)


class TryView(DraftView):
    @operation("tryDraft", TryResultSerializer, TryRequestSerializer)
    def post(self, request: Request, id: str) -> Deferred:
        """Runs the draft and the published version on the same inputs. Nothing is logged."""
        data = self.body(TryRequestSerializer)
        runner = side_by_side.set_up(self.access, self.draft, data["provider"])
        return deferred_json(side_by_side.try_inputs, runner, data["inputs"])


class TrialListView(DraftView):
    @operation("startTrial", {200: TrialSerializer, 201: TrialSerializer}, TrialRequestSerializer)
    def post(self, request: Request, id: str) -> Response:
        """Lines up the examples, or the latest logged decisions. Nothing runs until the trial is advanced.

        If the same trial is under way, the answer is that one, with status 200.
        """
        trial, created = trials.start(self.access, self.draft, **self.body(TrialRequestSerializer))
        return Response(trial_reports.report(self.access, trial), 201 if created else 200)


class TrialView(DraftView):
    @operation("advanceTrial", TrialSerializer)
    def post(self, request: Request, id: str, trial: int) -> Deferred:
        """Runs the next cases. Call it until `result` is there."""
        step = trials.next_step(self.access, trials.find_trial(self.access, self.draft, trial))

        async def advance() -> Any:
            await trials.advance(step)
            return await in_thread(trial_reports.report, self.access, step.trial)

        return deferred_json(advance)
