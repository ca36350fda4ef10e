from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0004_raters_are_row_numbers"),
    ]

    operations = [
        migrations.AlterField(
            model_name="study",
            name="attention_checks",
            field=models.PositiveSmallIntegerField(
                default=0,
                help_text="Questions that say which answer to give. Failing two (or the only one) excludes a rater's answers, and their images are reassigned; they still get the completion code.",
            ),
        ),
        migrations.AlterField(
            model_name="study",
            name="balance_by",
            field=models.CharField(
                blank=True, help_text="Each rater's images are sampled proportionally from each group.", max_length=255
            ),
        ),
        migrations.AlterField(
            model_name="study",
            name="completion_code",
            field=models.CharField(
                blank=True,
                help_text="From your study on Prolific. Leave it empty to use a direct link.",
                max_length=100,
            ),
        ),
        migrations.AlterField(
            model_name="study",
            name="failed_checks_code",
            field=models.CharField(
                blank=True,
                help_text="Prolific's code for people who fail the attention checks. Defaults to the completion code.",
                max_length=100,
                verbose_name="failed-checks code",
            ),
        ),
        migrations.AlterField(
            model_name="study",
            name="repeated_faces",
            field=models.PositiveSmallIntegerField(
                default=0,
                help_text="Faces shown twice, to measure a rater's consistency. Only the first rating counts.",
            ),
        ),
    ]
