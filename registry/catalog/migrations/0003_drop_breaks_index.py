from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("catalog", "0002_draft_history_and_protocols")]

    operations = [
        migrations.RemoveIndex("version", "breaks"),
        # The table keeps its name.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("reading", "catalog_reading"),
                migrations.RenameModel("Reading", "LangfuseMetadata"),
            ]
        ),
    ]
