import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("episodes", "0004_backfill_metadata"),
        ("projects", "0004_generation_and_token_scope"),
    ]

    operations = [
        migrations.CreateModel(
            name="SpanBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_key", models.CharField(max_length=24)),
                ("session_key", models.CharField(max_length=24, null=True)),
                ("history_key", models.CharField(max_length=24, null=True)),
                ("end_key", models.CharField(max_length=24, null=True)),
                ("reply_key", models.CharField(max_length=24, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="import",
            name="reader_version",
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="episode",
            index=models.Index(fields=["project", "id"], name="episodes_in_order"),
        ),
        migrations.AddField(
            model_name="spanbatch",
            name="episode",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="episodes.episode",
            ),
        ),
        migrations.AddField(
            model_name="spanbatch",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="projects.project",
            ),
        ),
        migrations.AddIndex(
            model_name="spanbatch",
            index=models.Index(fields=["trace_key", "project"], name="spans_by_trace"),
        ),
        migrations.AddIndex(
            model_name="spanbatch",
            index=models.Index(fields=["session_key", "project"], name="spans_by_session"),
        ),
        migrations.AddIndex(
            model_name="spanbatch",
            index=models.Index(fields=["history_key", "project"], name="spans_by_history"),
        ),
        migrations.AddIndex(
            model_name="spanbatch",
            index=models.Index(fields=["end_key", "project"], name="spans_by_end"),
        ),
        migrations.AddIndex(
            model_name="spanbatch",
            index=models.Index(fields=["reply_key", "project"], name="spans_by_reply"),
        ),
        migrations.AddIndex(
            model_name="spanbatch",
            index=models.Index(
                condition=models.Q(("episode", None)),
                fields=["project", "created_at"],
                name="unassembled_spans",
            ),
        ),
    ]
