import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0004_rename_job_and_worker_fields"),
        ("projects", "0004_generation_and_token_scope"),
        ("scoring", "0007_version_generation"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ReceiverState",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="projects.project",
                    ),
                ),
                ("last_received_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="LiveJudge",
            fields=[
                (
                    "evaluator",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="scoring.evaluator",
                    ),
                ),
                ("where", models.TextField(blank=True)),
                ("fraction", models.FloatField()),
                ("daily_budget_usd", models.FloatField()),
                ("last_episode", models.BigIntegerField()),
                ("error", models.TextField(blank=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TraceFragment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_id", models.CharField(max_length=200)),
                ("run_name", models.CharField(max_length=200)),
                ("pack_name", models.CharField(blank=True, max_length=100)),
                ("has_root", models.BooleanField()),
                ("has_model_call", models.BooleanField(default=False)),
                ("content", models.BinaryField()),
                ("received_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                ("error", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fragments",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "trace_id"], name="fragments_of_a_trace"),
                    models.Index(fields=["project", "due_at"], name="fragments_by_due_time"),
                ],
            },
        ),
    ]
