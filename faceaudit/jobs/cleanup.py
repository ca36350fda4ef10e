"""Schedules the job that follows every deletion, which deletes the files that no row references.

A job, a command or a request that was running during the deletion may write files after that job has finished. The
cleanup is therefore repeated when a deleted job's handler exits, and once more after `DEFERRED_CLEANUP_DELAY`.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from faceaudit.jobs.models import CLEANUP_JOB_KIND, DeferredCleanup, Job
from faceaudit.jobs.services import create_job
from faceaudit.lib.storage import delete_directory
from faceaudit.projects.models import Project, get_project_directory

DEFERRED_CLEANUP_DELAY = timedelta(minutes=10)


@transaction.atomic
def request_cleanup(project: Project) -> None:
    """Queue a cleanup job and schedule its repetition. Call it in the transaction that deletes the rows."""
    _create_cleanup_job(project)
    due = timezone.now() + DEFERRED_CLEANUP_DELAY
    DeferredCleanup.objects.update_or_create(project_id=project.pk, defaults={"due": due})


def has_deletion_since(start_time: datetime) -> bool:
    """Return whether `request_cleanup` was called after `start_time`, which must be within the last few minutes."""
    return DeferredCleanup.objects.filter(due__gt=start_time + DEFERRED_CLEANUP_DELAY).exists()


def repeat_cleanup(project_id: int) -> None:
    """Queue another cleanup job or, if the project's row no longer exists, delete its storage directory."""
    with transaction.atomic():
        project = Project.objects.select_for_update(no_key=True).filter(pk=project_id).first()
        if project:
            _create_cleanup_job(project)
            return
    delete_directory(get_project_directory(project_id))


def run_deferred_cleanups() -> None:
    """Repeat each cleanup that is due, until a job created after `due` has succeeded or the project's row is gone."""
    now = timezone.now()
    for cleanup in DeferredCleanup.objects.filter(due__lte=now):
        # This matches no row if another deletion has postponed the cleanup meanwhile.
        unchanged_cleanup = DeferredCleanup.objects.filter(pk=cleanup.pk, due=cleanup.due)
        project = Project.objects.filter(pk=cleanup.project_id).first()
        if project is None:
            repeat_cleanup(cleanup.project_id)
            unchanged_cleanup.delete()
        elif project.deleted:
            repeat_cleanup(project.pk)
            unchanged_cleanup.update(due=now + DEFERRED_CLEANUP_DELAY)
        else:
            later_jobs = project.jobs.filter(kind=CLEANUP_JOB_KIND, created__gte=cleanup.due)
            if later_jobs.filter(state=Job.State.DONE).exists():
                unchanged_cleanup.delete()
            elif not later_jobs.filter(state__in=Job.ACTIVE_STATES).exists():
                repeat_cleanup(project.pk)


def _create_cleanup_job(project: Project) -> None:
    # The new job supersedes the earlier ones. A running one may already have passed the newly unreferenced files.
    project.jobs.filter(kind=CLEANUP_JOB_KIND).exclude(state=Job.State.RUNNING).delete()
    create_job(project, CLEANUP_JOB_KIND, "Delete unused files")
