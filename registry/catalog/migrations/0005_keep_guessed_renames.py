"""Release 0.1.0 guessed renames from the differences between two contents. This writes its guesses down."""

import json
import secrets
from itertools import groupby
from typing import Any

from django.db import migrations

from registry.catalog.lineage import inverse, renamed
from registry.catalog.numbers import position
from registry.catalog.option_rows import OptionRows, Row, option_names

Texts = dict[str, str]


def described(content: Any, field: str, key: str) -> Texts:
    items = content.get(field) if isinstance(content.get(field), list) else []
    named = [item for item in items if isinstance(item, dict) and isinstance(item.get(key), str)]
    return {item[key]: str(item.get("description") or "") for item in named}


def guess_levels(before: Texts, after: Texts) -> Texts:
    places = zip(before, after, strict=True) if len(before) == len(after) else ()
    return {label: target for label, target in places if label not in after and target not in before}


def guess_options(before: Texts, after: Texts) -> Texts:
    from rapidfuzz.fuzz import ratio

    added = {value: description for value, description in after.items() if value not in before}
    by_description = {description: value for value, description in reversed(added.items()) if description}
    renames = {}
    for value, description in before.items():
        if value not in after and (target := by_description.pop(description, None)):
            renames[value] = target
            del added[target]
    for value, target in zip(before, after, strict=False):
        if value not in after and value not in renames and target in added:
            pairs = [(value, target), (before[value], added[target])]
            if any(a and ratio(a[:500].lower(), b[:500].lower()) >= 60 for a, b in pairs):
                renames[value] = target
    return renames


def guess(old: Any, new: Any) -> Texts:
    options = guess_options(*(described(each, "options", "value") for each in (old, new)))
    return options | guess_levels(*(described(each, "scale", "label") for each in (old, new)))


def keep_for_versions(apps: Any) -> None:
    Version, VersionRenames = (apps.get_model("catalog", name) for name in ("Version", "VersionRenames"))
    versions = Version.objects.filter(entry__type="decision").order_by("entry_id", "position")
    rows = versions.values_list("entry_id", "pk", "canonical").iterator(100)
    kept = []
    for _, history in groupby(rows, lambda row: row[0]):
        follows, before = None, None
        for _, pk, canonical in history:
            content = json.loads(canonical)
            kept.append(
                VersionRenames(version_id=pk, follows_id=follows, renames=guess(before or {}, content))
            )
            follows, before = pk, content
    VersionRenames.objects.bulk_create(kept, 500)


def rows_of(draft: Any, steps: list[tuple[str, Texts]]) -> list[dict[str, Any]]:
    """A draft was compared with the latest version, or with its base if it fixed an older line."""
    content, latest = json.loads(draft.text), draft.entry.latest
    beside = latest if latest and position(draft.number) > latest.position else draft.base or latest
    origins = inverse(guess(json.loads(beside.canonical), content)) if beside else {}
    start, end = (version.position if version else "" for version in (draft.base, beside))
    back = [inverse(renames) for at, renames in reversed(steps) if start < at <= end]
    onward = [renames for at, renames in steps if end < at <= start]
    rows: list[Row] = []
    for name in option_names(content):
        was = origins.get(name, name)
        for renames in back + onward:
            was = renamed(was, renames)
        is_first = all(row.name != name for row in rows)
        rows.append(Row(secrets.token_hex(8), name, was or None) if is_first else Row(secrets.token_hex(8)))
    return OptionRows(rows).dump()


def keep_for_drafts(apps: Any) -> None:
    names = ("Draft", "DraftRevision", "VersionRenames")
    Draft, DraftRevision, VersionRenames = (apps.get_model("catalog", name) for name in names)
    for draft in Draft.objects.filter(entry__type="decision"):
        kept = VersionRenames.objects.filter(version__entry=draft.entry_id).order_by("version__position")
        draft.rows = rows_of(draft, list(kept.values_list("version__position", "renames")))
        draft.save(update_fields=["rows"])
        DraftRevision.objects.filter(draft_id=draft.pk, revision=draft.revision).update(rows=draft.rows)


def keep_guesses(apps: Any, _: Any) -> None:
    keep_for_versions(apps)
    keep_for_drafts(apps)


class Migration(migrations.Migration):
    dependencies = [("catalog", "0004_renames")]

    operations = [migrations.RunPython(keep_guesses, migrations.RunPython.noop)]
