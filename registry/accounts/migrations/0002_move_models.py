from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

MOVES = [
    migrations.DeleteModel("AuditRecord"),
    migrations.CreateModel(
        "Attempt",
        [
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("counter", models.CharField(db_index=True, max_length=64)),
            ("time", models.DateTimeField(db_index=True, default=timezone.now)),
        ],
        {"db_table": "signin_attempt"},
    ),
    migrations.CreateModel(
        "OperatorLink",
        [
            (
                "id",
                models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
            ),
            ("digest", models.CharField(max_length=64, unique=True)),
            ("expires_at", models.DateTimeField()),
            (
                "user",
                models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"),
            ),
        ],
        {"db_table": "signin_operatorlink"},
    ),
]


class Migration(migrations.Migration):
    """The tables stay as they are. The audit trail passes to the events app, and signing in comes here."""

    dependencies = [("accounts", "0001_initial"), ("signin", "0002_move_models")]

    operations = [migrations.SeparateDatabaseAndState(state_operations=MOVES)]
