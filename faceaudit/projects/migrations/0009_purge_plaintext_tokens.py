from django.db import migrations


def purge_old_row_versions(apps, schema_editor):
    """Rewrite the storage that still has the tokens' plaintext: unused space, dead rows and the write-ahead log."""
    connection = schema_editor.connection
    # VACUUM cannot run inside a transaction.
    if connection.in_atomic_block or not apps.get_model("authtoken", "Token").objects.exists():
        return
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            cursor.execute("VACUUM FULL authtoken_token")


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("projects", "0008_hash_api_tokens")]
    operations = [migrations.RunPython(purge_old_row_versions, migrations.RunPython.noop)]
