from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("images", "0004_remove_imageset_job")]

    operations = [
        migrations.RenameModel("Correction", "CropOverride"),
        migrations.AlterField(
            "cropoverride",
            "image_set",
            models.ForeignKey("images.imageset", models.CASCADE, related_name="crop_overrides", db_index=False),
        ),
    ]
