from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("monitoring", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="monitor",
            name="checked_at",
            field=models.DateTimeField(null=True),
        ),
    ]
