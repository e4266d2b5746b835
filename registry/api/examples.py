"""An entry's examples, and the checks that hold for all of them."""

from rest_framework.fields import DictField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.base import RegistryViewSet
from registry.api.openapi import operation, page_of
from registry.api.serializers import Json, Serializer
from registry.catalog.access import RegistryPermission
from registry.evaluations.examples import MAX_EXAMPLES, Case, examples_of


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
