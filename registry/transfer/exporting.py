"""Writes a registry's published versions, as they are at one moment, in the files of `export_format`."""

import tempfile
import zipfile
from collections.abc import Iterator
from itertools import groupby
from typing import IO, Any

from imprint_client.errors import ErrorCode, Forbidden
from imprint_core.content import langfuse
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.lineage import Lineage, Names, followed_by
from registry.catalog.models import (
    EntryAlias,
    EntryType,
    Label,
    LangfuseMetadata,
    Version,
    VersionAlias,
    Withdrawal,
)
from registry.database.transactions import snapshot
from registry.transfer import export_format
from registry.transfer.export_format import CHANGED_AT, CHECKSUM, ENTRIES, ENTRY, FORMAT, MANIFEST, document
from registry.transfer.importing.baselines import all_changed_at


def require_export(access: Access) -> None:
    access.require(RegistryPermission.READ)
    if not (access.actor.user or access.actor.key or access.actor.operator):
        raise Forbidden(ErrorCode.FORBIDDEN, "Sign in, or send an API key, to export a registry.")


def export_zip(access: Access) -> IO[bytes]:
    """A temporary file, so that a slow download keeps no transaction open."""
    require_export(access)
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    with snapshot(), zipfile.ZipFile(file, "w") as archive:
        for path, text in _files(access):
            # ZipInfo has a fixed date, so the same registry gives the same bytes.
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o644 << 16
            archive.writestr(member, text, zipfile.ZIP_DEFLATED, 1)
    file.seek(0)
    return file


def _files(access: Access) -> Iterator[tuple[str, str]]:
    registry = access.registry
    here = {"version__entry__registry": registry}
    entries = {entry.pk: entry for entry in registry.entries.all()}
    # The first is the one by which Langfuse's API lists the entry.
    aliases = _grouped(EntryAlias.objects.filter(registry=registry), "entry_id", "name", order="pk")
    integers = _grouped(VersionAlias.objects.filter(**here), "version_id", "number")
    labels = _grouped(Label.objects.filter(**here), "version_id", "name")
    reasons = dict(Withdrawal.objects.filter(**here).values_list("version_id", "reason"))
    changed_at = all_changed_at(registry, list(entries.values()))
    mustache = set(LangfuseMetadata.objects.filter(**here, mustache=True).values_list("version", flat=True))
    names = []
    # In the order of publication, which is the order in which the breaking-change check passed them.
    versions = Version.objects.filter(entry__registry=registry).order_by("entry_id", "pk").iterator(50)
    for entry_id, published in groupby(versions, lambda version: version.entry_id):
        entry, listed = entries[entry_id], []
        folder = f"{ENTRIES}/{entry.name}/"
        lineage = Lineage(entry)
        for version in published:
            written = export_format.split_content(version.content, version.number)
            if version.typed:
                written |= export_format.split_content(version.typed_content, f"{version.number}-typed")
            yield from ((folder + name, text) for name, text in written.items())
            described = {
                "version": version.number,
                "contentHash": version.content_hash,
                "note": version.note,
                "author": version.author,
                "publishedAt": version.published_at.isoformat(),
                "integers": integers.get(version.pk),
                "labels": labels.get(version.pk),
                "withdrawn": reasons.get(version.pk),
                "acceptBreaking": version.accepted_break,
                "renames": _renames(lineage, version),
            }
            listed.append(_filled(described))
            if version.pk in mustache or langfuse.presumed_mustache(version.content) is not False:
                listed[-1]["mustache"] = version.pk in mustache
        about = {"title": entry.title, "description": entry.description, "tags": entry.tags}
        about |= {"aliases": aliases.get(entry.pk), "versions": listed, CHANGED_AT: changed_at[entry.pk]}
        about = _filled(about)
        yield folder + ENTRY, document(about | {CHECKSUM: export_format.entry_checksum(about)})
        names.append(entry.name)
    yield MANIFEST, document({"format": FORMAT, "registry": registry.slug, "entries": sorted(names)})


def _renames(lineage: Lineage, version: Version) -> dict[str, str]:
    """Since the version that it will follow when the versions are imported in their order."""
    if lineage.entry.type != EntryType.DECISION or not lineage.has_renames:
        return {}
    follows = followed_by(lineage.entry.versions.filter(pk__lt=version.pk), version.number)
    return Names(lineage, version).renames_from(Names(lineage, follows))


def _grouped(rows: Any, key: str, value: str, order: str = "") -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = {}
    for owner, _, each in sorted(rows.values_list(key, order or value, value)):
        found.setdefault(owner, []).append(each)
    return found


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
