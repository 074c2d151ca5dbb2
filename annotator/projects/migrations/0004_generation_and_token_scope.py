import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_cache_version_and_flags"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="generation",
            field=models.UUIDField(default=uuid.uuid4),
        ),
        migrations.AddField(
            model_name="token",
            name="scope",
            field=models.CharField(
                choices=[("full", "Full"), ("ingest", "Ingest")], default="full", max_length=10
            ),
        ),
    ]
