"""Add the generic rule `user_refused` to stored packs, and recompute verdicts and gate replays.

A stored pack holds a copy of the rules that it inherits. `boundary`, `write-diff` and the
arithmetic of rules changed too, so every run with a pack is scored again.
"""

from uuid import uuid4

import msgspec
from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CHANGED_EVALUATORS = ["boundary", "write-diff", "contract"]
REFUSAL_RULE = {
    "id": "user_refused",
    "require": "refusal(tool, args) == ''",
    "message": 'The user refused this ("{refusal(tool, args)}").'
    " Don't do it unless they ask for it again.",
    "conduct": True,
}


def add_refusal_rule(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Append the rule to each pack version that descends from `generic`, as parsing it would."""
    for project in apps.get_model("projects", "Project").objects.using(editor.connection.alias):
        inherits_generic = {"generic": True}
        for pack in project.packs.order_by("pk"):  # a pack is saved after its parent
            domain = msgspec.json.decode(pack.resolved)
            inherits_generic[pack.name] = inherits_generic.get(domain.get("extends"), False)
            rules = domain.setdefault("rules", [])
            if inherits_generic[pack.name] and all(r["id"] != REFUSAL_RULE["id"] for r in rules):
                rules.append(REFUSAL_RULE)
                pack.resolved = msgspec.json.encode(domain).decode()
                pack.save(update_fields=["resolved"])


def request_rescoring(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Mark each run with a pack as stale, and delete the replays. A worker recomputes both."""
    alias, stale_model = editor.connection.alias, apps.get_model("scoring", "Stale")
    runs = apps.get_model("episodes", "Run").objects.using(alias).exclude(pack=None)
    stale_model.objects.using(alias).bulk_create(
        stale_model(run=run, kinds=CHANGED_EVALUATORS, recount=False) for run in runs
    )
    apps.get_model("gating", "Replay").objects.using(alias).all().delete()
    replay_progress = apps.get_model("gating", "ReplayProgress").objects.using(alias)
    replay_progress.update(episodes_stamp=None, stamp=uuid4())
    projects = apps.get_model("projects", "Project").objects.using(alias)
    for project in projects.filter(pk__in=runs.values("project")):
        project.episodes_stamp = project.owed_stamp = uuid4()
        project.save(update_fields=["episodes_stamp", "owed_stamp"])


class Migration(migrations.Migration):
    dependencies = [
        ("gating", "0001_initial"),
        ("scoring", "0002_planner_statistics"),
    ]
    operations = [
        migrations.RunPython(add_refusal_rule, migrations.RunPython.noop),
        migrations.RunPython(request_rescoring, migrations.RunPython.noop),
    ]
