from django.db import migrations, models


def build_foreign_key(target):
    return models.ForeignKey(target, models.RESTRICT, null=True, blank=True, related_name="+")


class Migration(migrations.Migration):
    dependencies = [("analysis", "0005_report_set_changed")]
    operations = [
        migrations.AddField("report", "other_set", build_foreign_key("images.imageset")),
        migrations.AddField("report", "other_table", build_foreign_key("tables.imagetable")),
        migrations.AddField("report", "other_source", build_foreign_key("annotation.ratingsource")),
        migrations.AddField("report", "other_version", models.CharField(max_length=64, blank=True)),
    ]
