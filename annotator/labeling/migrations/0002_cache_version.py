from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("labeling", "0001_initial")]
    operations = [
        migrations.RenameField("study", "stamp", "cache_version"),
    ]
