from django.db import migrations

from registry.database.operations import AdoptModel


class Migration(migrations.Migration):
    dependencies = [("decisions", "0002_receipts")]

    operations = [AdoptModel("decisions", name) for name in ("Example", "Trial", "TrialCase")]
