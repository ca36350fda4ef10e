from django.db import migrations, models


def mark_row_number_sources(apps, schema_editor):
    """Version 0.1.0 recorded only in the identifiers, as "row N", that an imported file had no rater column."""
    database = schema_editor.connection.alias
    participants = apps.get_model("annotation", "Participant").objects.using(database)
    is_row_number = models.Q(identifier__regex="^row [0-9]+$")
    sources = apps.get_model("annotation", "RatingSource").objects.using(database)
    sources = sources.filter(study__isnull=True, pk__in=participants.filter(is_row_number).values("source"))
    sources = sources.exclude(pk__in=participants.exclude(is_row_number).values("source"))
    sources.update(raters_are_row_numbers=True)


class Migration(migrations.Migration):
    dependencies = [("annotation", "0003_pseudonyms_for_imported_raters")]

    operations = [
        migrations.AddField("ratingsource", "raters_are_row_numbers", models.BooleanField(default=False)),
        migrations.RunPython(mark_row_number_sources, migrations.RunPython.noop),
    ]
