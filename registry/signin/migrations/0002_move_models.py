from django.db import migrations

MOVES = [migrations.DeleteModel("Attempt"), migrations.DeleteModel("OperatorLink")]


class Migration(migrations.Migration):
    """The tables stay as they are. The accounts app takes them over."""

    dependencies = [("signin", "0001_initial")]

    operations = [migrations.SeparateDatabaseAndState(state_operations=MOVES)]
