from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gating", "0003_rename_valid_write_blocked"),
    ]

    operations = [
        migrations.AddField(
            model_name="replayprogress",
            name="last_episode",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="replayprogress",
            name="project_generation",
            field=models.UUIDField(null=True),
        ),
    ]
