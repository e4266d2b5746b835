"""An item's content as a version. It never replaces newer work here unless the import says to overwrite."""

import json
from collections.abc import Callable
from typing import Any

from imprint_client.errors import Conflict, ErrorCode
from imprint_core.content import langfuse, validation
from registry.catalog import aliases, numbers, readings
from registry.catalog.entries import check_type
from registry.catalog.models import Entry, Protocol, Version
from registry.catalog.publishing import Origin, publish
from registry.catalog.resolving import get_version
from registry.database import sql
from registry.transfer import composed, merging, pins
from registry.transfer.items import ACCEPT_BREAKING, Item, time_in, unreadable
from registry.transfer.records import Record, digest, was_imported
from registry.transfer.steps import Step

Locate = Callable[[str, str | int], str]

_HOLDER = """
    SELECT a.number, v.number FROM catalog_versionalias a JOIN catalog_version v ON v.id = a.version_id
    WHERE a.entry_id = %s AND a.number = %s"""


def bring_version(step: Step, entry: Entry | None, locate: Locate) -> Version:
    """`entry` is None until something is published. Call it in a savepoint, which a Clash must roll back."""
    check_type(entry, step.item["content"])
    if step.item.get("integers") and ("langfuseName" in step.item or "version" not in step.item):
        return _by_integer(step, entry, locate)
    if "version" in step.item:
        return _by_number(step, entry)
    return _as_latest(step, entry)


def _as_latest(step: Step, entry: Entry | None) -> Version:
    """From a file or a row, which has no history of its own."""
    merged = merging.merge(step, entry) if entry else merging.Merged(step.item["content"])
    if version := merged.as_before:
        newer = pins.outdated(step.access, version) if merged.content else []
        # It follows what it includes only when an import has changed that too.
        if not newer or not all(map(was_imported, newer)):
            if not merged.content:
                step.notes.append(f"It is as it was last imported, so {_what_stays(version)}.")
            return version
    if merged.recognized:
        version = merged.recognized
    else:
        version = _publish(step, entry, merged.content)
        if step.created and merged.clash:
            step.clash(merged.clash)
        elif step.created and step.before:
            # A folder that was moved looks just like another folder with a file of the same name.
            said = f"It replaces {step.before.number} by {step.before.author}. {merged.caveat}"
            step.notes.append(said.strip())
    if version.entry.latest_id == version.pk or merged.recognized:
        merging.remember(Record.of(version.entry, step.item), step.item, version)
    _warn_unless_served(step, version)
    return version


def _by_number(step: Step, entry: Entry | None) -> Version:
    version = _publish(step, entry, step.item["content"])
    if numbers.clean_number(step.item["version"]) != version.number:
        raise Conflict(
            ErrorCode.VERSION_TAKEN, f"This content is here under another number, as {version.ref}."
        )
    _guard_newer_work(step, entry, version)
    if "history" not in step.item:
        _warn_unless_served(step, version)
    return version


def _by_integer(step: Step, entry: Entry | None, locate: Locate) -> Version:
    """From Langfuse. A composed prompt is known by its tags, whatever they stand for today."""
    item, content = step.item, step.item["content"]
    subject, stamp = f"integer {int(item['integers'][0])}", digest(content)
    brought = Record.of(entry, item).value(subject) if entry else None
    if brought and brought["content"] == stamp:
        version = get_version(step.access, step.name, brought["version"])
    else:
        version = _written_out(step, entry) or _publish(
            step, entry, pins.with_includes(step.access, content, locate)
        )
        _guard_newer_work(step, entry, version)
        Record.of(version.entry, item).put(subject, {"content": stamp, "version": version.number})
        if not step.created and item.get("note", version.note) != version.note:
            step.notes.append(f"It repeats {version.number}, which keeps its own note.")
    if item.get("current") or item.get("labels"):
        for newer in pins.outdated(step.access, version):
            step.notes.append(f"It holds an earlier text than {newer.ref}: publish it again to take that.")
    if item.get("current") and (step.changed or not brought):
        _warn_unless_served(step, version)
    return version


def _written_out(step: Step, entry: Entry | None) -> Version | None:
    """The version with this integer, if it is this composed prompt as Langfuse resolves it."""
    content = step.item["content"]
    if entry and composed.tags(content):
        alias = entry.version_aliases.filter(number=int(step.item["integers"][0])).first()
        if alias and composed.is_written_out_as(content, alias.version.content):
            return get_version(step.access, step.name, alias.version.number)
    return None


def _publish(step: Step, entry: Entry | None, content: Any) -> Version:
    item, origin = step.item, _origin(step)
    integers = [int(each) for each in item.get("integers", ())]
    taken = _holders(entry, integers)
    origin.aliases = [each for each in integers if each not in taken]
    if entry and not step.progress.new:
        step.before, step.after = _beneath(entry, item), content
    try:
        published = publish(
            step.access,
            step.name,
            content,
            item.get("version"),
            item.get("note", ""),
            item.get("acceptBreaking", False) or step.options.accept_breaking,
            origin=origin,
            protocol=Protocol.LANGFUSE if "langfuseName" in item else Protocol.IMPRINT,
        )
    except Conflict as error:
        if error.code != ErrorCode.BREAKING_CHANGE:
            raise
        step.suggest(ACCEPT_BREAKING)
        raise
    version, step.created = published.version, published.created
    step.after = version.content if step.created else None
    if item.get("contentHash", version.content_hash) != version.content_hash:
        raise unreadable(
            "The content does not match its fingerprint: a file was changed after the export. "
            "Undo the change, and publish it as a new version."
        )
    if origin.aliases and not step.created:
        step.changed.append("integers")
    if origin.mustache and not step.created and readings.run_sections(step.access, version):
        step.changed.append("mustache")
    for integer, number in taken.items():
        if number != version.number:
            (step.warnings if step.created else step.notes).append(
                f"Here its integer {integer} names {number}."
            )
    return version


def _origin(step: Step) -> Origin:
    item = step.item
    exported = "contentHash" in item
    origin = Origin(
        item.get("author", ""),
        time_in(item, "publishedAt"),
        # Nobody is moved by a new entry's past, or by a version that arrives withdrawn.
        replayed=(step.progress.new and (exported or "history" in item)) or "withdrawn" in item,
        accepted_break=exported and item.get("acceptBreaking", False),
        mustache=_is_mustache(item),
    )
    if "typed" in item:
        validation.check_size(len(json.dumps(item["typed"], ensure_ascii=False)))
        home = item.get("history", {}).get("registry", step.access.registry.slug)
        origin.typed, origin.included = pins.recover(step.access, item["content"], item["typed"], home)
    return origin


def _is_mustache(item: Item) -> bool | None:
    if "mustache" in item:
        return item["mustache"]
    if "contentHash" in item:
        return langfuse.presumed_mustache(item["content"])
    return True if "langfuseName" in item else None


def _holders(entry: Entry | None, integers: list[int]) -> dict[int, str]:
    """The number of the version that each of these integers names here."""
    possible = [each for each in integers if 0 < each <= aliases.MAX_INTEGER]
    return dict(row for each in possible for row in sql.rows(_HOLDER, entry.pk, each)) if entry else {}


def _beneath(entry: Entry, item: Item) -> Version | None:
    """The version that a new one is compared with: the nearest below it that ranges can give."""
    if "version" not in item:
        return entry.latest
    below = entry.versions.filter(withdrawal=None, position__lt=numbers.position(item["version"]))
    return below.order_by("-position").first()


def _guard_newer_work(step: Step, entry: Entry | None, version: Version) -> None:
    """A history must not move callers off a version that its source has never seen."""
    before = step.before
    sent_alone = "history" not in step.item and "langfuseName" not in step.item
    if not (entry and before and step.created) or sent_alone or "withdrawn" in step.item:
        return
    if before.number in step.progress.shared or Record.of(entry, step.item).has(before):
        return
    if before.pk == entry.latest_id or numbers.caret_line(before.number) == numbers.caret_line(
        version.number
    ):
        step.clash(f"This would replace {before.number} by {before.author}, which the source does not have.")


def _warn_unless_served(step: Step, version: Version) -> None:
    if step.created or "withdrawn" in step.item:
        return
    if version.withdrawn:
        step.warn(f"This is the content of {version.number}, which is withdrawn. Restore it to use it.")
    elif step.item.get("current") and version.entry.latest_id != version.pk:
        latest = get_version(step.access, step.name, "latest").number
        step.warn(
            f"This is the content of {version.number}, so latest stays on {latest}. To move it, withdraw "
            f"the versions above {version.number}, or change the text and import it again."
        )


def _what_stays(version: Version) -> str:
    latest = version.entry.latest
    if version.withdrawn or latest is None:
        return f"{version.number} stays withdrawn"
    return f"{latest.number} by {latest.author} stays the latest"
