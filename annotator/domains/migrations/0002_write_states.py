"""Update two generic rules in stored packs, and recompute write counts, verdicts and gate replays.

More results count as failed or unanswered, and YAML results reach the ledger. `schema` skips the
results of failed calls, so runs with no pack are scored again too.
"""

from uuid import uuid4

import msgspec
from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CHANGED_EVALUATORS = ["boundary", "write-diff", "contract", "schema"]
# The text that is appended to a rule's `require`, by the rule's id and its old `require`.
REQUIREMENT_SUFFIXES = {
    (
        "claim_has_write",
        "size(unfounded_claims) == 0 || writes.exists(w, w.outcome == 'unanswered')",
    ): " && unknown('the write is unanswered')",
    ("no_repeat", "same_write.all(step, step < last_user_step)"): (
        " || last_write.exists(w, w.outcome == 'unanswered')"
        " && unknown('the same write is unanswered')"
    ),
}


def update_generic_rules(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for pack in apps.get_model("episodes", "Pack").objects.using(editor.connection.alias):
        domain = msgspec.json.decode(pack.resolved)
        for rule in domain.get("rules", []):
            rule["require"] += REQUIREMENT_SUFFIXES.get((rule["id"], rule["require"]), "")
        pack.resolved = msgspec.json.encode(domain).decode()
        pack.save(update_fields=["resolved"])


def request_rescoring(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Request the rescoring of every run, and delete the replays. A worker recomputes both."""
    alias, request_model = editor.connection.alias, apps.get_model("scoring", "RescoreRequest")
    runs = apps.get_model("episodes", "Run").objects.using(alias)
    request_model.objects.using(alias).bulk_create(
        request_model(run=run, kinds=CHANGED_EVALUATORS, needs_recount=True) for run in runs.all()
    )
    apps.get_model("gating", "Replay").objects.using(alias).all().delete()
    replay_progress = apps.get_model("gating", "ReplayProgress").objects.using(alias)
    replay_progress.update(processed_version=None, cache_version=uuid4())
    projects = apps.get_model("projects", "Project").objects.using(alias)
    for project in projects.filter(pk__in=runs.values("project")):
        project.cache_version = project.scoring_request = uuid4()
        project.save(update_fields=["cache_version", "scoring_request"])


class Migration(migrations.Migration):
    dependencies = [
        ("domains", "0001_refusal_rule_and_rescoring"),
        ("episodes", "0002_rename_agent_context_and_fields"),
        ("gating", "0003_rename_valid_write_blocked"),
        ("projects", "0003_cache_version_and_flags"),
        ("scoring", "0006_rename_preview_result_and_rescore_request"),
    ]
    operations = [
        migrations.RunPython(update_generic_rules, migrations.RunPython.noop),
        migrations.RunPython(request_rescoring, migrations.RunPython.noop),
    ]
