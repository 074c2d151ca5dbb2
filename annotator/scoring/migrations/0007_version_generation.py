import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scoring", "0006_rename_preview_result_and_rescore_request"),
    ]

    operations = [
        migrations.AddField(
            model_name="evaluatorversion",
            name="generation",
            field=models.UUIDField(default=uuid.uuid4),
        ),
    ]
