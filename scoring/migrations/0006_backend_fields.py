import django.db.models.deletion
from django.db import migrations, models

CHECKPOINT_KINDS = ["official", "control", "file", "hub", "directory", "function", "plugin"]


def build_measurement_fields():
    return [
        ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
        *((name, models.FloatField()) for name in ("red", "green", "blue", "luminance")),
        (
            "project",
            models.ForeignKey("projects.project", django.db.models.deletion.CASCADE, db_index=False, related_name="+"),
        ),
    ]


class Migration(migrations.Migration):
    dependencies = [("scoring", "0005_rename_models")]

    operations = [
        migrations.RemoveConstraint("scorer", "one_scorer"),
        migrations.RemoveConstraint("scoring", "one_scoring"),
        migrations.AddField("checkpoint", "details", models.JSONField(blank=True, default=dict)),
        migrations.AlterField(
            "checkpoint",
            "kind",
            models.CharField(choices=[(kind, kind.title()) for kind in CHECKPOINT_KINDS], max_length=10),
        ),
        migrations.AddField("score", "other_scores", models.JSONField(default=list)),
        migrations.AddField("scorer", "identity", models.CharField(default="", max_length=64), preserve_default=False),
        migrations.AddField("scorer", "description", models.JSONField(default=dict), preserve_default=False),
        # Every stored score was computed with sharp padding, that of the ffhq framing too.
        migrations.AddField("scorer", "padding", models.CharField(default="sharp", max_length=10)),
        migrations.AddField("scoring", "padding", models.CharField(default="sharp", max_length=10)),
        migrations.AddField("scorer", "generation", models.PositiveIntegerField(default=0)),
        migrations.AddField("scorer", "runtime", models.TextField(blank=True)),
        migrations.AlterField("scorer", "input_range", models.CharField(blank=True, max_length=10)),
        migrations.AddField("scoring", "options", models.JSONField(blank=True, default=dict)),
        migrations.AddField("scoring", "options_digest", models.CharField(blank=True, max_length=64)),
        migrations.AddField("proberun", "variants", models.JSONField(default=list)),
        migrations.AddField("proberun", "notes", models.JSONField(default=dict)),
        migrations.AddField(
            "proberun",
            "scorer",
            models.ForeignKey("scoring.scorer", django.db.models.deletion.CASCADE, null=True, related_name="+"),
        ),
        migrations.CreateModel(
            "ColourMeasurement",
            [*build_measurement_fields(), ("sha256", models.CharField(max_length=64))],
            {"constraints": [models.UniqueConstraint(fields=("project", "sha256"), name="colour_measured_once")]},
        ),
        migrations.CreateModel(
            "Embedding",
            [
                *build_measurement_fields(),
                ("encoder", models.CharField(max_length=64)),
                ("image_sha256", models.CharField(max_length=64)),
                ("crop", models.CharField(max_length=100)),
                ("vector", models.BinaryField()),
            ],
            {
                "constraints": [
                    models.UniqueConstraint(fields=("project", "encoder", "image_sha256", "crop"), name="embedded_once")
                ]
            },
        ),
    ]
