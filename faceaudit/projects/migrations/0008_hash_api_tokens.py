import hashlib

from django.db import migrations


def hash_tokens(apps, schema_editor):
    """Replace each key with its digest, as `workflow.services.api_tokens.hash_api_token` computes it."""
    tokens = apps.get_model("authtoken", "Token").objects
    for key in list(tokens.values_list("key", flat=True)):
        tokens.filter(key=key).update(key=hashlib.sha256(key.encode()).hexdigest()[:40])


def delete_tokens(apps, schema_editor):
    """An earlier release would accept each digest as a key."""
    apps.get_model("authtoken", "Token").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("projects", "0007_project_trusted_slug"), ("authtoken", "0004_alter_tokenproxy_options")]
    operations = [migrations.RunPython(hash_tokens, delete_tokens)]
