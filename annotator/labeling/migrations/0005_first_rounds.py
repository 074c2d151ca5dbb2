"""Give each drawn study its first round, and each stratum the sampling rate of its design."""

from typing import Any

from django.db import migrations


def add_first_rounds(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    for study in apps.get_model("labeling", "Study").objects.using(alias).exclude(kind="imported"):
        study.rounds.get_or_create(number=1, defaults={"created_at": study.created_at})
        if study.design == "disagreement":  # it draws equally from its strata
            sizes = dict(study.strata.values_list("pk", "size"))
            for pk, size in sizes.items():
                relative_rate = sum(sizes.values()) / len(sizes) / max(size, 1)
                study.strata.filter(pk=pk).update(relative_rate=relative_rate)


class Migration(migrations.Migration):
    dependencies = [("labeling", "0004_rounds")]
    operations = [migrations.RunPython(add_first_rounds, migrations.RunPython.noop)]
