from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_episodes_version")]
    operations = [
        migrations.RenameField("job", "is_upkeep", "is_maintenance"),
        migrations.RenameField("job", "lease_until", "lease_expires_at"),
        migrations.RenameField("job", "starts", "start_count"),
        migrations.RenameField("worker", "alive_until", "heartbeat_expires_at"),
    ]
