import json
from typing import Any

from django.db import migrations, models

from registry.catalog.option_rows import option_names


def as_shown(expected: str, written_for: str, steps: list[tuple[str, dict[str, str]]], target: str) -> str:
    """Release 0.1.0 followed renames in the order of the versions' numbers, and let two names become one."""
    for position, renames in steps:
        if written_for < position <= target:
            expected = renames.get(expected, expected)
    for position, renames in reversed(steps):
        if target < position <= written_for:
            expected = next((old for old, new in renames.items() if new == expected), expected)
    return expected


def keep_what_was_shown(apps: Any, _: Any) -> None:
    """Writes each example in the names of the version in which it was shown."""
    Entry, VersionRenames = (apps.get_model("catalog", name) for name in ("Entry", "VersionRenames"))
    for entry in Entry.objects.filter(type="decision", examples__isnull=False).distinct():
        shown_in = entry.latest or entry.versions.order_by("position").last()
        if shown_in is None:
            continue
        kept = VersionRenames.objects.filter(version__entry=entry).order_by("version__position")
        steps = list(kept.values_list("version__position", "renames"))
        examples = list(entry.examples.exclude(expected="").only("expected", "written_for", "option_row"))
        # An example that had a draft's name for an option already stays with that option.
        rows = (row for draft in entry.drafts.order_by("saved_at") for row in draft.rows)
        keys = {row["name"]: row["key"] for row in rows if row["was"] != row["name"]}
        content = json.loads(shown_in.canonical)
        for name in option_names(content):
            keys.pop(name, None)
        for example in examples:
            example.expected = as_shown(example.expected, example.written_for, steps, shown_in.position)
            example.written_for, example.option_row = shown_in.position, keys.get(example.expected, "")
        entry.examples.model.objects.bulk_update(examples, ["expected", "written_for", "option_row"], 200)


class Migration(migrations.Migration):
    dependencies = [("evaluations", "0002_evaluations"), ("catalog", "0005_keep_guessed_renames")]

    operations = [
        migrations.AddField("example", "option_row", models.CharField(blank=True, default="", max_length=32)),
        migrations.RunPython(keep_what_was_shown, migrations.RunPython.noop),
    ]
