import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0003_drop_breaks_index"),
        ("evaluations", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="EntryChecks",
            fields=[
                ("checks_text", models.TextField(blank=True)),
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="example_checks",
                        serialize=False,
                        to="catalog.entry",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RemoveField(
            model_name="trialcase",
            name="trial",
        ),
        migrations.AddField(
            model_name="example",
            name="checks_text",
            field=models.TextField(blank=True),
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                ("checks_text", models.TextField(blank=True)),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "source",
                    models.CharField(choices=[("examples", "Examples"), ("log", "Log")], max_length=10),
                ),
                ("kind", models.CharField(blank=True, max_length=10)),
                (
                    "status",
                    models.CharField(
                        choices=[("running", "Running"), ("done", "Done"), ("stopped", "Stopped")],
                        default="running",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("started_by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("request_digest", models.CharField(max_length=64)),
                ("examples_digest", models.CharField(blank=True, max_length=64)),
                ("judge", models.CharField(blank=True, max_length=100)),
                ("provider_models", models.JSONField()),
                ("fresh", models.BooleanField(default=False)),
                ("token_limit", models.BigIntegerField()),
                ("cost_limit", models.FloatField(null=True)),
                ("tokens_spent", models.BigIntegerField(default=0)),
                ("cost_spent", models.FloatField(default=0)),
                ("total", models.PositiveIntegerField()),
                ("tally_text", models.TextField()),
                (
                    "entry",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evaluations",
                        to="catalog.entry",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EvaluationSide",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_baseline", models.BooleanField()),
                ("selector", models.CharField(blank=True, max_length=512)),
                ("draft_id", models.UUIDField(null=True)),
                ("number", models.CharField(blank=True, max_length=29)),
                ("content_hash", models.CharField(blank=True, max_length=71)),
                ("provider", models.CharField(blank=True, max_length=100)),
                ("canonical", models.TextField(blank=True)),
                ("names", models.JSONField(default=dict)),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sides",
                        to="evaluations.evaluation",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("checks_text", models.TextField(blank=True)),
                ("record_id", models.BigIntegerField(null=True)),
                ("change", models.CharField(blank=True, max_length=10)),
                ("failing", models.BooleanField(default=False)),
                ("incomplete", models.BooleanField(default=False)),
                ("expected", models.TextField(blank=True)),
                ("cells_text", models.TextField(blank=True)),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="evaluations.evaluation",
                    ),
                ),
                (
                    "example",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="evaluations.example",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StoredAnswer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("text", models.TextField()),
                (
                    "example",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="evaluations.example",
                    ),
                ),
            ],
        ),
        migrations.DeleteModel(
            name="Trial",
        ),
        migrations.DeleteModel(
            name="TrialCase",
        ),
        migrations.AddIndex(
            model_name="evaluation",
            index=models.Index(fields=["entry", "created_at"], name="evaluations_by_time"),
        ),
        migrations.AddConstraint(
            model_name="evaluation",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "running")),
                fields=("entry", "request_digest"),
                name="one_running_evaluation",
            ),
        ),
        migrations.AddConstraint(
            model_name="storedanswer",
            constraint=models.UniqueConstraint(fields=("example", "key"), name="one_stored_answer"),
        ),
    ]
