from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tables", "0003_pattern_targets")]

    operations = [
        migrations.AddField(
            "imagetable",
            "scores_from",
            models.ForeignKey("tables.imagetable", models.SET_NULL, null=True, blank=True, related_name="+"),
        ),
    ]
