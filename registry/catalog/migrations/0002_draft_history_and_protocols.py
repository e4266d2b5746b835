import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

from imprint_core.content import langfuse

TYPES = [("prompt", "Prompt"), ("decision", "Decision schema")]
PROTOCOLS = [("imprint", "Imprint"), ("langfuse", "Langfuse"), ("litellm", "LiteLLM")]


def _id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


def _key(model: str, related_name: str, **options: Any) -> models.ForeignKey:
    return models.ForeignKey(f"catalog.{model}", models.PROTECT, related_name=related_name, **options)


def start_histories(apps: Any, schema_editor: Any) -> None:
    """What each open draft holds becomes its first kept revision."""
    Draft, DraftRevision = (apps.get_model("catalog", name) for name in ("Draft", "DraftRevision"))
    for draft in Draft.objects.select_related("created_by").iterator(20):
        DraftRevision.objects.create(
            draft_id=draft.pk,
            revision=draft.revision,
            number=draft.number,
            saved_by=draft.saved_by,
            saved_at=draft.saved_at,
            text=draft.text,
        )
        if draft.created_by:
            Draft.objects.filter(pk=draft.pk).update(writers={draft.created_by.email: draft.author})


def decide_readings(apps: Any, schema_editor: Any) -> None:
    """Nothing says which versions came from Langfuse, so each one that may have keeps running as Mustache."""
    Reading, Version = (apps.get_model("catalog", name) for name in ("Reading", "Version"))
    versions = Version.objects.filter(entry__type="prompt").order_by("entry_id", "position")

    def readings() -> Iterator[Any]:
        beneath = None
        for pk, entry_id, canonical in versions.values_list("pk", "entry_id", "canonical").iterator(50):
            content = json.loads(canonical)
            mustache = langfuse.presumed_mustache(content)
            if mustache is None:
                mustache = beneath == (entry_id, True)
            beneath = entry_id, mustache
            yield Reading(
                version_id=pk, entry_id=entry_id, digest=langfuse.digest(content), mustache=mustache
            )

    pending = readings()
    while batch := list(islice(pending, 1000)):
        Reading.objects.bulk_create(batch)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("catalog", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            "ClosedDraft",
            [
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100)),
                ("number", models.CharField(max_length=29)),
                ("author", models.TextField()),
                ("writers", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField()),
                ("closed_by", models.TextField()),
                ("closed_at", models.DateTimeField(default=timezone.now)),
            ],
        ),
        migrations.CreateModel(
            "DiscardedEntry",
            [
                ("id", _id()),
                ("type", models.CharField(choices=TYPES, max_length=10)),
                ("title", models.CharField(blank=True, max_length=200)),
                ("description", models.TextField(blank=True)),
                ("tags", models.JSONField(default=list)),
                ("examples", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            "DraftRevision",
            [
                ("id", _id()),
                ("draft_id", models.UUIDField()),
                ("revision", models.PositiveIntegerField()),
                ("number", models.CharField(max_length=29)),
                ("saved_by", models.TextField()),
                ("saved_at", models.DateTimeField()),
                ("writer", models.TextField(blank=True)),
                ("restored_from", models.PositiveIntegerField(null=True)),
                ("interim", models.BooleanField(default=False)),
                ("removed", models.PositiveIntegerField(default=0)),
                ("text", models.TextField()),
            ],
        ),
        migrations.RemoveConstraint("usage", "one_usage"),
        migrations.AddField("draft", "writers", models.JSONField(default=dict)),
        migrations.AddField(
            "usage", "protocol", models.CharField(choices=PROTOCOLS, default="imprint", max_length=10)
        ),
        migrations.AddConstraint(
            "usage",
            models.UniqueConstraint(fields=("entry", "key", "selector", "protocol"), name="one_usage"),
        ),
        migrations.AddField("closeddraft", "base", _key("version", "+", db_index=False, null=True)),
        migrations.AddField(
            "closeddraft",
            "created_by",
            models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"),
        ),
        migrations.AddField("closeddraft", "published_as", _key("version", "+", db_index=False, null=True)),
        migrations.AddField("closeddraft", "registry", _key("registry", "closed_drafts", db_index=False)),
        migrations.AddField("closeddraft", "discarded_entry", _key("discardedentry", "drafts", null=True)),
        migrations.AddConstraint(
            "draftrevision",
            models.UniqueConstraint(fields=("draft_id", "revision"), name="one_draft_revision"),
        ),
        migrations.AddIndex(
            "closeddraft", models.Index(fields=["registry", "name"], name="closed_drafts_by_name")
        ),
        migrations.CreateModel(
            "Reading",
            [
                (
                    "version",
                    models.OneToOneField(
                        "catalog.version",
                        models.PROTECT,
                        primary_key=True,
                        related_name="reading",
                        serialize=False,
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("mustache", models.BooleanField()),
                ("entry", _key("entry", "+", db_index=False)),
            ],
            {"indexes": [models.Index(fields=["entry", "digest", "version"], name="readings_by_digest")]},
        ),
        migrations.RunPython(start_histories, migrations.RunPython.noop),
        migrations.RunPython(decide_readings, migrations.RunPython.noop),
    ]
