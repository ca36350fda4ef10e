from django.db import migrations, models


def mark_path_columns(apps, schema_editor):
    """Stored tables do not record which columns came from folders, so a new pattern may replace any of them."""
    tables = apps.get_model("tables", "ImageTable").objects.using(schema_editor.connection.alias)
    tables.filter(name__iendswith="folder names").update(path_columns=models.F("columns"))


class Migration(migrations.Migration):
    dependencies = [("tables", "0001_initial")]

    operations = [
        migrations.AddField(
            "imagetable",
            "label_source",
            models.CharField(
                choices=[
                    ("perceived", "Perceived"),
                    ("self-reported", "Self-reported"),
                    ("unspecified", "Unspecified"),
                ],
                default="unspecified",
                max_length=20,
            ),
        ),
        migrations.AddField("imagetable", "score_name", models.TextField(blank=True, default="")),
        migrations.AddField("imagetable", "higher_means", models.TextField(blank=True, default="")),
        migrations.AddField("imagetable", "path_columns", models.JSONField(default=list)),
        migrations.RunPython(mark_path_columns, migrations.RunPython.noop),
    ]
