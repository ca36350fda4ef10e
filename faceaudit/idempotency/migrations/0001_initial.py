from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="StoredResponse",
            fields=[
                ("token_digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("request_digest", models.CharField(max_length=64)),
                ("ciphertext", models.TextField()),
                ("ciphertext_expires", models.DateTimeField(db_index=True, null=True)),
                ("created", models.DateTimeField(db_index=True)),
            ],
        ),
    ]
