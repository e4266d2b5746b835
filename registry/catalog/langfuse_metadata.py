"""How Langfuse's SDKs read each version of a prompt, and which version a text that they send back is."""

from typing import Any

from imprint_client import templates
from imprint_core.content import langfuse, mustache
from registry.catalog import queries
from registry.catalog.access import Access
from registry.catalog.models import Entry, LangfuseMetadata, Version
from registry.events.audit import Action

# How many versions with the text and config that were sent are compared in full, last first.
_CANDIDATES = 20


def run_sections(access: Access, version: Version) -> bool:
    """Makes a version Mustache if the JavaScript SDKs are refused it. Nothing else about it ever changes."""
    if not any(mustache.section(text) for _, text in templates.texts(version.content)):
        return False
    changed = LangfuseMetadata.objects.filter(version=version, mustache=False).update(mustache=True)
    if changed:
        access.record(Action.VERSION_MARKED, version.ref, {"syntax": "mustache"})
    return bool(changed)


def fetched_version(entry: Entry, content: dict[str, Any]) -> Version | None:
    """The version of which this is the Langfuse form. It may hold more, such as defaults."""
    if not (found := queries.ids_with_langfuse_digest(entry, langfuse.digest(content), _CANDIDATES)):
        return None
    candidates = Version.objects.filter(pk__in=found).select_related("withdrawal").defer("typed")
    same = [each for each in candidates.order_by("-pk") if langfuse.is_form_of(content, each.content)]
    return min(same, key=lambda each: each.withdrawn, default=None)
