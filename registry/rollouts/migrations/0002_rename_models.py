from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("rollouts", "0001_initial")]

    # Each table's name is fixed first, so that renaming its model leaves the table as it is.
    operations = [
        migrations.AlterModelTable("Tally", "rollouts_tally"),
        migrations.RenameModel("Tally", "RunCount"),
        migrations.AlterModelTable("Waiting", "rollouts_waiting"),
        migrations.RenameModel("Waiting", "PendingApproval"),
    ]
