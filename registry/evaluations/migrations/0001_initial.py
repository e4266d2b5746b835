from django.db import migrations, models
from django.utils import timezone

ID = models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")
PUBLISHED = models.ForeignKey("catalog.version", models.CASCADE, related_name="+", null=True, db_index=False)


MODELS = [
    migrations.CreateModel(
        "Example",
        [
            ("id", ID.clone()),
            ("entry", models.ForeignKey("catalog.entry", models.CASCADE, related_name="examples")),
            ("inputs_text", models.TextField()),
            ("inputs_digest", models.CharField(max_length=71)),
            ("expected", models.TextField(blank=True)),
            ("written_for", models.CharField(blank=True, max_length=27)),
        ],
        {
            "db_table": "decisions_example",
            "constraints": [models.UniqueConstraint(fields=("entry", "inputs_digest"), name="one_example")],
        },
    ),
    migrations.CreateModel(
        "Trial",
        [
            ("id", ID.clone()),
            ("draft", models.ForeignKey("catalog.draft", models.CASCADE, related_name="trials")),
            ("revision", models.PositiveIntegerField()),
            ("source", models.CharField(choices=[("examples", "Examples"), ("log", "Log")], max_length=10)),
            ("canonical", models.TextField()),
            ("published", PUBLISHED),
            ("provider", models.CharField(max_length=100)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("busy_until", models.DateTimeField(default=timezone.now)),
        ],
        {"db_table": "decisions_trial"},
    ),
    migrations.CreateModel(
        "TrialCase",
        [
            ("id", ID.clone()),
            ("trial", models.ForeignKey("evaluations.trial", models.CASCADE, related_name="cases")),
            ("source_id", models.BigIntegerField()),
            ("expected", models.TextField(blank=True)),
            ("before", models.TextField(blank=True)),
            ("after", models.TextField(blank=True)),
            ("before_error", models.TextField(blank=True)),
            ("after_error", models.TextField(blank=True)),
            ("done", models.BooleanField(default=False)),
        ],
        {"db_table": "decisions_trialcase"},
    ),
]


class Migration(migrations.Migration):
    """Takes over three tables that the decisions app's migrations create."""

    dependencies = [("catalog", "0001_initial"), ("decisions", "0003_move_evaluations")]

    operations = [migrations.SeparateDatabaseAndState(state_operations=MODELS)]
