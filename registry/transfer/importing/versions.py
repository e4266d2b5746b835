"""Publishes an item's content. It never replaces newer work here unless the import says to overwrite."""

import json
from typing import Any

from msgspec import UNSET

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_core.content import langfuse, validation
from imprint_core.content.logic import Tag
from imprint_core.tables import shorten
from registry.catalog import aliases, langfuse_metadata, numbers
from registry.catalog.entries import check_type
from registry.catalog.models import Entry, Protocol, Version
from registry.catalog.publishing import Origin, publish
from registry.catalog.resolving import get_version
from registry.transfer import langfuse_tags
from registry.transfer.importing import includes, merging, queries
from registry.transfer.importing.baselines import Baseline, digest, was_imported
from registry.transfer.importing.jobs import Job, credited
from registry.transfer.items import ACCEPT_BREAKING, CHOOSE_SYNTAX, Item, parse_time, unreadable


def import_version(job: Job, entry: Entry | None, locate: includes.Locate) -> Version:
    """`entry` is None until something is published. Call it in a savepoint, for a conflict to roll back."""
    check_type(entry, job.item.content)
    if job.item.integers and (job.item.is_from_langfuse or job.item.version is UNSET):
        return _by_integer(job, entry, locate)
    if job.item.version is not UNSET:
        return _by_number(job, entry, job.item.version)
    return _as_latest(job, entry)


def _as_latest(job: Job, entry: Entry | None) -> Version:
    """For a file or a row, which has no history of its own."""
    merged = merging.merge(job, entry) if entry else merging.Merged(job.item.content)
    if version := merged.as_before:
        newer = includes.outdated(job.access, version) if merged.content else []
        # It follows what it includes only when an import has changed that too.
        if not newer or not all(map(was_imported, newer)):
            if not merged.content:
                latest = None if version.withdrawn else version.entry.latest
                kept, state = (credited(latest), "the latest") if latest else (version.number, "withdrawn")
                job.notes.append(f"It is as it was last imported, so {kept} stays {state}.")
            return version
    version = merged.recognized or _publish(job, entry, merged.content)
    if job.created and merged.conflict:
        job.conflict(merged.conflict)
    elif job.created and job.before:
        # A folder that was moved looks just like another folder with a file of the same name.
        job.notes.append(f"It replaces {credited(job.before)}. {merged.caveat}".strip())
    if version.entry.latest_id == version.pk or merged.recognized:
        base = {"fields": merging.field_digests(job.item.content), "version": version.number}
        Baseline(version.entry, job.item).put(merging.CONTENT, base)
    _warn_unless_served(job, version)
    return version


def _by_number(job: Job, entry: Entry | None, number: str) -> Version:
    version = _publish(job, entry, job.item.content)
    if numbers.clean_number(number) != version.number:
        message = f"This content is here under another number, as {version.ref}."
        raise Conflict(ErrorCode.VERSION_TAKEN, message)
    _guard_newer_work(job, entry, version)
    if not job.item.history:
        _warn_unless_served(job, version)
    return version


def _by_integer(job: Job, entry: Entry | None, locate: includes.Locate) -> Version:
    """For a version from Langfuse. A composed prompt is known by its tags, whatever they stand for today."""
    item, content = job.item, job.item.content
    subject, stamp = f"integer {item.integers[0]}", digest(content)
    base = Baseline(entry, item).value(subject) if entry else None
    if base and base["content"] == stamp:
        version = get_version(job.access, job.name, base["version"])
    else:
        known = _find_expanded(job, entry)
        version = known or _publish(job, entry, includes.from_langfuse_tags(job.access, content, locate))
        _guard_newer_work(job, entry, version)
        _guard_order(job, entry)
        Baseline(version.entry, item).put(subject, {"content": stamp, "version": version.number})
        if not job.created and item.note not in (UNSET, version.note):
            job.notes.append(f"It repeats {version.number}, which keeps its own note.")
    if item.current or item.labels:
        for newer in includes.outdated(job.access, version):
            job.notes.append(f"It holds an earlier text than {newer.ref}: publish it again to take that.")
    if item.current and (job.changed or not base):
        _warn_unless_served(job, version)
    return version


def _find_expanded(job: Job, entry: Entry | None) -> Version | None:
    """The version with this integer, if it is this composed prompt as Langfuse resolves it."""
    content = job.item.content
    if entry and langfuse_tags.find(content):
        alias = entry.version_aliases.filter(number=job.item.integers[0]).first()
        if alias and langfuse_tags.is_written_out_as(content, alias.version.content):
            return get_version(job.access, job.name, alias.version.number)
    return None


def _publish(job: Job, entry: Entry | None, content: Any) -> Version:
    item, origin = job.item, _origin(job)
    possible = [each for each in item.integers if 0 < each <= aliases.MAX_INTEGER]
    taken = queries.numbers_by_integer(entry.pk, possible) if entry else {}
    origin.aliases = [each for each in item.integers if each not in taken]
    if entry and not job.state.new:
        job.before, job.after = _beneath(entry, item), content
    asked = None if item.version is UNSET else item.version
    accept = item.accept_breaking or job.options.accept_breaking
    protocol = Protocol.LANGFUSE if item.is_from_langfuse else Protocol.IMPRINT
    how: dict[str, Any] = {"origin": origin, "protocol": protocol}
    # An export's tags were accepted where it was published.
    how["accept_literal"] = item.accept_literal or item.content_hash is not UNSET
    try:
        published = publish(job.access, job.name, content, asked, item.note or "", accept, **how)
    except Conflict as error:
        if error.code == ErrorCode.BREAKING_CHANGE:
            job.suggest(ACCEPT_BREAKING)
        if error.code == ErrorCode.UNRENDERED_TAGS and item.syntax_unknown:
            raise _unrendered(item, error.detail["tags"]) from None
        raise
    version, job.created = published.version, published.created
    job.after = version.content if job.created else None
    if item.content_hash not in (UNSET, version.content_hash):
        cause = "The content does not match its fingerprint: a file was changed after the export."
        raise unreadable(f"{cause} Undo the change, and publish it as a new version.")
    if origin.aliases and not job.created:
        job.changed.append("integers")
    if origin.mustache and not job.created and langfuse_metadata.run_sections(job.access, version):
        job.changed.append("mustache")
    for integer, number in taken.items():
        if number != version.number:
            remarks = job.warnings if job.created else job.notes
            remarks.append(f"Here its integer {integer} names {number}.")
    return version


def _unrendered(item: Item, tags: list[Tag]) -> Invalid:
    """In the terms of a file or a cell."""
    first = tags[0]
    where = f"Line {first['line'] + item.first_line - 1}"
    where += "" if first["path"] == "template" else f" of {first['path']}"
    found = f"{where} has {shorten(first['tag'])}, which would reach the model as text."
    return unreadable(f"{found} {CHOOSE_SYNTAX}: jinja or mustache to run such tags, or plain to keep them.")


def _origin(job: Job) -> Origin:
    item = job.item
    exported = item.content_hash is not UNSET
    origin = Origin(
        item.author,
        parse_time(item.published_at, "publishedAt"),
        # Nobody is moved by a new entry's past, or by a version that arrives withdrawn.
        replayed=(job.state.new and (exported or bool(item.history))) or item.is_withdrawn,
        accepted_break=exported and item.accept_breaking,
        mustache=_is_mustache(item),
        renames=item.renames,
    )
    if item.typed is not UNSET:
        validation.check_size(len(json.dumps(item.typed, ensure_ascii=False)))
        home = item.history.registry if item.history else UNSET
        origin.typed, origin.included = includes.recover(job.access, item.content, item.typed, home)
    return origin


def _is_mustache(item: Item) -> bool | None:
    if item.mustache is not UNSET:
        return item.mustache
    if item.content_hash is not UNSET:
        return langfuse.presumed_mustache(item.content)
    return True if item.is_from_langfuse else None


def _beneath(entry: Entry, item: Item) -> Version | None:
    """The version that a new one is compared with: the nearest below it that ranges can give."""
    if item.version is UNSET:
        return entry.latest
    below = entry.versions.filter(withdrawal=None, position__lt=numbers.position(item.version))
    return below.order_by("-position").first()


def _guard_newer_work(job: Job, entry: Entry | None, version: Version) -> None:
    """A history must not move callers off a version that its source has never seen."""
    before = job.before
    sent_alone = not job.item.history and not job.item.is_from_langfuse
    if not (entry and before and job.created) or sent_alone or job.item.is_withdrawn:
        return
    if before.number in job.state.shared or Baseline(entry, job.item).has(before):
        return
    same_line = numbers.caret_line(before.number) == numbers.caret_line(version.number)
    if same_line or before.pk == entry.latest_id:
        job.conflict(f"This would replace {credited(before)}, which the source does not have.")


def _guard_order(job: Job, entry: Entry | None) -> None:
    """An export of all versions may follow one of only the latest, and would put old texts on top."""
    state, history, integer = job.state, job.item.history, job.item.integers[0]
    if entry and (not state.new or (history and history.length == 1)):
        if state.highest_integer is None:
            state.highest_integer = max(Baseline(entry, job.item).integers(), default=0)
        if job.created and (later := state.highest_integer) > integer:
            job.conflict(f"Its later version {later} is here already, and this one would become the latest.")
        state.highest_integer = max(state.highest_integer, integer)


def _warn_unless_served(job: Job, version: Version) -> None:
    if job.created or job.item.is_withdrawn:
        return
    if version.withdrawn:
        job.warn(f"This is the content of {version.number}, which is withdrawn. Restore it to use it.")
    elif job.item.current and version.entry.latest_id != version.pk:
        latest = get_version(job.access, job.name, "latest").number
        job.warn(
            f"This is the content of {version.number}, so latest stays on {latest}. To move it, withdraw "
            f"the versions above {version.number}, or change the text and import it again."
        )
