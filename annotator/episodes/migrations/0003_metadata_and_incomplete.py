from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("episodes", "0002_rename_agent_context_and_fields")]
    operations = [
        migrations.AddField("episode", "incomplete", models.TextField(null=True)),
        migrations.CreateModel(
            "EpisodeMetadata",
            [
                (
                    "episode",
                    models.OneToOneField(
                        "episodes.episode",
                        models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                    ),
                ),
                ("keys", models.TextField()),
                ("fields", models.JSONField()),
            ],
        ),
    ]
