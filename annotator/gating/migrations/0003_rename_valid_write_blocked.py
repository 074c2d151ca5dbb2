from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("gating", "0002_cache_and_processed_versions")]
    operations = [
        migrations.RenameField("trial", "valid_write_held", "valid_write_blocked"),
    ]
