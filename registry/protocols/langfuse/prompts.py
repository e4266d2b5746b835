"""Langfuse's names, integers and labels, on top of the catalog."""

from dataclasses import dataclass

from django.utils.functional import cached_property

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid, NotFound
from imprint_client.references import clean_label, parse_selector
from imprint_core.content import langfuse
from registry.catalog.access import Access
from registry.catalog.resolving import Resolved, resolve_in
from registry.protocols.langfuse import queries

DEFAULT_LABEL = "production"


@dataclass
class Found:
    name: str
    resolved: Resolved
    # The integer that was asked for, where several name one version.
    integer: int | None = None

    @cached_property
    def facts(self) -> queries.VersionFacts:
        return queries.version_facts(self.resolved.version.pk)

    @cached_property
    def content(self) -> templates.ContentJson:
        """As the SDKs get it. Refuses a version that they would not compile as Imprint renders it."""
        version = self.resolved.version
        try:
            return langfuse.readable(version.content)
        except Invalid as error:
            advice = "Use Imprint's own API or client for this version."
            raise error.reworded(f"{version.ref}: {error.message} {advice}") from None

    @property
    def is_jinja(self) -> bool:
        return templates.is_jinja(self.resolved.version.content)

    @property
    def is_mustache(self) -> bool:
        # The stored mark passes from each version to the next, whatever its syntax.
        return self.facts.is_mustache and not self.is_jinja


def find(access: Access, name: str, integer: int | None = None, label: str | None = None) -> Found:
    """`name` may end in `@selector`, which Langfuse's SDKs pass through as they find it."""
    selector = None
    entry = queries.find_entry(access.registry.pk, name)
    if entry is None and "@" in name:
        stem, _, selector = name.rpartition("@")
        if entry := queries.find_entry(access.registry.pk, stem):
            name = stem
    if entry is None:
        message = f"No prompt is published as {name!r} in {access.registry.slug}."
        raise NotFound(ErrorCode.ENTRY_NOT_FOUND, message)
    if entry.type != "prompt":
        message = f"{name} is a decision schema, which Langfuse's API cannot carry."
        raise NotFound(ErrorCode.ENTRY_NOT_FOUND, message)
    if sum(given is not None for given in (selector, integer, label)) > 1:
        raise Invalid(ErrorCode.INVALID_REQUEST, "Give one of a version, a label and an @selector.")
    if integer is not None:
        if not (selector := queries.number_by_integer(entry.id, integer)):
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"{name} has no version {integer}.")
    elif label == "latest":
        resolved = resolve_in(access, entry.name, queries.last_created_number(entry.id) or label)
        return Found(name, resolved._replace(selector=parse_selector(label)))
    elif selector is None:
        selector = _as_label(name, DEFAULT_LABEL if label is None else label)
    return Found(name, resolve_in(access, entry.name, selector), integer)


def _as_label(name: str, label: str) -> str:
    try:
        return clean_label(label)
    except Invalid:
        # Read as a selector, the label `v2` would quietly be the range 2.x.
        raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"{name} has no label {label!r}.") from None
