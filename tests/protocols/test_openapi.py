"""The OpenAPI document as a whole. The access table checks each call's response against it."""

import json
import re
import subprocess
import sys

from jsonschema import Draft202012Validator

from imprint_client.errors import ErrorCode
from tests.protocols.openapi import document, routes
from tests.releases.support import REPOSITORY
from tests.support.world import choice, prompt


def test_it_describes_every_call_once():
    described = [call["operationId"] for calls in document()["paths"].values() for call in calls.values()]
    views = [view for route, view in routes().items() if route.startswith("api/v1/") and hasattr(view, "cls")]
    calls = sum(len(view.actions.keys() - {"head"}) for view in views)
    assert len(set(described)) == calls


def test_every_reference_leads_somewhere():
    text = json.dumps(document())
    assert (
        set(re.findall(r'"#/components/schemas/([^"]+)"', text)) <= document()["components"]["schemas"].keys()
    )
    # Null would fit both sides of it.
    assert '"oneOf": [{}' not in text


def test_no_schema_carries_the_docstring_of_a_base_class():
    schemas = document()["components"]["schemas"].values()
    descriptions = [schema["description"] for schema in schemas if "description" in schema]
    assert len(set(descriptions)) == len(descriptions)
    assert not re.search("Django|DRF|msgspec", json.dumps(document()))


def test_no_model_takes_the_name_of_a_serializer():
    from registry.api import spectacular

    from_serializers = spectacular.SchemaGenerator().get_schema(public=True)["components"]["schemas"]
    assert from_serializers.items() <= document()["components"]["schemas"].items()


def test_it_lists_the_error_codes():
    assert set(document()["components"]["schemas"]["ErrorCode"]["enum"]) == set(ErrorCode)


def test_published_content_is_typed_and_a_drafts_is_not():
    def fits(component, content):
        schema = document()["components"]["schemas"][component]["properties"]["content"]
        return Draft202012Validator({**schema, "components": document()["components"]}).is_valid(content)

    assert fits("Version", prompt("Hi")) and fits("Version", choice("a", "b"))
    assert not fits("Version", prompt(3)) and not fits("Version", choice("a"))
    assert fits("Draft", prompt(3)) and not fits("Draft", "Hi")


def test_loading_the_views_does_not_import_the_generator():
    code = "import sys, registry.api.urls; print(any('spectacular' in name for name in sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", f"import django; django.setup(); {code}"],
        env={"DJANGO_SETTINGS_MODULE": "tests.settings", "PYTHONPATH": f"{REPOSITORY}:{REPOSITORY}/client"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "False\n", done.stderr
