from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("schemas", "0002_lock_and_processed_versions")]
    operations = [
        migrations.RenameModel("Watch", "DriftScanState"),
        migrations.AlterField(
            "driftscanstate",
            "project",
            models.OneToOneField(
                "projects.project",
                models.CASCADE,
                primary_key=True,
                serialize=False,
                related_name="drift_scan_state",
            ),
        ),
    ]
