from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("images", "0005_rename_correction")]
    operations = [
        migrations.AddField(
            "imageset",
            "staging_for",
            models.OneToOneField(
                "images.imageimport", models.SET_NULL, null=True, blank=True, related_name="staging_set"
            ),
        ),
        migrations.AddField("imageset", "reports_show_faces", models.BooleanField(default=True)),
    ]
