"""An import job adds all of its files to a set, or none."""

from contextlib import closing
from datetime import timedelta
from importlib import import_module
from itertools import islice

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.images import jobs
from faceaudit.images.models import Image, ImageImport, ImageSet
from faceaudit.images.services import imports
from faceaudit.images.services.staging import PATH_CONFLICT_REASON, STOPPED_IMPORT_LIFETIME
from faceaudit.images.services.uploads import add_uploaded_files, create_upload, start_import
from faceaudit.jobs.models import CLEANUP_JOB_KIND, Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.jobs.services import cancel_job, retry_job
from faceaudit.lib.storage import list_stored_files
from tests.support.helpers import encode_image, make_seeded_image
from tests.support.stub_results import store_stub_scores
from workflow.orchestration import schedule_pending_work

STAGING_MIGRATION = "faceaudit.images.migrations.0007_imageimport_is_staged"


@pytest.fixture(autouse=True)
def commit_each_file(monkeypatch):
    monkeypatch.setattr(imports, "FILES_PER_COMMIT", 1)


def start_upload(project, target_set, first_seed=10):
    """Return the queued job that imports new-0.png, new-1.png and new-2.png."""
    upload = create_upload(project)
    contents = [encode_image(make_seeded_image(first_seed + index)) for index in range(3)]
    add_uploaded_files(upload, [ContentFile(content, f"new-{index}.png") for index, content in enumerate(contents)])
    start_import(upload, target_set)
    return upload.job


def import_two_files(job):
    with closing(jobs.run_import_job(job)) as steps:
        list(islice(steps, 2))


def run_cleanup(project):
    schedule_pending_work(project)
    run_job_chunk(project.jobs.get(kind=CLEANUP_JOB_KIND).pk)


def test_import_job_when_cancelled_leaves_set_unchanged_and_can_be_retried(project, image_set):
    scoring = store_stub_scores(image_set)
    job = start_upload(project, image_set)
    expected_files = sorted(list_stored_files())
    import_two_files(job)
    cancel_job(job)
    run_cleanup(project)
    scoring.refresh_from_db()
    assert (Image.objects.count(), ImageSet.objects.get(), scoring.complete) == (6, image_set, True)
    assert sorted(list_stored_files()) == expected_files

    retry_job(job)
    run_job_chunk(job.pk)
    scoring.refresh_from_db()
    assert (image_set.images.count(), ImageSet.objects.get(), scoring.complete) == (9, image_set, False)


def test_import_job_when_cancelled_after_last_file_commits_nothing(project, image_set):
    job = start_upload(project, image_set)
    steps = jobs.run_import_job(job)
    list(islice(steps, 3))
    cancel_job(job)
    with pytest.raises(InputError, match="was cancelled"):
        next(steps)
    assert image_set.images.count() == 6


def test_import_job_when_cancelled_after_commit_ends_as_done(project, image_set, monkeypatch):
    job = start_upload(project, image_set)
    monkeypatch.setattr(jobs, "finish_import", lambda image_set: cancel_job(job))
    run_job_chunk(job.pk)
    job.refresh_from_db()
    assert (job.state, image_set.images.count()) == (Job.State.DONE, 9)


def test_import_job_into_set_with_cancelled_first_import_adds_only_its_own_files(project):
    cancelled_job = start_upload(project, None)
    import_two_files(cancelled_job)
    cancel_job(cancelled_job)
    image_set = cancelled_job.image_import.image_set
    run_job_chunk(start_upload(project, image_set, first_seed=20).pk)
    assert (image_set.images.count(), image_set.skipped_files.count()) == (3, 0)


def test_import_job_when_retried_after_conflicting_import_skips_staged_files(project, image_set):
    failed_job = start_upload(project, image_set)
    import_two_files(failed_job)
    Job.objects.filter(pk=failed_job.pk).update(state=Job.State.FAILED)
    run_job_chunk(start_upload(project, image_set, first_seed=20).pk)
    expected_hashes = list(image_set.images.order_by("pk").values_list("sha256"))
    retry_job(failed_job)
    run_job_chunk(failed_job.pk)
    assert list(Image.objects.order_by("pk").values_list("sha256")) == expected_hashes
    assert [file.reason for file in image_set.skipped_files.all()] == [PATH_CONFLICT_REASON] * 3


def test_schedule_with_expired_failed_and_unstarted_imports_deletes_their_rows_and_files(project, image_set):
    expected_files = sorted(list_stored_files())
    job = start_upload(project, image_set)
    import_two_files(job)
    add_uploaded_files(create_upload(project), [ContentFile(b"content", "unstarted.png")])
    Job.objects.update(state=Job.State.FAILED)
    schedule_pending_work(project)
    assert (Image.objects.count(), ImageImport.objects.count()) == (8, 2)
    expired_time = timezone.now() - STOPPED_IMPORT_LIFETIME - timedelta(seconds=1)
    Job.objects.update(heartbeat=expired_time)
    ImageImport.objects.update(created=expired_time)
    run_cleanup(project)
    assert (Image.objects.count(), ImageImport.objects.count()) == (6, 0)
    assert sorted(list_stored_files()) == expected_files


def test_schedule_with_expired_import_from_before_staging_keeps_it_retryable(project, image_set):
    job = start_upload(project, image_set)
    import_module(STAGING_MIGRATION).mark_unstaged_imports(apps, None)
    Job.objects.update(state=Job.State.FAILED, heartbeat=timezone.now() - 2 * STOPPED_IMPORT_LIFETIME)
    schedule_pending_work(project)
    retry_job(job)
    run_job_chunk(job.pk)
    assert image_set.images.count() == 9


def test_start_import_into_partly_imported_set_raises_error(project, image_set):
    ImageSet.objects.update(complete=False)
    with pytest.raises(InputError, match="only part of its first import"):
        start_upload(project, image_set)
