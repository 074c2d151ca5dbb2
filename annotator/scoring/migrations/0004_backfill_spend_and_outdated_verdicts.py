"""Charge earlier simulations, and withdraw cascade verdicts whose first stage has changed."""

from itertools import batched
from uuid import uuid4

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, OuterRef, Q

BATCH_SIZE = 500


def charge_simulations(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Add one charge per simulated episode that called a model, dated by the latest job."""
    alias, charge_model = editor.connection.alias, apps.get_model("scoring", "Charge")
    for simulation in apps.get_model("gating", "Simulation").objects.using(alias):
        charges = charge_model.objects.using(alias)
        charges.bulk_create(
            charge_model(
                project_id=simulation.project_id,
                evaluator_name=simulation.name,
                is_simulation=True,
                job_id=simulation.job_id,
                cost_usd=cost_usd,
            )
            for cost_usd in simulation.trials.exclude(cost_usd=0).values_list("cost_usd", flat=True)
        )
        if simulation.job:
            charges.filter(job=simulation.job).update(day=simulation.job.created_at.date())


def withdraw_outdated_verdicts(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Withdraw each combination's verdicts that lack a member's verdict or predate one."""
    alias, outdated_model = editor.connection.alias, apps.get_model("scoring", "OutdatedVerdict")
    versions = apps.get_model("scoring", "EvaluatorVersion").objects.using(alias)
    for version in versions.filter(evaluator__kind__in=["cascade", "hybrid"]).order_by("pk"):
        is_cascade, project = version.evaluator.kind == "cascade", version.evaluator.project
        is_outdated = Q(pk__in=[])
        for pinned_name in version.spec.get("first_stage" if is_cascade else "members", []):
            name, _, version_name = pinned_name.partition("@")
            member = versions.filter(
                evaluator__project=project, evaluator__name=name, name=version_name
            )
            member_verdicts = version.verdicts.model.objects.filter(
                version__in=member, episode=OuterRef("episode")
            )
            is_outdated |= Q(~Exists(member_verdicts))
            if is_cascade:
                is_outdated |= Q(Exists(member_verdicts.filter(pk__gt=OuterRef("pk"))))
        verdict_ids = list(version.verdicts.filter(is_outdated).values_list("pk", flat=True))
        for batch in batched(verdict_ids, BATCH_SIZE):
            verdicts = version.verdicts.filter(pk__in=batch)
            if is_cascade:
                rows = verdicts.values("version_id", "episode_id", "repeat", "content")
                outdated_model.objects.using(alias).bulk_create(
                    outdated_model(**row) for row in rows
                )
            verdicts.delete()
        if verdict_ids:
            version.stamp = project.owed_stamp = uuid4()
            version.save(update_fields=["stamp"])
            project.save(update_fields=["owed_stamp"])


class Migration(migrations.Migration):
    dependencies = [
        ("gating", "0001_initial"),
        ("scoring", "0003_simulation_charges_and_outdated_verdicts"),
    ]
    operations = [
        migrations.RunPython(charge_simulations, migrations.RunPython.noop),
        migrations.RunPython(withdraw_outdated_verdicts, migrations.RunPython.noop),
    ]
