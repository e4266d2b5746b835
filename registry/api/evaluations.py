"""Before publishing: trying a draft, an entry's examples, and trials over many cases."""

from typing import Any

from rest_framework.fields import ChoiceField, DictField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.base import DraftViewSet, RegistryViewSet
from registry.api.openapi import operation, page_of
from registry.api.serializers import Json, Serializer, Text
from registry.catalog.access import RegistryPermission
from registry.database.threads import in_thread
from registry.evaluations import side_by_side, trial_reports, trials
from registry.evaluations.examples import MAX_EXAMPLES, Case, examples_of
from registry.evaluations.models import Source
from registry.responses import Deferred, deferred_json


class ExpectationSerializer(Serializer):
    expected = Json(default=None, allow_null=True)


class ExampleSerializer(Serializer):
    id = IntegerField(read_only=True)
    expected = Json(default=None, allow_null=True)
    inputs = DictField()


class AddExamplesSerializer(Serializer):
    examples = ListField(child=ExampleSerializer(), max_length=MAX_EXAMPLES)


class ExamplesAddedSerializer(Serializer):
    added = IntegerField()
    known = IntegerField(help_text="Cases whose inputs were there already.")
    changed = IntegerField(help_text="Of those, how many expected something else.")


class OnProviderSerializer(Serializer):
    provider = Text(default=None, allow_null=True, max_length=100)


class TryRequestSerializer(OnProviderSerializer):
    inputs = Json(default=dict)


class TryResultSerializer(Serializer):
    provider = Text()
    draft = DictField(help_text="A decision, a prompt's `messages` and reply, or `error`.")
    published = DictField(allow_null=True)


class TrialRequestSerializer(OnProviderSerializer):
    vars()["source"] = ChoiceField(Source.values, default=Source.EXAMPLES.value)


class TrialSerializer(Serializer):
    id = IntegerField()
    vars()["source"] = Text()
    revision = IntegerField()
    provider = Text()
    published = Text(allow_null=True)
    done = IntegerField()
    total = IntegerField()
    result = DictField(allow_null=True)


class ExampleViewSet(RegistryViewSet):
    permission = RegistryPermission.EDIT

    @operation(page_of(ExampleSerializer))
    def list_examples(self, request: Request, registry: str, name: str) -> Response:
        examples = examples_of(self.access, name)
        return self.paginate(examples.rows, "id", examples.as_json)

    @operation(ExamplesAddedSerializer, AddExamplesSerializer)
    def add_examples(self, request: Request, registry: str, name: str) -> Response:
        """All or none. A case whose inputs are there already only changes what is expected."""
        examples, given = examples_of(self.access, name), enumerate(self.body["examples"])
        return self.respond(examples.add([Case(**case, place=f"examples[{place}]") for place, case in given]))

    @operation(ExampleSerializer, ExpectationSerializer)
    def change_example(self, request: Request, registry: str, name: str, id: int) -> Response:
        examples = examples_of(self.access, name)
        return self.respond(examples.as_json(examples.expect(id, self.body["expected"])))

    @operation({204: None})
    def remove_example(self, request: Request, registry: str, name: str, id: int) -> Response:
        examples_of(self.access, name).remove(id)
        return Response(status=204)


class TrialViewSet(DraftViewSet):
    @operation(TryResultSerializer, TryRequestSerializer)
    def try_draft(self, request: Request, id: str) -> Deferred:
        """Runs the draft and the published version on the same inputs. Nothing is logged."""
        runner = side_by_side.set_up(self.access, self.draft, self.body["provider"])
        return deferred_json(side_by_side.try_inputs, runner, self.body["inputs"])

    @operation({200: TrialSerializer, 201: TrialSerializer}, TrialRequestSerializer)
    def start_trial(self, request: Request, id: str) -> Response:
        """Lines up the examples, or the latest logged decisions. Nothing runs until the trial is advanced.

        If the same trial is under way, the answer is that one, with status 200.
        """
        trial, created = trials.start(self.access, self.draft, **self.body)
        return self.respond(trial_reports.report(self.access, trial), 201 if created else 200)

    @operation(TrialSerializer)
    def advance_trial(self, request: Request, id: str, trial: int) -> Deferred:
        """Runs the next cases. Call it until `result` is there."""
        step = trials.next_step(self.access, trials.find_trial(self.access, self.draft, trial))

        async def advance() -> Any:
            await trials.advance(step)
            return TrialSerializer.dump(await in_thread(trial_reports.report, self.access, step.trial))

        return deferred_json(advance)
