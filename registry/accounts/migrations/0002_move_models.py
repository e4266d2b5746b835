from django.db import migrations

from registry.database.operations import AdoptModel


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("signin", "0001_initial")]

    operations = [AdoptModel("signin", "Attempt"), AdoptModel("signin", "OperatorLink")]
