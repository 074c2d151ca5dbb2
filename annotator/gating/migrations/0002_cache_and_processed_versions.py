from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("gating", "0001_initial"), ("domains", "0001_refusal_rule_and_rescoring")]
    operations = [
        migrations.RenameField("replayprogress", "stamp", "cache_version"),
        migrations.RenameField("replayprogress", "episodes_stamp", "processed_version"),
    ]
