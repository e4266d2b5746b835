from django.db import migrations


class Migration(migrations.Migration):
    """The tables stay as they are. The evaluations app's first migration takes them over."""

    dependencies = [("decisions", "0002_receipts")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.DeleteModel(name) for name in ("TrialCase", "Trial", "Example")]
        )
    ]
