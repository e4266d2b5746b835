"""An entry's examples, and the checks that hold for all of them."""

from typing import Any

from django.db.models.functions import Length
from msgspec import UNSET
from rest_framework.fields import DictField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_core.evaluation.cases import Checks
from imprint_core.models import to_json
from imprint_core.providers.answers import typed_outcome
from registry.api.base import RegistryViewSet
from registry.api.openapi import operation, page_of
from registry.api.serializers import Json, Serializer, Text
from registry.catalog.access import RegistryPermission
from registry.evaluations.checks import checks_of, read_checks, replace_checks, revision_of
from registry.evaluations.examples import Examples, NewExample, examples_of
from registry.evaluations.expectations import Expects
from registry.evaluations.limits import MAX_EXAMPLES, errors_at
from registry.evaluations.models import Example

LISTED_CHANGES = 100


class ViewSerializer(Serializer):
    draft = Text(default=None, help_text="A draft's id. Its inputs and its names for options then hold.")


class ExpectationSerializer(Serializer):
    expected = Json(required=False, allow_null=True, help_text="A decision, or a prompt's whole reply.")
    expect = Json(Checks, required=False, allow_null=True, help_text="The example's own checks.")


class ExampleSerializer(ExpectationSerializer):
    id = IntegerField(read_only=True)
    inputs = DictField()


class AddExamplesSerializer(Serializer):
    examples = ListField(child=ExampleSerializer(), max_length=MAX_EXAMPLES)


class ExampleChangeSerializer(Serializer):
    id = IntegerField()
    place = Text(help_text="Where it stands in the request, such as examples[3].")
    before = ExpectationSerializer()
    after = ExpectationSerializer()


class ExamplesAddedSerializer(Serializer):
    added = IntegerField()
    known = IntegerField(help_text="Examples whose inputs were there already.")
    changed = IntegerField(help_text="Of those, how many expected something else.")
    changes = ListField(child=ExampleChangeSerializer(), help_text=f"The first {LISTED_CHANGES} of those.")


class EntryChecksSerializer(Serializer):
    expect = Json(Checks, help_text="The checks that hold for every example.")
    revision = Text(required=False, help_text="As it was read. Needed to replace checks that are there.")


class ExampleViewSet(RegistryViewSet):
    permission = RegistryPermission.EDIT

    @operation(page_of(ExampleSerializer), query=ViewSerializer)
    def list_examples(self, request: Request, registry: str, name: str) -> Response:
        examples = examples_of(self.access, name, self.query["draft"])
        size = Length("inputs_text") + Length("checks_text") + Length("expected")
        return self.paginate(examples.rows, "id", lambda example: _example(examples, example), size)

    @operation(ExamplesAddedSerializer, AddExamplesSerializer, query=ViewSerializer)
    def add_examples(self, request: Request, registry: str, name: str) -> Response:
        """All or none. Inputs that are there already take what is given, and keep what is not."""
        examples = examples_of(self.access, name, self.query["draft"])
        given = [_new(each, f"examples[{place}]") for place, each in enumerate(self.body["examples"])]
        added, known, changes, _ = examples.add(given)
        listed = [
            {
                "id": change.example_id,
                "place": change.place,
                "before": _expects(examples, change.before),
                "after": _expects(examples, change.after),
            }
            for change in changes[:LISTED_CHANGES]
        ]
        return self.respond({"added": added, "known": known, "changed": len(changes), "changes": listed})

    @operation(ExampleSerializer, ExpectationSerializer, query=ViewSerializer)
    def change_example(self, request: Request, registry: str, name: str, id: int) -> Response:
        """Changes only the fields that it names. A null erases one."""
        examples, body = examples_of(self.access, name, self.query["draft"]), self.body
        checks = _checks(body["expect"]) if "expect" in body else None
        return self.respond(_example(examples, examples.change(id, body.get("expected", UNSET), checks)))

    @operation({204: None})
    def remove_example(self, request: Request, registry: str, name: str, id: int) -> Response:
        examples_of(self.access, name).remove(id)
        return Response(status=204)

    @operation(EntryChecksSerializer)
    def get_checks(self, request: Request, registry: str, name: str) -> Response:
        return self.respond(_entry_checks(checks_of(self.access, name)))

    @operation(EntryChecksSerializer, EntryChecksSerializer)
    def set_checks(self, request: Request, registry: str, name: str) -> Response:
        """Replaces the checks that hold for all of the entry's examples."""
        checks, revision = read_checks(self.body["expect"]), self.body.get("revision")
        return self.respond(_entry_checks(replace_checks(self.access, name, checks, revision)))


def _new(given: dict[str, Any], place: str) -> NewExample:
    with errors_at(place):
        return NewExample(given["inputs"], given.get("expected"), place, _checks(given.get("expect")))


def _checks(value: Any) -> Checks:
    return Checks() if value is None else read_checks(value)


def _example(examples: Examples, example: Example) -> dict[str, Any]:
    return {"id": example.pk, "inputs": example.inputs, **_expects(examples, examples.expects(example))}


def _expects(examples: Examples, expects: Expects) -> dict[str, Any]:
    expected, checks = expects
    kind = examples.content.get("kind", "") if expected in ("true", "false") else ""
    typed = typed_outcome(kind, expected) if expected else None
    return {"expected": typed, "expect": None if checks.blank else to_json(checks)}


def _entry_checks(checks: Checks) -> dict[str, Any]:
    return {"expect": to_json(checks), "revision": revision_of(checks)}
