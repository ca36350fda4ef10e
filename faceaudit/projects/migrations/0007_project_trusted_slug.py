from django.db import migrations, models


def trust_slugs(apps, schema_editor):
    """Trust the slug of each project that has no member who may have created it.

    The creator was not recorded. They are a researcher whose account predates the project and who was never invited.
    """
    for project in apps.get_model("projects", "Project").objects.all():
        acceptances = project.events.filter(what__regex=r"^(Joined on|Accepted) the invitation")
        possible_creators = project.memberships.filter(
            user__is_superuser=False, user__date_joined__lte=project.created
        ).exclude(user__username__in=acceptances.values("who"))
        if not possible_creators.exists():
            project.trusted_slug = project.slug
            project.save(update_fields=["trusted_slug"])


class Migration(migrations.Migration):
    dependencies = [("projects", "0006_project_deleted")]
    operations = [
        migrations.AddField(
            model_name="project",
            name="trusted_slug",
            field=models.CharField(blank=True, editable=False, max_length=100),
        ),
        migrations.RunPython(trust_slugs, migrations.RunPython.noop),
    ]
