from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_watermark")]
    operations = [
        migrations.RenameField("watermark", "episodes_stamp", "episodes_version"),
    ]
