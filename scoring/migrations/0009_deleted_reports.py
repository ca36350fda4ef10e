from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0008_backend_constraints")]
    operations = [migrations.AddField("scoring", "deleted_reports", models.JSONField(default=list, blank=True))]
