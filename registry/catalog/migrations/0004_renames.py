import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0003_drop_breaks_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="draft",
            name="rows",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="draftrevision",
            name="rows",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="VersionRenames",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="catalog.version",
                    ),
                ),
                ("renames", models.JSONField(default=dict)),
                ("rows", models.JSONField(default=dict)),
                (
                    "follows",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="catalog.version",
                    ),
                ),
            ],
        ),
    ]
