import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="IndexProgress",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="index",
                        serialize=False,
                        to="projects.project",
                    ),
                ),
                ("last_episode", models.BigIntegerField(default=0)),
                ("episodes_stamp", models.UUIDField(null=True)),
                ("erased_stamp", models.UUIDField(null=True)),
            ],
        ),
    ]
