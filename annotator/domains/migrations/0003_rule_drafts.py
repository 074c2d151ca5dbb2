import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("domains", "0002_write_states"),
        ("episodes", "0005_span_batches"),
        ("jobs", "0005_budget"),
    ]

    operations = [
        migrations.CreateModel(
            name="RuleDraft",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pack_text", models.TextField()),
                ("content", models.TextField()),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rule_draft",
                        to="jobs.job",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rule_drafts",
                        to="episodes.run",
                    ),
                ),
                (
                    "source_episodes",
                    models.ManyToManyField(related_name="rule_drafts", to="episodes.episode"),
                ),
            ],
        ),
    ]
