"""Importing into a registry, and exporting one."""

from django.http import FileResponse, HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.api.fields import Flag, Json, Shape, Text
from registry.api.legacy import View
from registry.api.openapi import operation
from registry.catalog.access import RegistryPermission
from registry.responses import json_response
from registry.transfer import batches
from registry.transfer.exporting import export_zip
from registry.transfer.importing import import_items
from registry.transfer.items import ACCEPT_BREAKING, CHANGES, ITEM, OVERWRITE, STATUSES, Options
from registry.transfer.previews import new_preview


class ItemField(Json):
    # The importer checks each item against this schema, so that a malformed one is refused alone.
    _spectacular_annotation = {"field": ITEM}


class ImportRequest(Shape):
    items = serializers.ListField(child=ItemField(allow_null=True), max_length=2 * batches.MOST_ITEMS)
    dryRun = Flag(default=False)
    overwrite = Flag(default=False, help_text="Where both sides have changed, take the source's.")
    acceptBreaking = Flag(default=False, help_text="Move callers here across breaking changes.")
    preview = Text(
        default="",
        max_length=30,
        help_text="From a dry run. If an entry has changed since, the answer is 409 `stale_preview`.",
    )


class ImportOutcome(Shape):
    source = Text()  # type: ignore[assignment]
    status = serializers.ChoiceField(STATUSES)
    ref = Text(allow_blank=True)
    message = Text(allow_blank=True)
    warning = Flag(help_text="It went in, but not as its source has it.")
    change = serializers.ChoiceField(CHANGES, allow_blank=True, help_text="What its new version is.")
    differences = Json(allow_null=True, help_text="In a dry run or a conflict: as comparing gives them.")
    remedies = serializers.ListField(
        child=serializers.ChoiceField([OVERWRITE, ACCEPT_BREAKING]),
        help_text="The fields of the request that would overrule what was held back.",
    )


class ImportAnswer(Shape):
    results = ImportOutcome(many=True)
    preview = Text(required=False, help_text="Of a dry run. Send it back to apply only what was shown.")


class Import(View):
    permission = RegistryPermission.PUBLISH
    envelope = batches.ENVELOPE

    @operation("importItems", ImportAnswer, ImportRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        """Publishes items in order, and answers for each. One that is refused holds up no other."""
        asked = self.body(ImportRequest)
        options = Options(asked["dryRun"], asked["overwrite"], asked["acceptBreaking"], asked["preview"])
        answer = {"preview": options.preview or new_preview()} if options.dry_run else {}
        outcomes = import_items(self.access, asked["items"], options)
        return json_response({"results": [vars(each) for each in outcomes], **answer})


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
