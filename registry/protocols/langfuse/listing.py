"""Langfuse's two lists of prompts. Each page takes a fixed number of queries."""

import json
from collections import defaultdict
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.content.langfuse import from_content
from registry.catalog.access import Access
from registry.catalog.models import EntryAlias, EntryType, Label, Version, VersionAlias
from registry.protocols.langfuse.prompts import DEFAULT_LABEL


def matching_prompts(access: Access, query: dict[str, Any]) -> QuerySet[Any]:
    if query["filter"] not in ("", "[]"):
        message = "filter is not supported: use name, label, tag and the dates."
        raise Invalid(ErrorCode.INVALID_REQUEST, message)
    alias = EntryAlias.objects.filter(entry=OuterRef("pk")).order_by("pk").values("name")[:1]
    entries = access.registry.entries.filter(type=EntryType.PROMPT, latest__isnull=False)
    standing = VersionAlias.objects.filter(entry=OuterRef("pk"), version__withdrawal=None)
    last_created = Subquery(standing.order_by("-number").values("version")[:1])
    entries = entries.annotate(known_as=Coalesce(Subquery(alias), "name"), last_created=last_created)
    if "name" in query:
        entries = entries.filter(Q(known_as=query["name"]))
    if "tag" in query:
        # SQLite cannot ask whether a JSON list holds a value.
        tagged = [pk for pk, tags in entries.values_list("pk", "tags") if query["tag"] in tags]
        entries = entries.filter(pk__in=tagged)
    if condition := _on_versions(query):
        matching = VersionAlias.objects.filter(condition, entry=OuterRef("pk"))
        if query.get("label") == "latest":
            matching = matching.filter(version=OuterRef("last_created"))
        entries = entries.filter(Exists(matching))
    return entries.order_by("name")


def summaries(entries: list[Any], query: dict[str, Any]) -> list[dict[str, Any]]:
    """As version 2 lists them: each describes only the versions that match."""
    matching = VersionAlias.objects.filter(_on_versions(query), entry__in=entries).order_by("number")
    if query.get("label") == "latest":
        matching = matching.filter(version__in=[entry.last_created for entry in entries])
    integers: dict[int, dict[int, int]] = defaultdict(dict)
    for entry_id, integer, version_id in matching.values_list("entry", "number", "version"):
        integers[entry_id][integer] = version_id
    labels = defaultdict(list)
    for label in Label.objects.filter(entry__in=entries):
        labels[label.entry_id].append((label.name, label.version_id))
    last = {entry_id: held[max(held)] for entry_id, held in integers.items()}
    forms = _forms(list(last.values()))
    listed = []
    for entry in entries:
        # A label may have moved off the entry since it was selected.
        if entry.pk in last:
            versions = set(integers[entry.pk].values())
            named = [*labels[entry.pk], ("latest", entry.last_created)]
            form = forms[last[entry.pk]]
            summary = {
                "name": entry.known_as,
                "type": form["type"],
                "versions": list(integers[entry.pk]),
                "labels": [name for name, version_id in named if version_id in versions],
                "tags": entry.tags,
            }
            listed.append(summary | {"lastUpdatedAt": entry.published_at, "lastConfig": form["config"]})
    return listed


def overviews(entries: list[Any]) -> list[dict[str, Any]]:
    """As version 3 lists them: the latest version and the one in production."""
    live = dict(Label.objects.filter(entry__in=entries, name=DEFAULT_LABEL).values_list("entry", "version"))
    latest = [entry.last_created for entry in entries]
    shown = VersionAlias.objects.filter(version__in=[*latest, *live.values()]).order_by("number")
    facts: dict[Any, tuple[Any, Any]] = {None: (None, None)}
    for version_id, integer, time in shown.values_list("version", "number", "version__published_at"):
        facts[version_id] = integer, time
    forms = _forms(latest)
    return [
        {
            "name": entry.known_as,
            "type": forms[entry.last_created]["type"],
            "tags": entry.tags,
            "latestVersion": facts[entry.last_created][0],
            "latestVersionCreatedAt": facts[entry.last_created][1],
            "productionVersion": facts[live.get(entry.pk)][0],
            "productionVersionCreatedAt": facts[live.get(entry.pk)][1],
        }
        for entry in entries
    ]


def _on_versions(query: dict[str, Any]) -> Q:
    lookups = {
        "version": "number",
        "fromUpdatedAt": "version__published_at__gte",
        "toUpdatedAt": "version__published_at__lt",
    }
    condition = Q(**{lookup: query[name] for name, lookup in lookups.items() if name in query})
    label = query.get("label", "latest")
    return condition if label == "latest" else condition & Q(version__labels__name=label.lower())


def _forms(version_ids: list[Any]) -> dict[Any, dict[str, Any]]:
    texts = Version.objects.filter(pk__in=version_ids).values_list("pk", "canonical")
    return {pk: from_content(json.loads(canonical)) for pk, canonical in texts}
