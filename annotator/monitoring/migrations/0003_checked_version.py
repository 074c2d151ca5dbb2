from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("monitoring", "0002_monitor_checked_at")]
    operations = [
        migrations.RenameField("monitor", "checked_stamp", "checked_version"),
    ]
