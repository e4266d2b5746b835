"""Importing into a registry, and exporting one."""

from typing import Any

from django.http import FileResponse
from rest_framework.fields import ChoiceField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.base import RegistryViewSet
from registry.api.openapi import operation
from registry.api.serializers import Flag, Json, Serializer, Text
from registry.catalog.access import RegistryPermission
from registry.transfer.batches import ENVELOPE, MOST_ITEMS
from registry.transfer.exporting import export_zip
from registry.transfer.importing import import_items
from registry.transfer.importing.previews import new_preview
from registry.transfer.items import ACCEPT_BREAKING, CHANGES, ITEM_SCHEMA, OVERWRITE, STATUSES, Options


class ImportSerializer(Serializer):
    # The importer checks each item, so that a malformed one is refused alone.
    items = ListField(child=Json(ITEM_SCHEMA, allow_null=True), max_length=2 * MOST_ITEMS)
    dryRun = Flag(default=False)
    overwrite = Flag(default=False, help_text="Where both sides have changed, take the source's.")
    acceptBreaking = Flag(default=False, help_text="Move callers here across breaking changes.")
    label: Any = Text(default="", max_length=200, help_text="A label for each source's latest version.")
    preview = Text(
        default="",
        max_length=30,
        help_text="From a dry run. If an entry has changed since, the answer is 409 `stale_preview`.",
    )


class ImportOutcomeSerializer(Serializer):
    source: Any = Text()
    status = ChoiceField(STATUSES)
    ref = Text(allow_blank=True)
    message = Text(allow_blank=True)
    warning = Flag(help_text="It went in, but not as its source has it.")
    change = ChoiceField(CHANGES, allow_blank=True, help_text="What its new version is.")
    differences = Json(allow_null=True, help_text="In a dry run or a conflict: as comparing gives them.")
    remedies = ListField(
        child=ChoiceField([OVERWRITE, ACCEPT_BREAKING]),
        help_text="The fields of the request that would overrule what was held back.",
    )


class ImportedSerializer(Serializer):
    results = ImportOutcomeSerializer(many=True)
    preview = Text(required=False, help_text="Of a dry run. Send it back to apply only what was shown.")


class TransferViewSet(RegistryViewSet):
    @operation(ImportedSerializer, ImportSerializer, permission=RegistryPermission.PUBLISH, envelope=ENVELOPE)
    def import_items(self, request: Request, registry: str) -> Response:
        """Publishes items in order, and answers for each. One that is refused holds up no other."""
        data = self.body
        options = Options(
            data["dryRun"], data["overwrite"], data["acceptBreaking"], data["preview"], data["label"]
        )
        preview = {"preview": options.preview or new_preview()} if options.dry_run else {}
        return self.respond({"results": import_items(self.access, data["items"], options), **preview})

    @operation({(200, "application/zip"): {"type": "string", "format": "binary"}})
    def export_registry(self, request: Request, registry: str) -> FileResponse:
        """Every published version, as a zip file that an import takes."""
        name = f"{self.access.registry.slug}-export.zip"
        return FileResponse(export_zip(self.access), as_attachment=True, filename=name)
