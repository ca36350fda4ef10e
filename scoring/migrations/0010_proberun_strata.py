from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0009_deleted_reports")]
    operations = [migrations.AddField("proberun", "strata", models.JSONField(null=True, blank=True))]
