from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("projects", "0005_rename_event_auditlogentry")]
    operations = [
        migrations.AddField(
            model_name="project", name="deleted", field=models.DateTimeField(blank=True, editable=False, null=True)
        )
    ]
