from collections import Counter

from django.db import migrations, models


def number_versions(apps, schema_editor):
    tables = apps.get_model("tables", "ImageTable").objects.using(schema_editor.connection.alias)
    counts = Counter()
    for pk, *key in list(tables.order_by("pk").values_list("pk", "image_set", "name")):
        counts[tuple(key)] += 1
        tables.filter(pk=pk).update(version=counts[tuple(key)])


class Migration(migrations.Migration):
    dependencies = [("tables", "0004_scores_from")]

    operations = [
        migrations.AddField("imagetable", "version", models.PositiveIntegerField(default=1)),
        migrations.AddField("imagetable", "mapping_choices", models.JSONField(blank=True, default=dict)),
        migrations.AddField("imagetable", "is_placeholder", models.BooleanField(default=False)),
        migrations.RunPython(number_versions, migrations.RunPython.noop),
    ]
