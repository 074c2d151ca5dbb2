from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0005_cache_version")]
    operations = [
        migrations.RenameField("charge", "unmetered", "unmetered_count"),
        migrations.RenameField("stale", "recount", "needs_recount"),
        migrations.RenameModel("Stale", "RescoreRequest"),
        migrations.RenameModel("Attempt", "PreviewResult"),
        migrations.AlterField(
            "previewresult",
            "job",
            models.ForeignKey("jobs.job", models.CASCADE, related_name="preview_results"),
        ),
    ]
