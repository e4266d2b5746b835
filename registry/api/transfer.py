"""Importing into a registry, and exporting one."""

from django.http import FileResponse, HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.api.base import View
from registry.api.fields import Flag, Json, Shape, Text
from registry.api.openapi import operation
from registry.catalog.access import Need
from registry.responses import json_response
from registry.transfer import batches
from registry.transfer.exporting import export_zip
from registry.transfer.importing import import_items
from registry.transfer.items import ITEM, STATUSES


class ItemField(Json):
    # The importer checks each item against this schema, so that a malformed one is refused alone.
    _spectacular_annotation = {"field": ITEM}


class ImportRequest(Shape):
    items = serializers.ListField(child=ItemField(allow_null=True), max_length=2 * batches.MOST_ITEMS)
    dryRun = Flag(default=False)


class ImportOutcome(Shape):
    source = Text()  # type: ignore[assignment]
    status = serializers.ChoiceField(STATUSES)
    ref = Text(allow_blank=True)
    message = Text(allow_blank=True)
    warning = Flag(help_text="It went in, but not as its source has it.")


class ImportAnswer(Shape):
    results = ImportOutcome(many=True)


class Import(View):
    need = Need.PUBLISH
    envelope = batches.ENVELOPE

    @operation("importItems", ImportAnswer, ImportRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        """Publishes items in order, and answers for each. One that is refused holds up no other."""
        asked = self.body(ImportRequest)
        outcomes = import_items(self.access, asked["items"], asked["dryRun"])
        return json_response({"results": [vars(each) for each in outcomes]})


class Export(View):
    @operation("exportRegistry", {(200, "application/zip"): {"type": "string", "format": "binary"}})
    def get(self, request: HttpRequest) -> FileResponse:
        """Every published version, as a zip file that an import takes."""
        name = f"{self.access.registry.slug}-export.zip"
        return FileResponse(export_zip(self.access), as_attachment=True, filename=name)


urlpatterns = [
    path("registries/<registry>/import", Import.as_view()),
    path("registries/<registry>/export", Export.as_view()),
]
