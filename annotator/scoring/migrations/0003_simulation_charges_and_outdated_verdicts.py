import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("episodes", "0001_initial"),
        ("scoring", "0002_planner_statistics"),
    ]

    operations = [
        migrations.AddField(
            model_name="charge",
            name="is_simulation",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="OutdatedVerdict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("repeat", models.PositiveSmallIntegerField()),
                ("content", models.BinaryField()),
                ("is_pending", models.BooleanField(default=True)),
                (
                    "episode",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="episodes.episode",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outdated_verdicts",
                        to="scoring.evaluatorversion",
                    ),
                ),
            ],
        ),
    ]
