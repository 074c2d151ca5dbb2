from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("search", "0003_copy_unfinished_erasures")]
    operations = [
        migrations.RenameField("indexprogress", "episodes_stamp", "processed_version"),
        migrations.RemoveField("indexprogress", "erased_stamp"),
    ]
