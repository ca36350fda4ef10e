from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("projects", "0004_remove_project_members")]
    operations = [migrations.RenameModel(old_name="Event", new_name="AuditLogEntry")]
