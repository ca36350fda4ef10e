from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("analysis", "0002_skin_and_probes"), ("scoring", "0005_rename_models")]

    operations = [migrations.RenameField("report", "probing", "probe_run")]
