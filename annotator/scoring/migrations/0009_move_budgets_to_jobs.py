"""Move each judging job's budget to the job's own row."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

FIELDS = ("budget_usd", "budget_scale")


def copy_to_jobs(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    _copy_budgets(apps, editor, "scoring.Judging", "jobs.Job")


def copy_to_judgings(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    _copy_budgets(apps, editor, "jobs.Job", "scoring.Judging")


def _copy_budgets(apps: Apps, editor: BaseDatabaseSchemaEditor, source: str, target: str) -> None:
    alias = editor.connection.alias
    budgets = apps.get_model(source).objects.using(alias).exclude(budget_usd=None)
    for row in budgets.values("pk", *FIELDS):
        apps.get_model(target).objects.using(alias).filter(pk=row.pop("pk")).update(**row)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_budget"), ("scoring", "0008_planner_statistics_of_new_index")]
    operations = [
        migrations.RunPython(copy_to_jobs, copy_to_judgings),
        *(migrations.RemoveField("judging", name) for name in FIELDS),
    ]
