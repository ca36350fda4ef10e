from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_worker_key_digest")]
    operations = [
        migrations.CreateModel(
            "DeferredCleanup",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project_id", models.BigIntegerField(unique=True)),
                ("due", models.DateTimeField()),
            ],
        )
    ]
