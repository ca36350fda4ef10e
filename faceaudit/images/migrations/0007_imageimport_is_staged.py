from django.db import migrations, models


def mark_unstaged_imports(apps, schema_editor):
    apps.get_model("images", "ImageImport").objects.filter(job__isnull=False).update(is_staged=False)


class Migration(migrations.Migration):
    dependencies = [("images", "0006_staging_sets")]

    operations = [
        migrations.AddField("imageimport", "is_staged", models.BooleanField(default=True)),
        migrations.RunPython(mark_unstaged_imports, migrations.RunPython.noop),
    ]
