from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("labeling", "0005_first_rounds")]

    operations = [migrations.AddField("item", "referred_axes", models.JSONField(null=True))]
