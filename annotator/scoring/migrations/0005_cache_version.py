from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("scoring", "0004_backfill_spend_and_outdated_verdicts"),
        ("domains", "0001_refusal_rule_and_rescoring"),
    ]
    operations = [
        migrations.RenameField("evaluatorversion", "stamp", "cache_version"),
    ]
