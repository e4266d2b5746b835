from django.db import migrations, models

ID = models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")
ONE_IMPORTED = models.UniqueConstraint(fields=("entry", "subject", "source"), name="one_imported")

# Their previews show no conflicts, so they must not be confirmed.
DROP_UPLOADS = tuple(f"DELETE FROM transfer_{name}" for name in ("uploadoutcome", "uploadbatch", "upload"))

# What has been published so far may have come from any import, or from none.
MARK_UNRECORDED = """
    INSERT INTO transfer_imported (entry_id, subject, source, value, position)
    SELECT id, 'unrecorded', '', 'true', (SELECT coalesce(max(id), 0) FROM accounts_auditrecord)
    FROM catalog_entry WHERE published_at IS NOT NULL"""


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("catalog", "0001_initial"), ("transfer", "0001_initial")]

    operations = [
        migrations.AddField("upload", "accept_breaking", models.BooleanField(default=False)),
        migrations.AddField("upload", "claimed_until", models.DateTimeField(null=True)),
        migrations.AddField("upload", "outdated", models.TextField(default="")),
        migrations.AddField("upload", "overwrite", models.BooleanField(default=False)),
        migrations.AddField("upload", "preview", models.CharField(default="", max_length=30)),
        migrations.AddField("uploadoutcome", "can_accept_breaking", models.BooleanField(default=False)),
        migrations.AddField("uploadoutcome", "can_overwrite", models.BooleanField(default=False)),
        migrations.AddField("uploadoutcome", "change", models.CharField(default="", max_length=10)),
        migrations.AddField("uploadoutcome", "differences", models.JSONField(null=True)),
        migrations.CreateModel(
            "Imported",
            [
                ("id", ID),
                ("subject", models.CharField(max_length=120)),
                ("source", models.CharField(max_length=32)),
                ("value", models.TextField()),
                ("position", models.BigIntegerField()),
                ("entry", models.ForeignKey("catalog.entry", models.CASCADE, "+", db_index=False)),
            ],
            {"constraints": [ONE_IMPORTED]},
        ),
        migrations.RunSQL(DROP_UPLOADS, migrations.RunSQL.noop),
        migrations.RunSQL(MARK_UNRECORDED, migrations.RunSQL.noop),
    ]
