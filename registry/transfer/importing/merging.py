"""A three-way merge of a file or a row into an entry's latest content, one field at a time."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from django.db.models import Q
from msgspec import UNSET
from msgspec.structs import replace

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Invalid
from imprint_client.templates import ContentJson
from imprint_core import tables
from imprint_core.compare.outline import Outline
from registry.catalog.models import Entry, Version
from registry.catalog.resolving import get_version
from registry.transfer.importing import baselines
from registry.transfer.importing.baselines import Baseline, digest
from registry.transfer.importing.jobs import Job, credited
from registry.transfer.items import CHOOSE_SYNTAX, Item, has_no_declarations, unreadable
from registry.transfer.readers import jinja

CONTENT = "content"

# A text and a list of messages are two forms of one thing, and its syntax is part of what it says.
_FORMS = ("template", "messages")
_TEXT, _TEXT_FIELDS = "text", (*_FORMS, "syntax")
_NOUNS = {"outputSchema": "output schema", "literal": "literal names"}
# SQLite takes a pattern of 50,000 bytes.
_LONGEST_PATTERN = 12_000


class Merged(NamedTuple):
    # What to publish. None if the source is as before, and the entry has moved on.
    content: Any
    # Why publishing it would undo work that was done here.
    conflict: str = ""
    # The version that it gave the last time, if the source has not changed since.
    as_before: Version | None = None
    # A version that matches the item, if there is no baseline.
    recognized: Version | None = None
    # What the report must add if it is published.
    caveat: str = ""


def merge(job: Job, entry: Entry) -> Merged:
    item, base = job.item, Baseline(entry, job.item).value(CONTENT)
    latest = get_version(job.access, job.name, "latest") if entry.latest_id else None
    last = get_version(job.access, job.name, base["version"]) if base else None
    theirs = field_digests(item.content)
    turned = False
    if latest and not (last and base["fields"] == theirs) and (turned := _take_syntax(job, latest)):
        item, theirs = job.item, field_digests(job.item.content)
    if last and base["fields"] == theirs:
        if latest and _matches(latest, item):
            return Merged(latest.typed_content, as_before=latest)
        return Merged(None, as_before=last)
    if latest is None:
        return Merged(item.content)
    ours = field_digests(latest.typed_content)
    given = {_TEXT} if item.is_text_alone else {*theirs, *ours}
    whole = _taking(given, item, latest)
    if last is None:
        known = _find_matching(entry, latest, item)
        return Merged(whole, recognized=known) if known else _replacing(job, entry, latest, whole)
    # Withdrawing what was imported goes back to older work, and leaves none that is newer.
    if last.withdrawn and latest.position < last.position:
        return _replacing(job, entry, latest, whole)
    was = base["fields"]
    if turned and field_digests(latest.typed_content | {"syntax": ""}).get(_TEXT) == was.get(_TEXT):
        # Only the syntax was changed here, and the source's new text follows it.
        ours[_TEXT] = was[_TEXT]
    edited = {field for field in {*theirs, *was} if theirs.get(field) != was.get(field)}
    both = sorted(field for field in edited if ours.get(field) not in (was.get(field), theirs.get(field)))
    conflict = f"The {_listed(both)} changed both at the source and here, in {credited(latest)}."
    return Merged(_taking(edited, item, latest), conflict if both else "")


def _take_syntax(job: Job, latest: Version) -> bool:
    """A text that names no syntax does not turn an entry in Jinja back into a plain one."""
    if not (job.item.syntax_unknown and templates.is_jinja(latest.typed_content)):
        return False
    try:
        content = jinja.to_content(job.item.content, {"template": job.item.first_line})
    except Invalid as error:
        advice = f"It was read as Jinja, which {latest.number} is. {CHOOSE_SYNTAX} if it has another."
        raise unreadable(f"{error} {advice}") from None
    job.item = replace(job.item, content=content)
    job.notes.append("It is read as Jinja, like the entry.")
    return True


def _replacing(job: Job, entry: Entry, latest: Version, content: ContentJson) -> Merged:
    """With no baseline to merge from, a source replaces only what it may have brought itself."""
    item, baseline = job.item, Baseline(entry, job.item)
    kept = Outline(content).fields
    lost = [field for field in Outline(latest.typed_content).fields if field not in kept]
    if {*lost} & {*_FORMS}:
        form = "a text prompt" if "messages" in lost else "a chat"
        return Merged(content, f"This would turn {credited(latest)} into {form}.")
    replaced, earlier = _text_written_in(latest) if item.is_text_alone else (latest, None)
    lost = [field for field in lost if field not in ("inputs", "literal", "syntax")]
    removal = f" It removes the {_listed(lost)}." if lost else ""
    if baseline.has(replaced) or (replaced.number in job.state.shared and item.file is UNSET):
        return Merged(content, caveat=removal.strip())
    others = (base for key, base in baselines.by_source(entry, CONTENT).items() if key != baseline.source)
    text = field_digests(replaced.typed_content).get(_TEXT)
    imported = baselines.was_imported(replaced) or replaced.number in job.state.shared
    if imported or any(base["fields"].get(_TEXT) == text for base in others):
        origin = "which another source brought"
    elif baselines.predates_baselines(replaced) and _could_have_made(item, replaced, earlier):
        return Merged(content, caveat=f"There is no record of whether this source brought that.{removal}")
    else:
        origin = "which this source did not bring"
    return Merged(content, f"This would replace {credited(replaced)}, {origin}.{removal}")


def _text_written_in(latest: Version) -> tuple[Version, Version | None]:
    """The version since which the text is as in the latest, and the one before that."""
    text, written = field_digests(latest.typed_content).get(_TEXT), latest
    below = latest.entry.versions.filter(withdrawal=None, position__lt=latest.position)
    for version in below.order_by("-position").iterator(20):
        if field_digests(version.typed_content).get(_TEXT) != text:
            return written, version
        written = version
    return written, None


def _could_have_made(item: Item, version: Version, earlier: Version | None) -> bool:
    """A file of one prompt gives no note, and a text alone changes no settings."""
    if version.note and item.note is UNSET and not (item.file or "").lower().endswith(tables.SUFFIXES):
        return False
    return not item.is_text_alone or _settings(version) == (_settings(earlier) if earlier else {})


def _settings(version: Version) -> dict[str, str]:
    fields = field_digests(version.typed_content)
    return {field: held for field, held in fields.items() if field not in (_TEXT, "type", "inputs")}


def _find_matching(entry: Entry, latest: Version, item: Item) -> Version | None:
    if _matches(latest, item):
        return latest
    text = next((text for _, text in templates.texts(item.content)), "")
    # The database narrows them down, which is cheaper than parsing each.
    quoted = json.dumps(text, ensure_ascii=False)[1:-1][:_LONGEST_PATTERN]
    likely = entry.versions.filter(Q(canonical__contains=quoted) | Q(typed__contains=quoted))
    return next((each for each in likely.order_by("-position").iterator(20) if _matches(each, item)), None)


def _matches(version: Version, item: Item) -> bool:
    """Whether the version agrees with the item in every field that the item can have."""
    ours, theirs = field_digests(version.typed_content), field_digests(item.content)
    return ours.get(_TEXT) == theirs.get(_TEXT) if item.is_text_alone else ours == theirs


def field_digests(content: ContentJson) -> dict[str, str]:
    fields = Outline(content).fields
    if has_no_declarations(fields):
        # They follow from the text, and merge with it.
        fields.pop("inputs", None)
    if text := {field: fields.pop(field) for field in _TEXT_FIELDS if field in fields}:
        fields[_TEXT] = text
    return {field: digest(canonical_bytes({field: held})) for field, held in fields.items()}


def _taking(fields: set[str], item: Item, latest: Version) -> ContentJson:
    """The latest content, with these fields as the source has them."""
    taken = {*fields, *_TEXT_FIELDS, "includes"} if _TEXT in fields else fields
    before = latest.typed_content
    content = {field: held for field, held in before.items() if field not in taken}
    content |= {field: held for field, held in item.content.items() if field in taken}
    if _TEXT in fields and (templates.is_jinja(content) or "literal" in item.content):
        content["literal"] = item.content.get("literal", [])
    if _TEXT in fields and "inputs" not in fields and has_no_declarations(item.content):
        content["inputs"] = _inputs_for(content, before, item.content.get("inputs") or {})
    return content


def _inputs_for(content: ContentJson, before: ContentJson, optional: Collection[str]) -> dict[str, Any]:
    """What was declared here stays, for the inputs that the new text still has."""
    gone = _used(before) - _used(content)
    inputs = {name: dict(spec) for name, spec in before.get("inputs", {}).items() if name not in gone}
    was_optional = jinja.optional_inputs(before) if templates.is_jinja(before) else []
    for name in optional:
        if name not in was_optional:
            inputs[name] = {"default": None, **inputs.get(name, {})}
    for name in was_optional:
        # The new text would print its null.
        if name not in optional and inputs.get(name, {}).get("default", "") is None:
            inputs[name] = {key: held for key, held in inputs[name].items() if key != "default"}
            if not inputs[name]:
                del inputs[name]
    return inputs


def _used(content: ContentJson) -> set[str]:
    return {*templates.variables(content), *templates.placeholders(content)}


def _listed(fields: list[str]) -> str:
    return " and ".join(_NOUNS.get(field, field) for field in fields)
