"""Deletes a project: one transaction hides it, and the cleanup job then deletes its rows and files."""

import secrets

from django.db import transaction
from django.utils import timezone

from annotation.models import Study
from annotation.services.deletion import check_no_active_raters, check_no_unpaid_raters
from faceaudit.exceptions import InputError
from faceaudit.jobs.cleanup import request_cleanup
from faceaudit.jobs.models import Job
from faceaudit.projects.models import Project
from workflow.services.deletion import lock_project_contents


@transaction.atomic
def delete_project(project: Project, confirmation: str) -> None:
    """Hide `project` from everyone, cancel its jobs and queue its cleanup. If it is already deleted, do nothing.

    Raises `InputError` unless `confirmation` is the project's slug, and if `validate_project_deletion` does.
    """
    locked_project = lock_project_contents(project.pk)
    if locked_project is None:
        return
    if confirmation != locked_project.slug:
        raise InputError(f"To delete the project, enter its short name: {locked_project.slug}.")
    validate_project_deletion(project)
    # New slugs make the old ones available at once, and invalidate raters' links.
    Project.objects.filter(pk=project.pk).update(deleted=timezone.now(), slug=_generate_slug())
    for study in Study.objects.filter(image_set__project=project):
        Study.objects.filter(pk=study.pk).update(slug=_generate_slug())
    project.memberships.all().delete()
    project.invitations.all().delete()
    project.jobs.filter(state__in=Job.ACTIVE_STATES).update(state=Job.State.CANCELLED, claim=None)
    request_cleanup(project)


def validate_project_deletion(project: Project) -> None:
    """Raise `InputError` while a study of `project` has raters who may be active or are waiting to be paid."""
    studies = Study.objects.filter(image_set__project=project, rehearsal_of=None)
    check_no_active_raters(studies)
    check_no_unpaid_raters(studies)


def _generate_slug() -> str:
    return f"deleted-{secrets.token_hex(16)}"
