from django.db import migrations, models


def record_pattern_targets(apps, schema_editor):
    """Earlier versions recorded only in a table's name that columns came from directory or file names."""
    tables = apps.get_model("tables", "ImageTable").objects.using(schema_editor.connection.alias)
    for table in tables.only("name"):
        targets = [target for target in ("folder", "file") if f"{target} names" in table.name.lower()]
        if targets:
            tables.filter(pk=table.pk).update(pattern_targets=targets)


class Migration(migrations.Migration):
    dependencies = [("tables", "0002_description_and_path_columns")]

    operations = [
        migrations.AddField("imagetable", "pattern_targets", models.JSONField(default=list)),
        migrations.RunPython(record_pattern_targets, migrations.RunPython.noop),
    ]
