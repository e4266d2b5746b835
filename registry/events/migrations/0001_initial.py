from django.db import migrations, models
from django.utils import timezone

AUDIT_RECORD = migrations.CreateModel(
    "AuditRecord",
    [
        ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
        ("time", models.DateTimeField(default=timezone.now)),
        ("actor", models.TextField()),
        ("actor_name", models.TextField()),
        ("action", models.CharField(max_length=50)),
        ("target", models.TextField()),
        ("registry", models.CharField(blank=True, max_length=100)),
        ("detail", models.JSONField(default=dict)),
        ("topic", models.CharField(blank=True, max_length=220)),
        (
            "organization",
            models.ForeignKey("accounts.organization", models.PROTECT, related_name="+", db_index=False),
        ),
    ],
    {
        "db_table": "accounts_auditrecord",
        "indexes": [
            models.Index(fields=["organization", "id"], name="audit_by_organization"),
            models.Index(fields=["registry", "id"], name="audit_by_registry"),
            models.Index(fields=["topic", "action", "id"], name="audit_by_topic"),
        ],
    },
)


class Migration(migrations.Migration):
    """Takes over the table that the accounts app made."""

    dependencies = [("accounts", "0002_move_models")]

    operations = [migrations.SeparateDatabaseAndState(state_operations=[AUDIT_RECORD])]
