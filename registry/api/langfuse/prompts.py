"""Langfuse's names, integers and labels, on top of the catalog."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from imprint_client.errors import Conflict, Invalid, NotFound
from imprint_client.references import clean_label
from registry.catalog import aliases, labels
from registry.catalog.access import Access
from registry.catalog.entries import describe_entry
from registry.catalog.publishing import publish
from registry.catalog.resolving import Resolved, resolve_in
from registry.content.includes import MAX_INCLUDES
from registry.content.langfuse import from_content, to_content, with_includes
from registry.database import sql
from registry.database.transactions import writing
from registry.transfer.placing import name_for

DEFAULT_LABEL = "production"

# An entry answers to its aliases, or to its own name if it has none.
_ENTRY = """
    SELECT e.id, e.name, e.type FROM catalog_entryalias a JOIN catalog_entry e ON e.id = a.entry_id
    WHERE a.registry_id = %s AND a.name = %s AND e.published_at IS NOT NULL
    UNION ALL
    SELECT e.id, e.name, e.type FROM catalog_entry e
    WHERE e.registry_id = %s AND e.name = %s AND e.published_at IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM catalog_entryalias WHERE entry_id = e.id)"""

_NUMBER = """
    SELECT v.number FROM catalog_versionalias a JOIN catalog_version v ON v.id = a.version_id
    WHERE a.entry_id = %s AND a.number = %s"""

_INTEGER_AND_LABELS = """
    SELECT (SELECT max(number) FROM catalog_versionalias WHERE version_id = v.id), l.name
    FROM catalog_version v LEFT JOIN catalog_label l ON l.version_id = v.id WHERE v.id = %s"""


@dataclass
class Found:
    name: str
    resolved: Resolved
    # The integer that was asked for, where several name one version.
    integer: int | None = None

    def as_json(self) -> dict[str, Any]:
        version = self.resolved.version
        rows = sql.rows(_INTEGER_AND_LABELS, version.pk)
        named = sorted(label for _, label in rows if label)
        return {
            "id": version.ref,
            "name": self.name,
            "version": self.integer or rows[0][0],
            **from_content(version.content),
            "labels": [*named, "latest"] if version.entry.latest_id == version.pk else named,
            "tags": version.entry.tags,
            "commitMessage": version.note or None,
            "createdAt": version.published_at,
            "createdBy": version.author,
        }


def find(access: Access, name: str, integer: int | None = None, label: str | None = None) -> Found:
    """`name` may end in `@selector`, which Langfuse's SDKs pass through as they find it."""
    selector = None
    entry = _entry(access, name)
    if entry is None and "@" in name:
        stem, _, selector = name.rpartition("@")
        if entry := _entry(access, stem):
            name = stem
    if entry is None:
        raise NotFound("entry_not_found", f"No prompt is published as {name!r} in {access.registry.slug}.")
    entry_id, entry_name, kind = entry
    if kind != "prompt":
        raise NotFound("entry_not_found", f"{name} is a decision schema, which Langfuse's API cannot carry.")
    if sum(given is not None for given in (selector, integer, label)) > 1:
        raise Invalid("invalid_request", "Give one of a version, a label and an @selector.")
    if integer is not None:
        numbers = sql.rows(_NUMBER, entry_id, integer) if integer <= aliases.MAX_INTEGER else []
        if not numbers:
            raise NotFound("version_not_found", f"{name} has no version {integer}.")
        selector = numbers[0][0]
    elif selector is None:
        selector = _as_label(name, DEFAULT_LABEL if label is None else label)
    return Found(name, resolve_in(access, entry_name, selector), integer)


def create(access: Access, asked: dict[str, Any]) -> Found:
    """All or nothing. Labels and tags are applied even when the text is an existing version's."""
    name = asked["name"]

    @cache
    def reference_for(included: str, by: str, value: str) -> str:
        if reference_for.cache_info().currsize >= MAX_INCLUDES:
            raise Invalid("invalid_content", f"A prompt includes at most {MAX_INCLUDES} others.")
        if by == "version" and not (value.isascii() and value.isdigit()):
            raise Invalid("invalid_content", f"The version of {included!r} must be an integer.")
        found = find(access, included, int(value)) if by == "version" else find(access, included, label=value)
        return f"{found.resolved.version.entry.ref}@{found.resolved.selector.text}"

    with writing():
        if "@" in name and not _entry(access, name) and _entry(access, name.rpartition("@")[0]):
            raise Conflict("name_taken", f"{name!r} already reads as a prompt's name and a selector.")
        content = to_content(asked["type"], with_includes(asked["prompt"], reference_for), asked["config"])
        version = publish(access, name_for(access, name), content, note=asked["commitMessage"] or "").version
        entry = version.entry
        if entry.name != name:
            aliases.add_name(access, entry, name)
        title = name[:200] if entry.name != name and not entry.title else None
        if title or asked["tags"] is not None:
            describe_entry(access, entry.name, title=title, tags=asked["tags"])
        for label in _movable(asked["labels"]):
            labels.move_label(access, entry.name, label, version.number)
        return Found(name, resolve_in(access, entry.name, version.number))


def relabel(
    access: Access, name: str, integer: int, add: list[str] | None, remove: list[str] | None
) -> Found:
    """All or nothing. A label to remove that is on another version stays there."""
    with writing():
        found = find(access, name, integer)
        version = found.resolved.version
        for label in version.labels.filter(name__in=_movable(remove)):
            labels.remove_label(access, version.entry.name, label.name)
        for name in _movable(add):
            labels.move_label(access, version.entry.name, name, version.number)
        return found


def _entry(access: Access, name: str) -> tuple | None:
    if "\0" in name or len(name) > aliases.MAX_NAME:
        return None
    return next(iter(sql.rows(_ENTRY, *(access.registry.pk, name) * 2)), None)


def _as_label(name: str, label: str) -> str:
    try:
        return label if label == "latest" else clean_label(label)
    except Invalid:
        # Read as a selector, the label `v2` would quietly be the range 2.x.
        raise NotFound("version_not_found", f"{name} has no label {label!r}.") from None


def _movable(given: list[str] | None) -> list[str]:
    # Code that copies a version's labels to a new one sends `latest` along with them.
    return [clean_label(label) for label in given or () if label != "latest"]
