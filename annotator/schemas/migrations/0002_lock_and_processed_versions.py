from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("schemas", "0001_initial")]
    operations = [
        migrations.RenameField("watch", "stamp", "lock_version"),
        migrations.RenameField("watch", "episodes_stamp", "processed_version"),
    ]
