"""Creating versions and moving labels, as Langfuse's SDKs ask for it. Each call is all or nothing."""

from functools import cache, partial
from typing import Any

from imprint_client import templates
from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_client.references import clean_label
from imprint_core.content import includes, langfuse, mustache, protocols
from imprint_core.content.plain import unsupported
from imprint_core.jsontext import shortened
from registry.catalog import aliases, labels, langfuse_metadata
from registry.catalog.access import Access
from registry.catalog.entries import describe_entry, find_entry
from registry.catalog.models import EntryType, Protocol, Version
from registry.catalog.publishing import Origin, publish
from registry.catalog.queries import last_created
from registry.database.transactions import writing
from registry.protocols.langfuse import queries
from registry.protocols.langfuse.prompts import Found, find
from registry.transfer.importing.matching import name_for

# The SDKs send no field that they do not know, so they accept a break by this word among the labels.
ACCEPT = "acceptBreaking"
_USE_IMPRINT = "Nothing was changed. Make this change in Imprint."


def create(access: Access, data: dict[str, Any]) -> Found:
    """Labels and tags are applied even when the text is an existing version's."""
    name = data["name"]
    with writing():
        known = partial(queries.find_entry, access.registry.pk)
        if "@" in name and not known(name) and known(name.rpartition("@")[0]):
            raise Conflict(ErrorCode.NAME_TAKEN, f"{name!r} already reads as a prompt's name and a selector.")
        sent = langfuse.to_content(data["type"], data["prompt"], data["config"])
        texts = [text for _, text in templates.texts(sent)]
        version = _publish(access, name_for(access, name), texts, data)
        if version.withdrawn:
            message = f"This text is {version.ref}, which is withdrawn. Restore it in Imprint, or change it."
            raise Conflict(ErrorCode.VERSION_WITHDRAWN, message)
        if not templates.is_jinja(version.content):
            langfuse_metadata.run_sections(access, version)
        aliases.make_last_created(access, version)
        entry = version.entry
        if entry.name != name:
            aliases.add_name(access, entry, name)
        title = name[:200] if entry.name != name and not entry.title else None
        if title or data["tags"] is not None:
            describe_entry(access, entry.name, title=title, tags=data["tags"])
        _move_labels(access, version, data["labels"], data[ACCEPT])
        return find(access, name, label="latest")


def relabel(access: Access, name: str, integer: int, data: dict[str, Any]) -> Found:
    """A label to remove that is on another version stays there."""
    with writing():
        found = find(access, name, integer)
        version = _require_readable(found.resolved.version)
        for label in version.labels.filter(name__in=_movable(data["removeLabels"])):
            labels.remove_label(access, version.entry.name, label.name)
        _move_labels(access, version, data["newLabels"], data[ACCEPT])
        return found


def _content(access: Access, data: dict[str, Any], texts: list[str]) -> dict[str, Any]:
    """What was sent, with includes for Langfuse's tags, and without the escapes that a fetch adds."""

    @cache
    def reference_for(included: str, by: str, value: str) -> str:
        if reference_for.cache_info().currsize >= includes.MAX_INCLUDES:
            message = f"A prompt includes at most {includes.MAX_INCLUDES} others."
            raise Invalid(ErrorCode.INVALID_CONTENT, message)
        if by == "version" and not (value.isascii() and value.isdigit()):
            raise Invalid(ErrorCode.INVALID_CONTENT, f"The version of {included!r} must be an integer.")
        found = find(access, included, int(value)) if by == "version" else find(access, included, label=value)
        version, selector = found.resolved.version, found.resolved.selector.text
        # An include's `latest` is the highest version, which need not be the one created last.
        if selector == "latest" and version.entry.latest_id != version.pk:
            selector = version.number
        return f"{version.entry.ref}@{selector}"

    prompt = langfuse.with_includes(langfuse.rewritten(data["prompt"], mustache.unescape), reference_for)
    literal = dict.fromkeys(name for text in texts for name in mustache.escaped_names(text))
    return {**langfuse.to_content(data["type"], prompt, data["config"]), "literal": list(literal)}


def _publish(access: Access, name: str, texts: list[str], data: dict[str, Any]) -> Version:
    content = sent = _content(access, data, texts)
    entry, base = find_entry(access, name), None
    if entry and entry.type == EntryType.PROMPT:
        if same := langfuse_metadata.fetched_version(entry, content):
            return same
        if base := last_created(entry.pk):
            # Includes that are not written out yet bring their own inputs.
            before = base.typed_content if includes.references(content) else base.content
            content = langfuse.revised(before, content)
            if templates.is_jinja(before):
                content = langfuse.as_jinja(content)
    is_mustache = not templates.is_jinja(content) and mustache.is_meant_to_run(texts, content["literal"])
    origin = Origin(mustache=is_mustache)
    note = data["commitMessage"] or ""
    version = publish(access, name, content, note=note, origin=origin, protocol=Protocol.LANGFUSE).version
    # Only publishing tells the syntax, because an include may bring Jinja with it.
    if templates.is_jinja(version.content) and (
        tag := langfuse.added_tag(sent, base.content if base else None)
    ):
        cause = f"{version.entry.ref} is in Jinja, and through this API {shortened(tag)} would be text."
        raise unsupported(f"{cause} {_USE_IMPRINT}")
    return _require_readable(version)


def _require_readable(version: Version) -> Version:
    """The answer to a write holds the prompt, and whoever writes through an SDK reads through it too."""
    if cause := protocols.refusal(Protocol.LANGFUSE, version.content):
        raise unsupported(f"{cause} {_USE_IMPRINT}")
    return version


def _move_labels(access: Access, version: Version, given: list[str] | None, accept: bool) -> None:
    name, accept = version.entry.name, accept or ACCEPT in (given or ())
    for label in _movable(given):
        try:
            labels.move_label(access, name, label, version.number, ..., accept, protocol=Protocol.LANGFUSE)
        except Conflict as error:
            if error.code != ErrorCode.BREAKING_CHANGE:
                raise
            advice = " Nothing was changed."
            if access.registry.allow_breaking:
                advice += f' Once the callers are ready, accept it with the labels ["{label}", "{ACCEPT}"].'
            raise error.reworded(error.message + advice) from None


def _movable(given: list[str] | None) -> list[str]:
    # Code that copies a version's labels to a new one sends `latest` along with them.
    return [clean_label(label) for label in given or () if label not in ("latest", ACCEPT)]
