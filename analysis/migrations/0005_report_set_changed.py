from django.db import migrations, models
from django.db.models import F


def copy_report_state(apps, schema_editor):
    """Mark the reports that were requested after their set's last change, and copy `faces` from each set's newest."""
    alias = schema_editor.connection.alias
    reports = apps.get_model("analysis", "Report").objects.using(alias)
    current_reports = reports.filter(scoring__image_set__changed__lte=F("created"))
    for report_id, changed in current_reports.values_list("pk", "scoring__image_set__changed"):
        reports.filter(pk=report_id).update(set_changed=changed)
    options_by_set_id = dict(reports.order_by("pk").values_list("scoring__image_set", "options"))
    set_ids = [set_id for set_id, options in options_by_set_id.items() if not options.get("faces", True)]
    apps.get_model("images", "ImageSet").objects.using(alias).filter(pk__in=set_ids).update(reports_show_faces=False)


class Migration(migrations.Migration):
    dependencies = [("analysis", "0004_store_web_files"), ("images", "0006_staging_sets")]
    operations = [
        migrations.AddField("report", "set_changed", models.DateTimeField(null=True, blank=True)),
        migrations.RunPython(copy_report_state, migrations.RunPython.noop),
    ]
