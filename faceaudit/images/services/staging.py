"""Makes an import job atomic: its rows collect in a hidden staging set, and move to the target set at the end."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageImport, ImageSet, SkippedFile
from faceaudit.jobs.cleanup import request_cleanup
from faceaudit.jobs.models import Job
from faceaudit.lib.db import lock_row
from faceaudit.projects.models import Project

PATH_CONFLICT_REASON = "the set already has a different image under this name"
IMPORT_STOPPED_MESSAGE = "The import was cancelled, or restarted by another process."
# How long an upload can be started, and a failed or cancelled import into a complete set can be retried.
STOPPED_IMPORT_LIFETIME = timedelta(days=2)


def get_or_create_staging_set(image_import: ImageImport) -> ImageSet:
    defaults = {"project": image_import.project, "name": f"{image_import} (unfinished)"}
    return ImageSet.objects.get_or_create(staging_for=image_import, defaults=defaults)[0]


def require_staging_set(staging_set: ImageSet) -> None:
    """Raise `InputError` if `staging_set` has been discarded. The caller must hold the project's lock."""
    if not ImageSet.objects.filter(pk=staging_set.pk).exists():
        raise InputError(IMPORT_STOPPED_MESSAGE)


@transaction.atomic
def commit_staging_set(staging_set: ImageSet, target_set: ImageSet, job: Job) -> None:
    """Move the images and skipped files to `target_set`, and delete `staging_set`.

    Raises `InputError`, and moves nothing, if `job` has been cancelled or no longer has its claim.
    """
    lock_row(staging_set.project)
    require_staging_set(staging_set)
    if not Job.objects.select_for_update().filter(pk=job.pk, claim=job.claim).exclude(state=Job.State.CANCELLED):
        raise InputError(IMPORT_STOPPED_MESSAGE)
    target_set.refresh_from_db(from_queryset=ImageSet.objects.select_for_update(no_key=True))

    staged_images = staging_set.images.all()
    for rows in (staged_images, staging_set.skipped_files):
        target_set.skipped_files.filter(path__in=rows.values("path")).delete()
    staging_set.skipped_files.update(image_set=target_set)
    conflicts = staged_images.filter(path__in=target_set.images.values("path"))
    for image in conflicts:
        # Another import has added this path since it was staged.
        if not target_set.images.filter(path=image.path, sha256=image.sha256).exists():
            SkippedFile.objects.create(image_set=target_set, path=image.path, reason=PATH_CONFLICT_REASON)
    if conflicts:
        conflicts.delete()
        request_cleanup(staging_set.project)
    if staged_images.update(image_set=target_set, created=timezone.now()):
        ImageSet.objects.filter(pk=target_set.pk).update(fingerprint="")
        if target_set.complete:
            target_set.mark_changed()
    staging_set.delete()


def discard_stopped_imports(project: Project) -> None:
    """Delete what cancelled imports have staged, and inactive imports older than `STOPPED_IMPORT_LIFETIME`.

    Until then, an import keeps its uploaded parts, so that it can be retried. A failed one resumes where it stopped.
    An import without `is_staged` never expires, because only a retry completes the images that it has added.
    """
    cutoff = timezone.now() - STOPPED_IMPORT_LIFETIME
    abandoned_uploads = project.image_imports.filter(job=None, created__lt=cutoff)
    expired_jobs = project.jobs.filter(
        image_import__image_set__complete=True,
        image_import__is_staged=True,
        state__in=Job.STOPPED_STATES,
        heartbeat__lt=cutoff,
    )
    cancelled_jobs = project.jobs.filter(image_import__staging_set__isnull=False, state=Job.State.CANCELLED)
    # Check without the lock first, since there is seldom anything to discard.
    if not (abandoned_uploads.exists() or expired_jobs.exists() or cancelled_jobs.exists()):
        return
    with transaction.atomic():
        lock_row(project)
        # The row locks make a concurrent start or retry wait.
        abandoned_ids = [upload.pk for upload in abandoned_uploads.select_for_update()]
        expired_ids = [job.pk for job in expired_jobs.select_for_update(of=["self"])]
        cancelled_ids = [job.pk for job in cancelled_jobs.select_for_update(of=["self"])]
        ImageSet.objects.filter(staging_for__job__in=[*expired_ids, *cancelled_ids]).delete()
        Job.objects.filter(pk__in=expired_ids).delete()
        ImageImport.objects.filter(pk__in=abandoned_ids).delete()
        request_cleanup(project)
