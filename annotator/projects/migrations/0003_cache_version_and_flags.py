from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0002_invitation_creator_and_audit_totals"),
        ("domains", "0001_refusal_rule_and_rescoring"),
        ("scoring", "0004_backfill_spend_and_outdated_verdicts"),
    ]
    operations = [
        migrations.RenameField("project", "episodes_stamp", "cache_version"),
        migrations.RenameField("project", "owed_stamp", "scoring_request"),
        migrations.AddField(
            "project", "has_unfinished_erasure", models.BooleanField(default=False)
        ),
    ]
