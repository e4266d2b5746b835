"""How Langfuse's SDKs read each version of a prompt, and which version a text of theirs is."""

from typing import Any

from imprint_client import templates
from imprint_core.content import langfuse, mustache
from registry.catalog.access import Access
from registry.catalog.entries import record_change
from registry.catalog.models import Draft, Entry, Reading, Version
from registry.database import sql
from registry.events.audit import Action

# How many versions with the text and config that were sent are compared in full, last first.
_CANDIDATES = 20

_ADD = "INSERT INTO catalog_reading (version_id, entry_id, digest, mustache) VALUES (%s, %s, %s, %s)"
_IS_MUSTACHE = "SELECT 1 FROM catalog_reading WHERE version_id = %s AND mustache"
_BENEATH = (
    "SELECT id FROM catalog_version v WHERE entry_id = %s AND position < %s {} ORDER BY position DESC LIMIT 1"
)
_STANDING = "AND NOT EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = v.id)"
_FOLLOWS_MUSTACHE = f"""
    SELECT 1 FROM catalog_reading WHERE mustache
    AND version_id = coalesce(%s, ({_BENEATH.format(_STANDING)}), ({_BENEATH.format("")}))"""
_WITH_DIGEST = """
    SELECT version_id FROM catalog_reading WHERE entry_id = %s AND digest = %s
    ORDER BY version_id DESC LIMIT %s"""


def add(version: Version, content: dict[str, Any], as_mustache: bool | None, draft: Draft | None) -> None:
    """For a new version. Unless its source says, it reads as its draft's base or the version beneath does."""
    if content["type"] != "prompt":
        return
    if as_mustache is None:
        place = version.entry_id, version.position
        as_mustache = bool(sql.rows(_FOLLOWS_MUSTACHE, draft.base_id if draft else None, *place, *place))
    sql.rows(_ADD, version.pk, version.entry_id, langfuse.digest(content), as_mustache)


def is_mustache(version: Version) -> bool:
    return bool(sql.rows(_IS_MUSTACHE, version.pk))


def run_sections(access: Access, version: Version) -> bool:
    """Makes a version Mustache if the JavaScript SDKs are refused it. No other reading ever changes."""
    if not any(mustache.section(text) for _, text in templates.texts(version.content)):
        return False
    changed = Reading.objects.filter(version=version, mustache=False).update(mustache=True)
    if changed:
        record_change(access, version.entry, Action.VERSION_MARKED, version.ref, {"syntax": "mustache"})
    return bool(changed)


def fetched_version(entry: Entry, content: dict[str, Any]) -> Version | None:
    """The version of which this is the Langfuse form. It may hold more, such as defaults."""
    found = [pk for (pk,) in sql.rows(_WITH_DIGEST, entry.pk, langfuse.digest(content), _CANDIDATES)]
    candidates = Version.objects.filter(pk__in=found).select_related("withdrawal").defer("typed")
    same = [each for each in candidates.order_by("-pk") if langfuse.is_form_of(content, each.content)]
    return min(same, key=lambda each: each.withdrawn, default=None)
