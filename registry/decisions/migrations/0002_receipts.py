from django.db import migrations, models
from django.utils import timezone

ID = models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")
ORGANIZATION = models.ForeignKey(
    "accounts.organization", models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("decisions", "0001_initial")]

    operations = [
        migrations.AddField("trial", "busy_until", models.DateTimeField(default=timezone.now)),
        migrations.CreateModel(
            "Receipt",
            [
                ("id", ID),
                ("name", models.CharField(max_length=64)),
                ("request_digest", models.CharField(max_length=64)),
                ("answered", models.BooleanField(default=False)),
                ("organization", ORGANIZATION),
            ],
            {"constraints": [models.UniqueConstraint(fields=("organization", "name"), name="one_receipt")]},
        ),
    ]
