import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0007_describe_discriminators")]

    operations = [
        migrations.RemoveField("proberun", "statistic"),
        migrations.AlterField(
            "proberun",
            "scorer",
            models.ForeignKey("scoring.scorer", django.db.models.deletion.CASCADE, related_name="+"),
        ),
        migrations.AddConstraint(
            "proberun", models.UniqueConstraint(fields=("scoring", "scorer", "fingerprint"), name="one_probe_run")
        ),
        migrations.AddConstraint(
            "scorer",
            models.UniqueConstraint(
                fields=("project", "identity", "framing", "padding", "generation"), name="one_scorer"
            ),
        ),
        migrations.AddConstraint(
            "scoring",
            models.UniqueConstraint(
                fields=("image_set", "checkpoint", "input_range", "framing", "padding", "options_digest"),
                name="one_scoring",
            ),
        ),
    ]
