"""The includes of imported versions: an export's pins, and the tags of Langfuse's composed prompts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product

from msgspec import UNSET

from imprint_client import templates
from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.references import clean_label, split_reference
from imprint_client.templates import ContentJson
from imprint_core.content import includes, validation
from registry.catalog.access import Access
from registry.catalog.entries import find_entry
from registry.catalog.includes import includable
from registry.catalog.models import Version
from registry.transfer.importing import queries
from registry.transfer.importing.baselines import Baseline
from registry.transfer.items import Item, Maybe, unreadable
from registry.transfer.langfuse_tags import rewrite_tags

MOST_PAIRINGS = 64

# Gives the name of the entry for a Langfuse name, and a label or an integer.
Locate = Callable[[str, str | int], str]


def recover(
    access: Access, content: ContentJson, typed: ContentJson, home: Maybe[str]
) -> tuple[ContentJson, dict[str, Version]]:
    """For content whose includes are written out: the text as typed, and the versions that it includes.

    `home` is the slug of the registry that was exported, which this one stands in for. A fingerprint covers
    the pins, so they keep that slug.
    """
    for each in (content, typed):
        if found := validation.problems(each):
            raise validation.invalid_content(found)
    slug = access.registry.slug
    home = slug if home is UNSET else home
    typed = _moved(typed, home, slug) if home != slug else typed
    pinned: dict[tuple[str, str], list[Version]] = {}
    for pin in content.get("includes", []):
        with suppress(ImprintError):
            _, registry, name, _ = split_reference(pin["ref"])
            registry = slug if registry == home else registry
            version = includable(access, f"{registry}/{name}@{pin['contentHash']}")
            pinned.setdefault((registry, name), []).append(version)
    choices = {each: pinned.get(split_reference(each)[1:3], []) for each in includes.references(typed)}
    if sum(map(len, pinned.values())) < len(content.get("includes", [])) or not all(choices.values()):
        return typed, {reference: found[0] for reference, found in choices.items() if found}
    for versions in islice(_pairings(choices), MOST_PAIRINGS):
        if _gives(typed, versions, content):
            return typed, versions or {each.ref: each for found in pinned.values() for each in found}
    message = "The text as typed, with its includes, does not give the content."
    raise Invalid(ErrorCode.INVALID_CONTENT, message)


def _pairings(choices: dict[str, list[Version]]) -> Iterator[dict[str, Version]]:
    """The ways in which references may stand for pins. A label or a range does not say which it gave."""
    fitting = []
    for reference, found in choices.items():
        selector = split_reference(reference).selector
        fitting.append([each for each in found if selector in (each.number, each.content_hash)] or found)
    # Pins are listed in the order of their first reference, so each in turn is the likeliest way.
    used: list[Version] = []
    for found in fitting:
        used.append(next((each for each in found if each not in used), found[0]))
    yield dict(zip(choices, used, strict=True))
    yield from (dict(zip(choices, picked, strict=True)) for picked in product(*fitting))


def _gives(typed: ContentJson, versions: dict[str, Version], content: ContentJson) -> bool:
    with suppress(Invalid):
        written = includes.expand(
            {**typed, "includes": []}, lambda ref: (ref, versions[ref].content_hash, versions[ref].content)
        )
        return dict(templates.texts(written)) == dict(templates.texts(content))
    return False


def _moved(typed: ContentJson, home: str, slug: str) -> ContentJson:
    def rewrite(path: str, text: str) -> str:
        pieces, position = [], 0
        for tag in templates.includes_in(text, templates.is_jinja(typed)):
            _, registry, name, selector = split_reference(tag.reference)
            if registry == home:
                reference = f"{slug}/{name}" + (f"@{selector}" if selector else "")
                pieces += [text[position : tag.start], "{{> " + reference + "}}"]
                position = tag.end
        return "".join(pieces) + text[position:]

    return templates.rewrite_texts(typed, rewrite)


def from_langfuse_tags(access: Access, content: ContentJson, locate: Locate) -> ContentJson:
    """A composed prompt with its tags as includes."""

    def reference_for(langfuse_name: str, by: str, value: str) -> str:
        if by == "label":
            selector = value if value == "latest" else clean_label(value)
            return f"{access.registry.slug}/{locate(langfuse_name, selector)}@{selector}"
        integer = int(value) if value.isascii() and value.isdigit() and len(value) < 10 else 0
        name = locate(langfuse_name, integer)
        entry, included = find_entry(access, name), Item(source="", langfuse_name=langfuse_name, content={})
        if entry and (base := Baseline(entry, included).value(f"integer {integer}")):
            return f"{access.registry.slug}/{name}@{base['version']}"
        if entry and (number := queries.numbers_by_integer(entry.pk, [integer]).get(integer)):
            return f"{access.registry.slug}/{name}@{number}"
        raise unreadable(f"It includes version {value} of {langfuse_name}, which has not been imported.")

    return rewrite_tags(content, reference_for)


def outdated(access: Access, version: Version) -> list[Version]:
    """The versions that its includes resolve to today, where it has pinned others."""
    held = {pin["contentHash"] for pin in version.content.get("includes", [])}
    today = []
    for reference in includes.references(version.typed_content) if held else ():
        with suppress(ImprintError):
            today.append(includable(access, reference))
    return [each for each in today if each.content_hash not in held]
