"""Write the planner statistics again. Without them, SQLite prefers `episodes_in_order` to all."""

from importlib import import_module

from django.db import migrations

statistics = import_module("annotator.scoring.migrations.0002_planner_statistics")


class Migration(migrations.Migration):
    dependencies = [("episodes", "0005_span_batches"), ("scoring", "0007_version_generation")]
    operations = [migrations.RunPython(statistics.write, migrations.RunPython.noop)]
