import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("scoring", "0004_shares"), ("analysis", "0002_skin_and_probes")]

    operations = [
        migrations.RemoveConstraint("probing", "one_probing"),
        migrations.RemoveConstraint("probescores", "probed_once"),
        migrations.RenameModel("Probing", "ProbeRun"),
        migrations.RenameModel("Share", "ScoringShard"),
        migrations.RenameModel("Skin", "SkinMeasurement"),
        migrations.RenameField("proberun", "pictures", "images"),
        migrations.RenameField("probescores", "probing", "probe_run"),
        migrations.AddConstraint(
            "probescores", models.UniqueConstraint(fields=("probe_run", "stage", "image_sha256"), name="probed_once")
        ),
        migrations.AlterField(
            "proberun",
            "scoring",
            models.ForeignKey("scoring.scoring", django.db.models.deletion.CASCADE, related_name="probe_runs"),
        ),
        migrations.AlterField(
            "scoringshard",
            "scoring",
            models.ForeignKey("scoring.scoring", django.db.models.deletion.CASCADE, related_name="shards"),
        ),
        migrations.AlterField(
            "scoringshard",
            "job",
            models.OneToOneField("jobs.job", django.db.models.deletion.CASCADE, related_name="shard"),
        ),
    ]
