from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_rename_job_and_worker_fields")]
    operations = [
        migrations.AddField("job", "budget_usd", models.FloatField(null=True)),
        migrations.AddField("job", "budget_scale", models.FloatField(null=True)),
    ]
