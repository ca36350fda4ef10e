from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("annotation", "0005_reword_study_help_texts"), ("images", "0006_staging_sets")]
    operations = [
        migrations.CreateModel(
            "RetainedDecision",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("image_set", models.ForeignKey("images.imageset", models.CASCADE, related_name="retained_decisions")),
                ("image", models.ForeignKey("images.image", models.CASCADE, null=True, blank=True, related_name="+")),
                ("source_id", models.BigIntegerField()),
                ("digest", models.CharField(max_length=64, blank=True)),
                ("action", models.CharField(max_length=30)),
                ("reason", models.TextField(blank=True)),
                ("created", models.DateTimeField(default=timezone.now)),
            ],
        )
    ]
